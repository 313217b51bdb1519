package onceward;

import java.util.Map;

/** A newer writer has taken over: stop. */
public final class FencedException extends OncewardException {
  private static final long serialVersionUID = 1;

  FencedException(Map<String, ?> fields) {
    super(fields);
  }
}
