package onceward;

/** What a commit does if another file has its target's name. */
public enum WriteMode {
  /** It fails with a {@link ConflictException}. */
  CREATE,
  /** It replaces the file that was there when the stream was opened, and no later one. */
  OVERWRITE
}
