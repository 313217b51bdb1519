/**
 * The plugin for Flink. It has no API: Flink finds its factories, and its settings are Flink's.
 *
 * <p>It is built against Flink 2, and runs on 1.20 too, so it calls nothing that 1.20 lacks.
 */
package onceward.flink;
