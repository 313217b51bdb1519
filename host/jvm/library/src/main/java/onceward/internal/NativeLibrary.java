package onceward.internal;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.List;

/** Loads the native library, once for each class loader. */
public final class NativeLibrary {
  /** The setting that names an installed copy. */
  public static final String PATH = "onceward.library.path";

  /** The setting that names where to unpack the jar's copy. */
  public static final String DIRECTORY = "onceward.library.directory";

  private static final String PLATFORM =
      System.getProperty("os.name") + "-" + System.getProperty("os.arch");
  private static final String FILE = System.mapLibraryName("onceward_jni");

  private static volatile boolean isLoaded;

  private NativeLibrary() {}

  /** Loads it as the system properties say. */
  public static void load() throws IOException {
    if (!isLoaded) {
      load(System.getProperty(PATH), System.getProperty(DIRECTORY));
    }
  }

  /** Loads it from a path or through a directory. Either may be null. */
  public static synchronized void load(String path, String directory) throws IOException {
    if (isLoaded) {
      return;
    }
    List<String> failures = new ArrayList<>();
    if (path != null) {
      try {
        System.load(Paths.get(path).toAbsolutePath().toString());
        isLoaded = true;
        return;
      } catch (UnsatisfiedLinkError error) {
        // The JVM gives a file to one class loader only, so any other needs a copy.
        failures.add(error.getMessage());
      }
    }

    for (Path place : places(directory)) {
      try {
        loadCopy(path, place);
        isLoaded = true;
        return;
      } catch (IOException | UnsatisfiedLinkError error) {
        failures.add("in " + place + ": " + error);
      }
    }
    throw Native.failure(
        "refused",
        "unsupported",
        "onceward's native library cannot be loaded: " + String.join("; ", failures),
        "set "
            + DIRECTORY
            + " to a directory that is writable and not mounted noexec, or "
            + PATH
            + " to a "
            + FILE
            + " that was built for this system");
  }

  /** An unusable temporary directory is one of the failures that this library exists to survive. */
  private static List<Path> places(String given) {
    List<Path> places = new ArrayList<>();
    if (given != null) {
      places.add(Paths.get(given));
      return places;
    }
    places.add(Paths.get(System.getProperty("java.io.tmpdir")));
    CodeSource jar = NativeLibrary.class.getProtectionDomain().getCodeSource();
    if (jar != null
        && jar.getLocation() != null
        && jar.getLocation().getProtocol().equals("file")) {
      try {
        places.add(Paths.get(jar.getLocation().toURI()).getParent());
      } catch (URISyntaxException unreadable) {
        // The home directory is left.
      }
    }
    places.add(Paths.get(System.getProperty("user.home")));
    return places;
  }

  private static void loadCopy(String path, Path place) throws IOException {
    try (InputStream source = path == null ? inJar() : Files.newInputStream(Paths.get(path))) {
      Path copy = Files.createTempFile(place, ".onceward-", "-" + FILE);
      try {
        // Written in place, so that it stays the private file that was just made.
        try (OutputStream out = Files.newOutputStream(copy)) {
          byte[] block = new byte[256 << 10];
          for (int count = source.read(block); count >= 0; count = source.read(block)) {
            out.write(block, 0, count);
          }
        }
        System.load(copy.toAbsolutePath().toString());
      } finally {
        Files.delete(copy);
      }
    }
  }

  private static InputStream inJar() throws IOException {
    InputStream library = NativeLibrary.class.getResourceAsStream(PLATFORM + "/" + FILE);
    if (library == null) {
      throw new IOException("this jar was not built for " + PLATFORM);
    }
    return library;
  }
}
