package onceward.internal;

import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.logging.Level;
import java.util.logging.Logger;
import onceward.OncewardException;

/**
 * The native library's methods, and those that it calls. An {@code id} names one of its objects.
 */
public final class Native {
  private static volatile BiConsumer<Boolean, String> log =
      (isWarning, message) ->
          Logger.getLogger("onceward").log(isWarning ? Level.WARNING : Level.FINE, message);

  private Native() {}

  /** Sends the log elsewhere: whether a message is a warning, and its text. */
  public static void logTo(BiConsumer<Boolean, String> listener) {
    log = listener;
  }

  /** Returns names and values in turn. */
  public static String[] pairs(Map<String, String> settings) {
    List<String> pairs = new ArrayList<>();
    for (Map.Entry<String, String> setting : settings.entrySet()) {
      pairs.add(setting.getKey());
      pairs.add(setting.getValue());
    }
    return pairs.toArray(new String[0]);
  }

  static OncewardException failure(String kind, String code, String what, String remedy) {
    Map<String, String> fields = new HashMap<>();
    fields.put("kind", kind);
    fields.put("code", code);
    fields.put("object", "");
    fields.put("message", what + ". Next: " + remedy);
    fields.put("remedy", remedy);
    return OncewardException.of(fields);
  }

  static IOException failure(Map<String, Object> fields, boolean wasInterrupted) {
    OncewardException failure = OncewardException.of(fields);
    if (!wasInterrupted) {
      return failure;
    }
    IOException interrupted = new InterruptedIOException(failure.getMessage());
    interrupted.initCause(failure);
    return interrupted;
  }

  static boolean isInterrupted() {
    return Thread.currentThread().isInterrupted();
  }

  static void log(boolean isWarning, String message) {
    try {
      log.accept(isWarning, message);
    } catch (RuntimeException broken) {
      // A log that fails must not hide how the call has ended.
    }
  }

  /** A stream that the native library reads. No exception may cross that, so it waits here. */
  public static final class Source {
    private final InputStream stream;
    private Exception failure;

    public Source(InputStream stream) {
      this.stream = stream;
    }

    /** Returns no bytes at the end, and null after a failure. */
    byte[] next(int most) {
      try {
        byte[] bytes = new byte[Math.min(most, 256 << 10)];
        int count = 0;
        while (count == 0 && most > 0) {
          count = stream.read(bytes);
        }
        return Arrays.copyOf(bytes, Math.max(count, 0));
      } catch (IOException | RuntimeException thrown) {
        failure = thrown;
        return null;
      }
    }

    /** Throws what the stream has thrown, if anything. */
    public void rethrow() throws IOException {
      if (failure instanceof IOException) {
        throw (IOException) failure;
      }
      if (failure != null) {
        throw (RuntimeException) failure;
      }
    }
  }

  public static native void close(long id);

  public static native long stores(String[] settings) throws IOException;

  public static native long client(long id, String root) throws IOException;

  public static native long openUrl(long id, String url, boolean overwrite) throws IOException;

  public static native long recoverUrl(long id, String url, byte[] saved, boolean overwrite)
      throws IOException;

  public static native boolean commitUrl(long id, String url, byte[] saved) throws IOException;

  public static native void discardUrl(long id, String url, byte[] saved) throws IOException;

  public static native long open(long id, String target, boolean overwrite) throws IOException;

  public static native long recover(long id, byte[] saved, boolean overwrite) throws IOException;

  public static native boolean commit(long id, byte[] saved) throws IOException;

  public static native void discard(long id, byte[] saved) throws IOException;

  public static native Map<String, Object> describe(byte[] saved) throws IOException;

  public static native Map<String, Object> status(long id, String location) throws IOException;

  public static native Map<String, Object> verify(long id, String location, byte[] saved)
      throws IOException;

  public static native Map<String, Object> gc(
      long id,
      String location,
      long olderThanMs,
      String lineage,
      boolean dryRun,
      String[] snapshots)
      throws IOException;

  public static native void write(long id, byte[] bytes, int offset, int length) throws IOException;

  public static native byte[] persist(long id) throws IOException;

  public static native void seal(long id) throws IOException;

  public static native boolean commitStream(long id) throws IOException;

  public static native void discardStream(long id) throws IOException;

  public static native List<Object> takeOver(
      long id, String directory, int retain, boolean assumePublished) throws IOException;

  public static native Map<String, Object> load(long id, String directory, String checkpoint)
      throws IOException;

  public static native Map<String, Object> list(long id, String directory) throws IOException;

  public static native List<Object> delete(long id, String directory, String checkpoint)
      throws IOException;

  public static native String savepoint(long id, String directory, long toId, String toDirectory)
      throws IOException;

  public static native String restore(
      long id, String directory, long fromId, String fromDirectory, boolean claim)
      throws IOException;

  public static native long openBlob(long id, String object, long size, long crc32)
      throws IOException;

  public static native byte[] readBlob(long id, int most) throws IOException;

  public static native long openInJob(long id, String target, boolean overwrite) throws IOException;

  public static native long recoverInJob(long id, byte[] saved) throws IOException;

  public static native long begin(long id) throws IOException;

  public static native List<Object> finish(long id, boolean delete) throws IOException;

  public static native void writeState(long id, byte[] bytes, int offset, int length)
      throws IOException;

  public static native void addBlob(long id, String name, Source source) throws IOException;

  public static native boolean shareBlob(long id, String name) throws IOException;

  public static native void addStream(long id, byte[] saved) throws IOException;

  public static native void addFile(long id, byte[] saved) throws IOException;

  public static native String save(long id) throws IOException;

  public static native long flinkWriter(
      boolean assumePublished,
      boolean useSibling,
      boolean replaceExisting,
      long memory,
      String[] outputs,
      String[] settings)
      throws IOException;

  public static native long flinkOpen(long id, String location) throws IOException;

  public static native long flinkRecover(long id, byte[] saved) throws IOException;

  public static native void flinkCommit(long id, byte[] saved) throws IOException;

  public static native String flinkLocation(byte[] saved) throws IOException;

  public static native long flinkStart(long id) throws IOException;

  public static native void flinkWrite(long id, byte[] bytes, int offset, int length)
      throws IOException;

  public static native byte[] flinkPersist(long id) throws IOException;

  public static native byte[] flinkSeal(long id) throws IOException;

  public static native void flinkPublish(long id) throws IOException;

  public static native long seatunnelNamespace(String location, String[] settings, int retain)
      throws IOException;

  public static native long seatunnelTakeOver(long id, String job, int pipeline, long known)
      throws IOException;

  public static native void seatunnelSave(
      long id, String job, int pipeline, long lease, long checkpoint, byte[] states)
      throws IOException;

  public static native long[] seatunnelPipelines(long id, String job) throws IOException;

  public static native long[] seatunnelIds(long id, String job, int pipeline) throws IOException;

  public static native Object[] seatunnelLoad(long id, String job, int pipeline, long checkpoint)
      throws IOException;

  public static native void seatunnelDelete(
      long id, String job, int pipeline, long lease, long[] checkpoints) throws IOException;

  public static native void seatunnelDeleteJob(long id, String job, long[] standings)
      throws IOException;
}
