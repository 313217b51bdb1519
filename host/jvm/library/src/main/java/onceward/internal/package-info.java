/** What the library and the plugin for Flink share. It is no part of the promised API. */
package onceward.internal;
