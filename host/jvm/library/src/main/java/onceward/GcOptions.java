package onceward;

import java.time.Duration;

/** Settings for {@link Client#gc}. With none, only what is provably dead goes. */
public final class GcOptions {
  private static final Duration FOREVER = Duration.ofMillis(Long.MAX_VALUE);

  long olderThanMillis = -1;
  String lineage;
  boolean isDryRun;
  String[] snapshots = {};

  /** Makes the defaults. */
  public GcOptions() {}

  /** Also deletes the unfinished streams that have not been written for so long. */
  public GcOptions olderThan(Duration age) {
    if (age.isNegative()) {
      throw new IllegalArgumentException("an age is not below zero");
    }
    // Zero means every stream, so no other age is rounded to it.
    olderThanMillis =
        age.compareTo(FOREVER) >= 0 ? Long.MAX_VALUE : age.plusNanos(999_999).toMillis();
    return this;
  }

  /** Looks only at the stream with this {@link Handle#lineage}. */
  public GcOptions lineage(String lineage) {
    this.lineage = lineage;
    return this;
  }

  /**
   * Gives the paths or URLs of all checkpoints and savepoints of the Flink jobs that write here.
   * With an age, the plugin's staged files that none of them has are then deleted too.
   */
  public GcOptions snapshots(String... locations) {
    snapshots = locations.clone();
    return this;
  }

  /** Reports the plan, and deletes nothing. */
  public GcOptions dryRun() {
    isDryRun = true;
    return this;
  }
}
