package onceward;

import java.io.IOException;
import java.io.OutputStream;
import onceward.internal.Gatherer;
import onceward.internal.Native;

/**
 * A file being written. Nothing is durable before {@link #persist}, and nothing is visible before
 * {@link #commit}. One thread at a time writes to it.
 *
 * <p>After any failure of a write, recover from the last handle: each later call fails too.
 */
public final class OncewardStream extends OutputStream {
  private final Gatherer gatherer;

  OncewardStream(long id, long position) {
    gatherer = new Gatherer(id, position, Native::write);
  }

  @Override
  public void write(int value) throws IOException {
    gatherer.write(value);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    gatherer.write(bytes, offset, length);
  }

  /** Returns how many bytes the stream holds, durable or not. */
  public long position() {
    return gatherer.position();
  }

  /**
   * Does nothing, so that a writer which flushes each record costs no sync. Use {@link #persist}.
   */
  @Override
  public void flush() {}

  /** Makes everything written durable, and returns the handle that resumes from here. */
  public Handle persist() throws IOException {
    gatherer.drain();
    return Handle.fromBytes(gatherer.call(Native::persist));
  }

  /** Persists and ends the stream, without publishing it. Any process can commit the handle. */
  public Handle seal() throws IOException {
    gatherer.finish();
    gatherer.run(Native::seal);
    return persist();
  }

  /**
   * Seals and publishes. After a failure it can be called again.
   *
   * @return false if the file was published before this call
   * @throws ConflictException if another file has the name; the staged bytes stay
   * @throws DamagedException if the staged bytes are cut or changed; nothing is published
   * @throws InvalidException if it is a job's file, which its checkpoint publishes
   */
  public boolean commit() throws IOException {
    gatherer.finish();
    return gatherer.call(Native::commitStream);
  }

  /** Deletes everything that the stream has staged, and closes it. */
  public void discard() throws IOException {
    gatherer.run(Native::discardStream);
    close();
  }

  /** Lets go of the stream as a crash would: it publishes nothing, and deletes nothing. */
  @Override
  public void close() {
    gatherer.close();
  }
}
