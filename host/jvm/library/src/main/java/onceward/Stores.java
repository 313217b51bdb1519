package onceward;

import java.io.Closeable;
import java.io.IOException;
import java.util.Collections;
import java.util.Map;
import onceward.internal.Native;
import onceward.internal.NativeLibrary;

/**
 * Opens files and stores by their paths or URLs: {@code data/report.csv}, {@code
 * file:///data/report.csv} or {@code s3://bucket/report.csv}. It keeps the connections to each
 * bucket, so make one, and share it between threads.
 *
 * <pre>{@code
 * try (Stores stores = new Stores();
 *     OncewardStream stream = stores.open("report.csv")) {
 *   stream.write("id,total\n".getBytes(UTF_8));
 *   stream.commit();
 * }
 * }</pre>
 */
public final class Stores implements Closeable {
  private final long id;

  /** Takes the standard AWS variables and files for buckets. */
  public Stores() throws IOException {
    this(Collections.emptyMap());
  }

  /**
   * Takes these settings for buckets, such as {@code endpoint_url}, {@code key} and {@code secret}.
   *
   * @throws InvalidException for an unknown name, or a value that cannot be read
   */
  public Stores(Map<String, String> settings) throws IOException {
    NativeLibrary.load();
    id = Native.stores(Native.pairs(settings));
  }

  /** Returns the client for all below a directory or a prefix. It creates nothing yet. */
  public Client client(String root) throws IOException {
    return new Client(Native.client(id, root));
  }

  /** Starts a new stream to a file, which must not exist at the commit. */
  public OncewardStream open(String url) throws IOException {
    return open(url, WriteMode.CREATE);
  }

  /** Starts a new stream to a file. */
  public OncewardStream open(String url, WriteMode mode) throws IOException {
    return new OncewardStream(Native.openUrl(id, url, mode == WriteMode.OVERWRITE), 0);
  }

  /** Does what {@link Client#recover(Handle)} does, for the file at this URL. */
  public OncewardStream recover(String url, Handle handle) throws IOException {
    return recover(url, handle, WriteMode.CREATE);
  }

  /** Does what {@link Client#recover(Handle, WriteMode)} does, for the file at this URL. */
  public OncewardStream recover(String url, Handle handle, WriteMode mode) throws IOException {
    long stream = Native.recoverUrl(id, url, handle.toBytes(), mode == WriteMode.OVERWRITE);
    return new OncewardStream(stream, handle.length());
  }

  /** Does what {@link Client#commit} does, for the file at this URL. */
  public boolean commit(String url, Handle handle) throws IOException {
    return Native.commitUrl(id, url, handle.toBytes());
  }

  /** Does what {@link Client#discard} does, for the file at this URL. */
  public void discard(String url, Handle handle) throws IOException {
    Native.discardUrl(id, url, handle.toBytes());
  }

  /** Frees it. The streams and clients that it has given go on. */
  @Override
  public void close() {
    Native.close(id);
  }
}
