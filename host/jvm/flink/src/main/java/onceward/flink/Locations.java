package onceward.flink;

import java.nio.file.Paths;
import java.util.regex.Pattern;
import org.apache.flink.configuration.IllegalConfigurationException;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;

/** From Flink's paths to the locations that the native writer takes. */
final class Locations {
  private static final Pattern SECOND_PATH = Pattern.compile("[,\\s](/|\\w+:/)");

  private Locations() {}

  /** Returns an absolute path, or an {@code s3://} URL. */
  static String of(FileSystem fileSystem, Path path) {
    return of(fileSystem.getUri().getScheme(), fileSystem.getUri().getAuthority(), path);
  }

  static String ofSetting(String text) {
    if (SECOND_PATH.matcher(text).find()) {
      throw new IllegalConfigurationException(
          "onceward.outputs has several paths in \"" + text + "\". Next: separate them with ;");
    }
    Path path = new Path(text);
    String scheme = path.toUri().getScheme() == null ? "file" : path.toUri().getScheme();
    if (!path.isAbsolute() || !scheme.matches("file|s3|s3a")) {
      throw new IllegalConfigurationException(
          "onceward.outputs has \""
              + text
              + "\". Next: give an absolute path, or a file://, s3:// or s3a:// URL with a path");
    }
    return of(scheme, path.toUri().getAuthority(), path);
  }

  private static String of(String scheme, String bucket, Path path) {
    String name = path.toUri().getPath();
    if (!scheme.equals("file")) {
      return "s3://" + bucket + name;
    }
    // Paths refuses what the platform's encoding lacks, and a container's is often ASCII.
    Path working = new Path(Paths.get("").toAbsolutePath().toString());
    return path.isAbsolute() ? name : new Path(working, path).toUri().getPath();
  }
}
