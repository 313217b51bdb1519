package onceward.tests;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiter;

/** Stops each subtask's source at an exact count, without blocking its checkpoints. */
final class Gate<S extends SourceSplit> implements RateLimiter<S> {
  static final AtomicLong TOTAL = new AtomicLong();

  private static final ThreadLocal<AtomicLong> OF_TASK = ThreadLocal.withInitial(AtomicLong::new);
  private static long limit;
  private static CompletableFuture<Void> raised = new CompletableFuture<>();

  /** Lets each subtask go on to so many records. */
  static synchronized void allow(long count) {
    limit = count;
    CompletableFuture<Void> waiting = raised;
    raised = new CompletableFuture<>();
    waiting.complete(null);
  }

  /** The task's thread calls this for each record. */
  static void count() {
    OF_TASK.get().incrementAndGet();
    TOTAL.incrementAndGet();
  }

  private static synchronized CompletionStage<Void> next() {
    return OF_TASK.get().get() < limit ? CompletableFuture.completedFuture(null) : raised;
  }

  /** Flink 1.20 calls this one. */
  @Override
  public CompletionStage<Void> acquire() {
    return next();
  }

  @Override
  public CompletionStage<Void> acquire(int records) {
    return next();
  }
}
