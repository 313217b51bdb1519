package onceward.tests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.plugin.DefaultPluginManager;
import org.apache.flink.core.plugin.DirectoryBasedPluginFinder;
import org.apache.flink.core.plugin.PluginConfig;
import org.apache.flink.core.plugin.PluginManager;

/** The directories, the bucket and the folders of plugins that tests/suite/jvm.rs has prepared. */
public final class Site {
  private static final Map<String, PluginManager> MANAGERS = new HashMap<>();

  private Site() {}

  /** Starts Flink's file systems anew from a folder of plugins, with names and values in turn. */
  public static void use(String plugins, String... settings) {
    Configuration configuration = new Configuration();
    configuration.setString("s3.endpoint", System.getProperty("site.endpoint"));
    configuration.setString("s3.access-key", System.getProperty("site.key"));
    configuration.setString("s3.secret-key", System.getProperty("site.secret"));
    configuration.setString("s3.path.style.access", "true");
    configuration.setString("s3.endpoint.region", "us-east-1");
    for (int at = 0; at < settings.length; at += 2) {
      configuration.setString(settings[at], settings[at + 1]);
    }
    FileSystem.initialize(configuration, MANAGERS.computeIfAbsent(plugins, Site::manager));
  }

  private static PluginManager manager(String plugins) {
    try {
      return new DefaultPluginManager(
          new DirectoryBasedPluginFinder(Paths.get(System.getProperty("site.plugins"), plugins))
              .findPlugins(),
          PluginConfig.fromConfiguration(new Configuration()).getAlwaysParentFirstPatterns());
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  /** Returns a new directory's name, on {@code disk} or on {@code s3}. */
  public static Path fresh(String store) {
    String scheme = store.equals("disk") ? "file://" : "";
    return new Path(scheme + System.getProperty("site." + store), "x" + UUID.randomUUID());
  }

  /** Returns all files below a directory, hidden ones too, by name. */
  public static List<FileStatus> files(Path directory) throws IOException {
    List<FileStatus> files = new ArrayList<>();
    FileSystem fileSystem = directory.getFileSystem();
    if (fileSystem.exists(directory)) {
      for (FileStatus entry : fileSystem.listStatus(directory)) {
        files.addAll(entry.isDir() ? files(entry.getPath()) : List.of(entry));
      }
    }
    files.sort(Comparator.comparing(file -> file.getPath().toString()));
    return files;
  }

  /** Returns the files that a reader of the directory sees, or else those that it passes over. */
  public static List<FileStatus> files(Path directory, boolean isVisible) throws IOException {
    int start = directory.getPath().length();
    List<FileStatus> files = files(directory);
    files.removeIf(
        file -> file.getPath().getPath().substring(start).matches(".*/[._].*") == isVisible);
    return files;
  }

  /** Returns the lines that a reader of the directory sees. */
  public static List<String> lines(Path directory) throws IOException {
    List<String> lines = new ArrayList<>();
    for (FileStatus file : files(directory, true)) {
      new String(read(file.getPath()), UTF_8).lines().forEach(lines::add);
    }
    return lines;
  }

  public static byte[] read(Path file) throws IOException {
    try (InputStream in = file.getFileSystem().open(file)) {
      return in.readAllBytes();
    }
  }

  public static void write(Path file, byte[] bytes) throws IOException {
    try (OutputStream out = file.getFileSystem().create(file, FileSystem.WriteMode.OVERWRITE)) {
      out.write(bytes);
    }
  }

  public static void delete(Path path) throws IOException {
    path.getFileSystem().delete(path, true);
  }
}
