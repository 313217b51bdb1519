package onceward.flink;

import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.ServiceLoader;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemFactory;

/** Takes over {@code s3://}, if one of Flink's S3 plugins lies beside this jar. */
public class S3Factory implements FileSystemFactory {
  private FileSystemFactory delegate;
  private Settings settings;
  private S3Settings s3;

  String wantedScheme() {
    return "s3";
  }

  final boolean hasDelegate() {
    if (delegate == null) {
      for (FileSystemFactory other :
          ServiceLoader.load(FileSystemFactory.class, getClassLoader())) {
        if (!(other instanceof S3Factory) && other.getScheme().equals(wantedScheme())) {
          delegate = other;
        }
      }
    }
    return delegate != null;
  }

  /** Alone, it takes a scheme that nobody uses, and so leaves S3 to a plugin in another folder. */
  @Override
  public final String getScheme() {
    return hasDelegate() ? wantedScheme() : "onceward-without-" + wantedScheme();
  }

  @Override
  public final int getPriority() {
    return LocalFactory.PRIORITY;
  }

  @Override
  public final void configure(Configuration configuration) {
    if (!hasDelegate()) {
      return;
    }
    delegate.configure(configuration);
    settings = new Settings(configuration);
    s3 = checkedSettings(configuration, settings);
  }

  /** Throws if one cannot be honoured. */
  final S3Settings checkedSettings(Configuration configuration, Settings own) {
    S3Settings checked = new S3Settings(configuration, prefixes());
    for (String bucket : checked.buckets()) {
      own.check(checked.optionsFor(bucket));
    }
    return checked;
  }

  private List<String> prefixes() {
    String name = delegate.getClass().getName();
    if (name.contains("s3presto")) {
      return Arrays.asList("s3.", "presto.s3.");
    }
    if (name.contains("s3native")) {
      return Arrays.asList("s3.", "fs.s3.");
    }
    return Arrays.asList("s3.", "s3a.", "fs.s3a.");
  }

  @Override
  public final FileSystem create(URI uri) throws IOException {
    if (!hasDelegate()) {
      throw new IOException("no file system has the scheme " + getScheme());
    }
    FileSystem flinks = delegate.create(uri);
    long writer = settings.newWriter(s3.optionsFor(uri.getAuthority()));
    // Before 2.3, a plugin in another folder may win the scheme. Only this shows that none has.
    LocalFactory.LOG.info("onceward serves {}://{}", getScheme(), uri.getAuthority());
    if (hasCopyingInterface()) {
      return CopyingFileSystem.wrap(flinks, writer, settings);
    }
    return new OncewardFileSystem(flinks, writer, settings);
  }

  private static boolean hasCopyingInterface() {
    try {
      Class.forName("org.apache.flink.core.fs.PathsCopyingFileSystem");
      return true;
    } catch (ClassNotFoundException beforeFlink2) {
      return false;
    }
  }
}
