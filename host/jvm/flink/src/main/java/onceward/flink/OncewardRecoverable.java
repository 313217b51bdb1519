package onceward.flink;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.util.Arrays;
import onceward.internal.Native;
import org.apache.flink.core.fs.RecoverableWriter;

/** What Flink keeps of one of our files in its state. */
final class OncewardRecoverable implements RecoverableWriter.ResumeRecoverable {
  private static final byte[] MAGIC = "OWFR".getBytes(US_ASCII);

  final byte[] bytes;
  private final String location;

  /** Refuses bytes that are cut or changed. */
  OncewardRecoverable(byte[] bytes) throws IOException {
    this.bytes = bytes;
    location = Native.flinkLocation(bytes);
  }

  /** None of Flink's own recoverables starts as ours do. */
  static boolean isOne(byte[] bytes) {
    return Arrays.equals(MAGIC, Arrays.copyOf(bytes, MAGIC.length));
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof OncewardRecoverable
        && Arrays.equals(bytes, ((OncewardRecoverable) other).bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }

  @Override
  public String toString() {
    return "onceward's recoverable of " + location;
  }
}
