package onceward.flink;

import java.io.IOException;
import java.io.UncheckedIOException;
import onceward.internal.Gatherer;
import onceward.internal.Native;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;

/** An open file. Flink makes three calls for each record, and none of them leaves Java. */
final class OncewardFileStream extends RecoverableFsDataOutputStream {
  private final long writer;
  private final boolean isMetadata;
  private final Gatherer gatherer;

  /** Whether a committer has the native file. */
  private volatile boolean isHandedOver;

  OncewardFileStream(long writer, long file, boolean isMetadata) throws IOException {
    this.writer = writer;
    this.isMetadata = isMetadata;
    gatherer = new Gatherer(file, Native.flinkStart(file), Native::flinkWrite);
  }

  @Override
  public void write(int value) throws IOException {
    gatherer.write(value);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    gatherer.write(bytes, offset, length);
  }

  @Override
  public long getPos() {
    return gatherer.position();
  }

  /** Some encoders flush each record, and only a checkpoint needs the bytes to be anywhere. */
  @Override
  public void flush() {}

  @Override
  public void sync() throws IOException {
    persist();
  }

  @Override
  public ResumeRecoverable persist() throws IOException {
    gatherer.drain();
    return new OncewardRecoverable(gatherer.call(Native::flinkPersist));
  }

  @Override
  public Committer closeForCommit() throws IOException {
    gatherer.finish();
    if (!isMetadata) {
      return seal();
    }
    isHandedOver = true;
    return new Metadata();
  }

  private PendingFile seal() throws IOException {
    return new PendingFile(writer, new OncewardRecoverable(gatherer.call(Native::flinkSeal)));
  }

  /** Publishes nothing. It deletes the file's bytes if no checkpoint can name them. */
  @Override
  public void close() {
    if (!isHandedOver) {
      gatherer.close();
    }
  }

  /** Flink commits this file at once. Unsealed, that takes one request, and leaves no receipt. */
  private final class Metadata implements Committer {
    private PendingFile sealed;
    private boolean isPublished;

    @Override
    public void commit() throws IOException {
      if (sealed != null) {
        sealed.commit();
      } else if (!isPublished) {
        gatherer.run(Native::flinkPublish);
        isPublished = true;
      }
    }

    @Override
    public void commitAfterRecovery() throws IOException {
      commit();
    }

    @Override
    public CommitRecoverable getRecoverable() {
      try {
        if (sealed == null) {
          sealed = seal();
        }
        return sealed.getRecoverable();
      } catch (IOException failure) {
        throw new UncheckedIOException(failure);
      }
    }
  }
}
