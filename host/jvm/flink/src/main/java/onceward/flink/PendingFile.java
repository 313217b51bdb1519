package onceward.flink;

import java.io.IOException;
import onceward.internal.Native;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream.Committer;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;

/** A sealed file. Its first commit and each repeat are the same call. */
final class PendingFile implements Committer {
  private final long writer;
  private final OncewardRecoverable saved;

  PendingFile(long writer, OncewardRecoverable saved) {
    this.writer = writer;
    this.saved = saved;
  }

  @Override
  public void commit() throws IOException {
    Native.flinkCommit(writer, saved.bytes);
  }

  @Override
  public void commitAfterRecovery() throws IOException {
    commit();
  }

  @Override
  public CommitRecoverable getRecoverable() {
    return saved;
  }
}
