package onceward.seatunnel;

import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.LongStream;

/** What this master knows of each pipeline that it runs. */
final class Runs {
  /** From a pipeline's start or restore on. */
  static final class Run {
    /** The checkpoint that it was restored from, or 0. Null if it was not restored. */
    volatile Long restoredFrom;

    /** Null until it has taken the pipeline over. */
    volatile Long lease;
  }

  /**
   * The engine does not say when a job has failed, so the longest unused are forgotten. Such a job
   * would only take its pipelines over again.
   */
  private static final int MOST_JOBS = 10_000;

  private final Map<String, Map<Integer, Run>> jobs = new LinkedHashMap<>(16, 0.75f, true);

  synchronized Run of(String job, int pipeline) {
    Map<Integer, Run> runs = jobs.computeIfAbsent(job, unused -> new HashMap<>());
    if (jobs.size() > MOST_JOBS) {
      jobs.remove(jobs.keySet().iterator().next());
    }
    return runs.computeIfAbsent(pipeline, unused -> new Run());
  }

  /** Returns a job's pipelines that have a lease, and those leases, in turn. */
  synchronized long[] leases(String job) {
    LongStream.Builder leases = LongStream.builder();
    for (Map.Entry<Integer, Run> run : jobs.getOrDefault(job, Collections.emptyMap()).entrySet()) {
      Long lease = run.getValue().lease;
      if (lease != null) {
        leases.add(run.getKey()).add(lease);
      }
    }
    return leases.build().toArray();
  }

  synchronized void forget(String job) {
    jobs.remove(job);
  }
}
