package onceward.flink;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import onceward.internal.Native;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemFactory;
import org.apache.flink.core.fs.local.LocalFileSystem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes over {@code file://}. Flink passes over a factory whose constructor fails, and runs on its
 * own writer, so all that can fail is in {@link #configure}.
 */
public final class LocalFactory implements FileSystemFactory {
  /** Above that of Flink's own factories. Before 2.3, the jar whose name sorts last wins. */
  static final int PRIORITY = 100;

  static final Logger LOG = LoggerFactory.getLogger("onceward");

  private Settings settings;

  @Override
  public String getScheme() {
    return "file";
  }

  @Override
  public int getPriority() {
    return PRIORITY;
  }

  @Override
  public void configure(Configuration configuration) {
    settings = new Settings(configuration);
    Native.logTo(LocalFactory::log);

    List<String> schemes = new ArrayList<>();
    schemes.add("file://");
    for (S3Factory factory : new S3Factory[] {new S3Factory(), new S3aFactory()}) {
      if (factory.hasDelegate()) {
        // Flink may configure it after this one, and the line must not come before a refusal.
        factory.checkedSettings(configuration, settings);
        schemes.add(factory.getScheme() + "://");
      }
    }
    LOG.info(describe(schemes));
  }

  private static void log(boolean isWarning, String message) {
    if (isWarning) {
      LOG.warn("onceward: {}", message);
    } else {
      LOG.info("onceward: {}", message);
    }
  }

  private String describe(List<String> schemes) {
    StringBuilder line = new StringBuilder("onceward ");
    line.append(settings.isPassThrough() ? "passes new files to Flink's writer" : "is active");
    line.append(" for ").append(String.join(", ", schemes));
    if (schemes.size() == 1) {
      line.append(" (not for S3: no S3 plugin of Flink's lies beside its jar)");
    }
    if (!settings.exceptions().isEmpty()) {
      line.append(", with ").append(String.join(", ", settings.exceptions()));
    }
    return line.toString();
  }

  @Override
  public FileSystem create(URI uri) throws IOException {
    long writer = settings.newWriter(Collections.emptyMap());
    return new OncewardFileSystem(LocalFileSystem.getSharedInstance(), writer, settings);
  }
}
