package onceward;

import java.util.Map;

/** Nothing shows whether a file was published: choose how to settle it. */
public final class IndeterminateException extends OncewardException {
  private static final long serialVersionUID = 1;

  IndeterminateException(Map<String, ?> fields) {
    super(fields);
  }
}
