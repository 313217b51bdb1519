package onceward;

import java.io.Closeable;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import onceward.internal.Native;

/**
 * The one writer of a checkpoint store. Once another has taken over, its calls throw a {@link
 * FencedException}.
 */
public final class Job implements Closeable {
  private final long id;
  private final Optional<Checkpoint> restored;

  Job(long id, Optional<Checkpoint> restored) {
    this.id = id;
    this.restored = restored;
  }

  /** Returns the checkpoint that was the latest at the takeover, which is the one to go on from. */
  public Optional<Checkpoint> restored() {
    return restored;
  }

  /** Starts a stream that a checkpoint will publish, to a name that must be free by then. */
  public OncewardStream open(String target) throws IOException {
    return open(target, WriteMode.CREATE);
  }

  /** Starts a stream that a checkpoint will publish. See {@link Draft#addFile}. */
  public OncewardStream open(String target, WriteMode mode) throws IOException {
    return new OncewardStream(Native.openInJob(id, target, mode == WriteMode.OVERWRITE), 0);
  }

  /** Goes on with one of a checkpoint's {@link Checkpoint#streams}. */
  public OncewardStream recover(Handle handle) throws IOException {
    return new OncewardStream(Native.recoverInJob(id, handle.toBytes()), handle.length());
  }

  /** Starts the next checkpoint. There is one draft at a time. */
  public Draft begin() throws IOException {
    return new Draft(Native.begin(id));
  }

  /** Ends the job, and keeps its checkpoints. Returns what cleanup could not delete. */
  public List<Finding> finish() throws IOException {
    return Finding.all(Native.finish(id, false));
  }

  /** Ends the job, and deletes its checkpoints. Returns what could not be deleted. */
  public List<Finding> finishAndDelete() throws IOException {
    return Finding.all(Native.finish(id, true));
  }

  /** Lets go of the job as a crash would. */
  @Override
  public void close() {
    Native.close(id);
  }
}
