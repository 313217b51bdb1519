package onceward;

import java.util.Map;

/** The target holds other bytes. */
public final class ConflictException extends OncewardException {
  private static final long serialVersionUID = 1;

  ConflictException(Map<String, ?> fields) {
    super(fields);
  }
}
