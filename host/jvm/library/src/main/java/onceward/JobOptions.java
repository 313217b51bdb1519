package onceward;

/** Settings for {@link CheckpointStore#takeOver(JobOptions)}. */
public final class JobOptions {
  int retain = -1;
  boolean assumesPublished;

  /** Makes the defaults. */
  public JobOptions() {}

  /** Keeps so many checkpoints. The store remembers it. */
  public JobOptions retain(int count) {
    if (count < 0) {
      throw new IllegalArgumentException("a count is not below zero");
    }
    retain = count;
    return this;
  }

  /** Settles an {@link IndeterminateException}: a consumer has the files in question. */
  public JobOptions assumePublished() {
    assumesPublished = true;
    return this;
  }
}
