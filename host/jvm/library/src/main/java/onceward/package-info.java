/**
 * Files that survive crashes and appear exactly once, on a local disk or S3.
 *
 * <p>An {@link onceward.OncewardStream} is persisted to a small {@link onceward.Handle}, resumed
 * from it after any crash, and published in one step. Start with {@link onceward.Stores}.
 *
 * <p>Each call that reaches a store may throw an {@link onceward.OncewardException}, whose class
 * says what to do. If the thread is interrupted, the call ends with an {@link
 * java.io.InterruptedIOException}, which is as harmless as a crash. Every {@code close()} may be
 * called twice, and from any thread: it ends a call that is under way.
 *
 * <p>Messages go to the {@code java.util.logging} logger {@code onceward}.
 */
package onceward;
