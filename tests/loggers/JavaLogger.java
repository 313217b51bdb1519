import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.logging.log4j.LogManager;
import org.slf4j.LoggerFactory;

/** Logs each line of its input, with Logback or Log4j 2. A line that starts with ! gets a trace. */
final class JavaLogger {
  private JavaLogger() {}

  public static void main(String[] arguments) throws IOException {
    boolean usesLogback = arguments[0].equals("logback");
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      Throwable cause = line.startsWith("!") ? new IOException(new Error("the cause")) : null;
      if (usesLogback) {
        LoggerFactory.getLogger("shop").info(line, cause);
      } else {
        LogManager.getLogger("shop").info(line, cause);
      }
    }
    if (usesLogback) {
      ((ch.qos.logback.classic.LoggerContext) LoggerFactory.getILoggerFactory()).stop();
    } else {
      LogManager.shutdown();
    }
  }
}
