package onceward;

import java.io.Closeable;
import java.io.IOException;
import onceward.internal.Native;

/** Works on one store, and names everything from that store's root. Threads can share it. */
public final class Client implements Closeable {
  final long id;

  Client(long id) {
    this.id = id;
  }

  /**
   * Starts a new stream to a name such as {@code day=1/report.csv}, which must be free at the
   * commit.
   */
  public OncewardStream open(String target) throws IOException {
    return open(target, WriteMode.CREATE);
  }

  /**
   * Starts a new stream to a name below the root.
   *
   * @throws InvalidException if the name is absolute, or has an empty, {@code .} or {@code ..} part
   */
  public OncewardStream open(String target, WriteMode mode) throws IOException {
    return new OncewardStream(Native.open(id, target, mode == WriteMode.OVERWRITE), 0);
  }

  /**
   * Checks the bytes that the handle covers, and continues after them. It changes no stored byte,
   * so it can be repeated, from this handle or an older one.
   *
   * @throws InvalidException if the stream has been published, or the handle is a sealed one
   * @throws DamagedException if the staged bytes are cut, changed or missing
   */
  public OncewardStream recover(Handle handle) throws IOException {
    return recover(handle, WriteMode.CREATE);
  }

  /** Does the same. With {@code OVERWRITE}, the commit may replace the file that is there now. */
  public OncewardStream recover(Handle handle, WriteMode mode) throws IOException {
    long stream = Native.recover(id, handle.toBytes(), mode == WriteMode.OVERWRITE);
    return new OncewardStream(stream, handle.length());
  }

  /**
   * Publishes the bytes that the handle covers. It can be repeated after any failure or crash, also
   * once a consumer has taken the file.
   *
   * @return false if the file was published before this call
   * @throws ConflictException if another file has the name; the staged bytes stay
   * @throws DamagedException if the staged bytes are cut or changed; nothing is published
   * @throws IndeterminateException if they are gone, and nothing shows whether they were published
   */
  public boolean commit(Handle handle) throws IOException {
    return Native.commit(id, handle.toBytes());
  }

  /** Deletes everything that the handle's stream has staged. A published file stays. */
  public void discard(Handle handle) throws IOException {
    Native.discard(id, handle.toBytes());
  }

  /** Returns the checkpoint store in a directory. It creates nothing yet. */
  public CheckpointStore checkpoints(String directory) {
    return new CheckpointStore(this, directory);
  }

  /** Reports what is durable, pending and published at a name. The empty one is the root. */
  public Report status(String location) throws IOException {
    return new Report(Native.status(id, location));
  }

  /**
   * Checks all that is stored at a name, and writes nothing. Damage is no exception, but one of the
   * report's {@link Report#findings}.
   *
   * @throws InvalidException if nothing is there
   */
  public Report verify(String location) throws IOException {
    return new Report(Native.verify(id, location, null));
  }

  /** Does the same, and also checks every byte that the handle covers. */
  public Report verify(String location, Handle handle) throws IOException {
    return new Report(Native.verify(id, location, handle.toBytes()));
  }

  /** Deletes what is provably ours and dead at a name, object by object. */
  public Report gc(String location) throws IOException {
    return gc(location, new GcOptions());
  }

  /** Does the same. What cannot be deleted is one of the report's {@link Report#findings}. */
  public Report gc(String location, GcOptions options) throws IOException {
    return new Report(
        Native.gc(
            id,
            location,
            options.olderThanMillis,
            options.lineage,
            options.isDryRun,
            options.snapshots));
  }

  /** Frees it. Its streams and jobs go on, and its checkpoint stores end. */
  @Override
  public void close() {
    Native.close(id);
  }
}
