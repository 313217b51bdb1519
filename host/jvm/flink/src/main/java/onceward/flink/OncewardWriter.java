package onceward.flink;

import java.io.IOException;
import onceward.internal.Native;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream.Committer;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.util.TemporaryClassLoaderContext;

/** Hands each file to the writer that began it: ours, or Flink's own. */
final class OncewardWriter implements RecoverableWriter {
  private final FileSystem delegate;
  private final long writer;
  private final boolean isPassThrough;

  /** Made only when needed: on S3 it wants a temporary directory, and Presto's plugin has none. */
  private RecoverableWriter flinks;

  OncewardWriter(FileSystem delegate, long writer, boolean isPassThrough) {
    this.delegate = delegate;
    this.writer = writer;
    this.isPassThrough = isPassThrough;
  }

  @SuppressWarnings("try")
  private synchronized RecoverableWriter flinks() throws IOException {
    if (flinks == null) {
      ClassLoader loader = delegate.getClass().getClassLoader();
      try (TemporaryClassLoaderContext unused = TemporaryClassLoaderContext.of(loader)) {
        flinks = delegate.createRecoverableWriter();
      }
    }
    return flinks;
  }

  @Override
  public RecoverableFsDataOutputStream open(Path path) throws IOException {
    if (isPassThrough) {
      return flinks().open(path);
    }
    long file = Native.flinkOpen(writer, Locations.of(delegate, path));
    return new OncewardFileStream(writer, file, path.getName().equals("_metadata"));
  }

  @Override
  public RecoverableFsDataOutputStream recover(ResumeRecoverable saved) throws IOException {
    if (!(saved instanceof OncewardRecoverable)) {
      return flinks().recover(saved);
    }
    long file = Native.flinkRecover(writer, ((OncewardRecoverable) saved).bytes);
    return new OncewardFileStream(writer, file, false);
  }

  @Override
  public Committer recoverForCommit(CommitRecoverable saved) throws IOException {
    if (!(saved instanceof OncewardRecoverable)) {
      return flinks().recoverForCommit(saved);
    }
    return new PendingFile(writer, (OncewardRecoverable) saved);
  }

  @Override
  public boolean supportsResume() {
    return true;
  }

  @Override
  public boolean requiresCleanupOfRecoverableState() {
    return false;
  }

  /** Flink calls this while a retained checkpoint may still need the file. A commit cleans up. */
  @Override
  public boolean cleanupRecoverableState(ResumeRecoverable saved) throws IOException {
    boolean isStock = isPassThrough && !(saved instanceof OncewardRecoverable);
    return isStock && flinks().cleanupRecoverableState(saved);
  }

  @Override
  public SimpleVersionedSerializer<CommitRecoverable> getCommitRecoverableSerializer() {
    return new RecoverableSerializer<>(
        CommitRecoverable.class, () -> flinks().getCommitRecoverableSerializer());
  }

  @Override
  public SimpleVersionedSerializer<ResumeRecoverable> getResumeRecoverableSerializer() {
    return new RecoverableSerializer<>(
        ResumeRecoverable.class, () -> flinks().getResumeRecoverableSerializer());
  }
}
