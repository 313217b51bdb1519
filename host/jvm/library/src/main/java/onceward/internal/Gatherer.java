package onceward.internal;

import java.io.IOException;
import java.util.Arrays;

/**
 * Gathers small writes, since a call into the native library costs as much as many of them. Once it
 * is garbage, its native stream is closed.
 */
public final class Gatherer {
  private static final int FIRST_SIZE = 1 << 10;
  private static final int BLOCK = 64 << 10;

  /** Where the bytes go. */
  public interface Sink {
    void write(long id, byte[] bytes, int offset, int length) throws IOException;
  }

  /** A call on the native stream. */
  public interface Call<T> {
    T on(long id) throws IOException;
  }

  /** One with no answer. */
  public interface Action {
    void on(long id) throws IOException;
  }

  private final long id;
  private final Sink sink;
  private byte[] buffer = new byte[FIRST_SIZE];
  private int count;
  private long passedOn;
  private volatile boolean isEnded;

  /** Whether bytes were lost, so that nothing after them may seem to succeed. */
  private boolean hasHole;

  /** Written after each call, so that this is no garbage during one. */
  @SuppressWarnings("UnusedVariable")
  private volatile boolean isReachable;

  public Gatherer(long id, long position, Sink sink) {
    this.id = id;
    this.sink = sink;
    passedOn = position;
    Abandoned.watch(this, id);
  }

  public long position() {
    return passedOn + count;
  }

  public void write(int value) throws IOException {
    makeRoom(1);
    buffer[count++] = (byte) value;
  }

  public void write(byte[] bytes, int offset, int length) throws IOException {
    if (offset < 0 || length < 0 || length > bytes.length - offset) {
      throw new IndexOutOfBoundsException(length + " bytes at " + offset + " of " + bytes.length);
    }
    if (length < BLOCK) {
      makeRoom(length);
      System.arraycopy(bytes, offset, buffer, count, length);
      count += length;
      return;
    }

    requireOpen();
    drain();
    int done = 0;
    while (done < length) {
      int step = Math.min(BLOCK, length - done);
      passOn(bytes, offset + done, step);
      done += step;
    }
  }

  private void makeRoom(int length) throws IOException {
    requireOpen();
    if (length > BLOCK - count) {
      drain();
    }
    if (length > buffer.length - count) {
      buffer = Arrays.copyOf(buffer, Math.min(BLOCK, 2 * (count + length)));
    }
  }

  private void requireOpen() throws IOException {
    requireWhole();
    if (isEnded) {
      throw Native.failure("invalid", "bad-argument", "the stream has ended", "open a new one");
    }
  }

  private void requireWhole() throws IOException {
    if (hasHole) {
      throw Native.failure(
          "invalid", "poisoned", "an earlier write has failed", "recover from the last handle");
    }
  }

  /** Passes on all that is gathered. */
  public void drain() throws IOException {
    requireWhole();
    if (count > 0) {
      int length = count;
      count = 0;
      passOn(buffer, 0, length);
    }
  }

  private void passOn(byte[] bytes, int offset, int length) throws IOException {
    hasHole = true;
    sink.write(id, bytes, offset, length);
    isReachable = true;
    hasHole = false;
    passedOn += length;
  }

  /** Makes any other call that has no answer. */
  public void run(Action action) throws IOException {
    action.on(id);
    isReachable = true;
  }

  /** Makes any other call. */
  public <T> T call(Call<T> call) throws IOException {
    T answer = call.on(id);
    isReachable = true;
    return answer;
  }

  /** Passes on all that is gathered, and refuses more. */
  public void finish() throws IOException {
    isEnded = true;
    drain();
  }

  /** Ends the native stream, and a call that is under way. Any thread may call it. */
  public void close() {
    isEnded = true;
    Native.close(id);
  }
}
