package onceward;

import java.util.Collections;
import java.util.List;
import java.util.Map;

/** What a call has found or done. */
public final class Report {
  private final Map<String, Object> fields;

  Report(Map<String, Object> fields) {
    this.fields = Collections.unmodifiableMap(fields);
  }

  /** Returns what is wrong, or what could not be done. It is empty if all is well. */
  public List<Finding> findings() {
    return Finding.all(fields.get(fields.containsKey("findings") ? "findings" : "failures"));
  }

  /**
   * Returns the fields that the command prints with {@code --json}. A value is a {@code Map}, a
   * {@code List}, a {@code String}, a {@code Long}, a {@code Boolean} or null.
   */
  public Map<String, Object> fields() {
    return fields;
  }

  @Override
  public String toString() {
    return fields.toString();
  }
}
