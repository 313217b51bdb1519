package onceward;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One thing that is wrong, or that cleanup could not delete. */
public final class Finding {
  private final Map<?, ?> fields;

  private Finding(Map<?, ?> fields) {
    this.fields = fields;
  }

  static List<Finding> all(Object list) {
    List<Finding> findings = new ArrayList<>();
    for (Object fields : (List<?>) list) {
      findings.add(new Finding((Map<?, ?>) fields));
    }
    return findings;
  }

  /** Returns what happened, as {@link OncewardException#code} does. */
  public String code() {
    return (String) fields.get("code");
  }

  /** Returns the object's name, from the client's root. */
  public String object() {
    return (String) fields.get("object");
  }

  /** Returns what happened in words, with what was expected and found. */
  public String message() {
    return (String) fields.get("message");
  }

  /** Returns the next step. */
  public String remedy() {
    return (String) fields.get("remedy");
  }

  @Override
  public String toString() {
    return object() + ": " + message() + ". Next: " + remedy();
  }
}
