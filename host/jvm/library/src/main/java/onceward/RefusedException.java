package onceward;

import java.util.Map;

/** The store will not do this, as when it is full: fix that, then try again. Nothing is lost. */
public final class RefusedException extends OncewardException {
  private static final long serialVersionUID = 1;

  RefusedException(Map<String, ?> fields) {
    super(fields);
  }
}
