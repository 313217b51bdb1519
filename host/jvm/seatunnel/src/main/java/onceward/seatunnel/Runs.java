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
    /** The checkpoint that it was restored from, or 0. */
    volatile long restoredFrom;

    /** Null until it has taken the pipeline over. */
    volatile Long lease;
  }

  /** The engine does not say when a job has failed, so the longest unused are forgotten. */
  private static final int MOST_JOBS = 10_000;

  private final Map<String, Map<Integer, Run>> jobs = new LinkedHashMap<>(16, 0.75f, true);

  synchronized Run of(String job, int pipeline) {
    Map<Integer, Run> runs = jobs.computeIfAbsent(job, unused -> new HashMap<>());
    if (jobs.size() > MOST_JOBS) {
      jobs.remove(jobs.keySet().iterator().next());
    }
    return runs.computeIfAbsent(pipeline, unused -> new Run());
  }

  /**
   * Returns three numbers for each pipeline: its own, whether it has a lease, and that or its id.
   */
  synchronized long[] standings(String job) {
    LongStream.Builder standings = LongStream.builder();
    for (Map.Entry<Integer, Run> run : jobs.getOrDefault(job, Collections.emptyMap()).entrySet()) {
      Long lease = run.getValue().lease;
      standings.add(run.getKey());
      if (lease == null) {
        standings.add(0).add(run.getValue().restoredFrom);
      } else {
        standings.add(1).add(lease);
      }
    }
    return standings.build().toArray();
  }

  synchronized void forget(String job) {
    jobs.remove(job);
  }
}
