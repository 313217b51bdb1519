package onceward;

import java.util.Map;

/** The store did not answer, or another writer got in the way: try again as is. */
public final class UnavailableException extends OncewardException {
  private static final long serialVersionUID = 1;

  UnavailableException(Map<String, ?> fields) {
    super(fields);
  }
}
