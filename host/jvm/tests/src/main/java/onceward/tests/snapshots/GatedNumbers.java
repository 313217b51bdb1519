package onceward.tests.snapshots;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.util.IteratorSourceReader;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.util.NumberSequenceIterator;

/** The numbers from 0 to 3,999, which come only as far as they are allowed to. */
final class GatedNumbers extends NumberSequenceSource {
  private static final long serialVersionUID = 1;

  static final AtomicLong EMITTED = new AtomicLong();

  /** How many each subtask may emit. */
  static volatile long allowed;

  /** Whether a task hangs after its next snapshot, and so never hears that it is complete. */
  static volatile boolean hangsAfterSnapshot;

  GatedNumbers() {
    super(0, 3999);
  }

  @Override
  public SourceReader<Long, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new Reader(context);
  }

  private static final class Reader
      extends IteratorSourceReader<Long, NumberSequenceIterator, NumberSequenceSplit> {
    private long count;
    private boolean hangs;

    Reader(SourceReaderContext context) {
      super(context);
    }

    @Override
    public InputStatus pollNext(ReaderOutput<Long> output) {
      if (hangs) {
        hang();
      }
      if (count >= allowed) {
        LockSupport.parkNanos(5_000_000);
        return InputStatus.MORE_AVAILABLE;
      }
      InputStatus status = super.pollNext(output);
      if (status == InputStatus.MORE_AVAILABLE) {
        count++;
        EMITTED.incrementAndGet();
      }
      return status;
    }

    @Override
    public List<NumberSequenceSplit> snapshotState(long checkpoint) {
      hangs = hangsAfterSnapshot;
      return super.snapshotState(checkpoint);
    }

    @Override
    public void close() {}

    private static void hang() {
      try {
        new CountDownLatch(1).await();
      } catch (InterruptedException cancelled) {
        throw new IllegalStateException(cancelled);
      }
    }
  }
}
