package onceward;

import java.util.Map;

/** Stored bytes are cut, changed or missing: restore them, or roll back. */
public final class DamagedException extends OncewardException {
  private static final long serialVersionUID = 1;

  DamagedException(Map<String, ?> fields) {
    super(fields);
  }
}
