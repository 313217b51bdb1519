package onceward;

import java.io.IOException;
import java.util.Map;
import java.util.OptionalLong;

/** A failed call. Its class says what to do, and its {@link #code} what happened. */
public abstract class OncewardException extends IOException {
  private static final long serialVersionUID = 1;

  /** See {@link #code}. */
  private final String code;

  /** See {@link #object}. */
  private final String object;

  /** See {@link #remedy}. */
  private final String remedy;

  /** See {@link #expected}. */
  private final Long expected;

  /** See {@link #found}. */
  private final Long found;

  OncewardException(Map<String, ?> fields) {
    super((String) fields.get("message"));
    code = (String) fields.get("code");
    object = (String) fields.get("object");
    remedy = (String) fields.get("remedy");
    expected = (Long) fields.get("expected");
    found = (Long) fields.get("found");
  }

  /** Makes the exception of a kind from the fields of an error in JSON. It is for the library. */
  public static OncewardException of(Map<String, ?> fields) {
    switch ((String) fields.get("kind")) {
      case "invalid":
        return new InvalidException(fields);
      case "unavailable":
        return new UnavailableException(fields);
      case "damaged":
        return new DamagedException(fields);
      case "conflict":
        return new ConflictException(fields);
      case "fenced":
        return new FencedException(fields);
      case "indeterminate":
        return new IndeterminateException(fields);
      default:
        return new RefusedException(fields);
    }
  }

  /** Returns what happened, as a name that never changes, such as {@code wrong-checksum}. */
  public String code() {
    return code;
  }

  /** Returns the path or URL of the object concerned, which may be empty. */
  public String object() {
    return object;
  }

  /** Returns the next step. */
  public String remedy() {
    return remedy;
  }

  /** Returns the length, checksum, version or limit that was expected. */
  public OptionalLong expected() {
    return expected == null ? OptionalLong.empty() : OptionalLong.of(expected);
  }

  /** Returns the one that was found. */
  public OptionalLong found() {
    return found == null ? OptionalLong.empty() : OptionalLong.of(found);
  }
}
