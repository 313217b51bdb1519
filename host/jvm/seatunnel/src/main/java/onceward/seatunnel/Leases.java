package onceward.seatunnel;

import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * This master's takeovers, by job and pipeline. Each lease is an array of one number, or of none.
 */
final class Leases {
  /**
   * The engine does not say when a job has failed, so the longest unused are forgotten. Such a job
   * would only take its pipelines over again.
   */
  private static final int MOST_JOBS = 10_000;

  private final Map<String, Map<Integer, Long>> jobs = new LinkedHashMap<>(16, 0.75f, true);

  private Map<Integer, Long> of(String job) {
    return jobs.getOrDefault(job, Collections.emptyMap());
  }

  synchronized long[] get(String job, int pipeline) {
    Long lease = of(job).get(pipeline);
    return lease == null ? new long[0] : new long[] {lease};
  }

  synchronized void put(String job, int pipeline, long[] lease) {
    if (lease.length == 0) {
      return;
    }
    jobs.computeIfAbsent(job, unused -> new HashMap<>()).put(pipeline, lease[0]);
    if (jobs.size() > MOST_JOBS) {
      jobs.remove(jobs.keySet().iterator().next());
    }
  }

  /** Returns the pipelines and their leases, in turn. */
  synchronized long[] all(String job) {
    return of(job).entrySet().stream()
        .flatMapToLong(lease -> LongStream.of(lease.getKey(), lease.getValue()))
        .toArray();
  }

  synchronized void forget(String job, int pipeline) {
    if (jobs.containsKey(job)) {
      jobs.get(job).remove(pipeline);
    }
  }

  synchronized void forget(String job) {
    jobs.remove(job);
  }
}
