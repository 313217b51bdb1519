package onceward;

import java.util.Map;

/** The call or its input is wrong: fix that. */
public final class InvalidException extends OncewardException {
  private static final long serialVersionUID = 1;

  InvalidException(Map<String, ?> fields) {
    super(fields);
  }
}
