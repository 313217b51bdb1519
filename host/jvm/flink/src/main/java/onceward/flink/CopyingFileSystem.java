package onceward.flink;

import java.io.IOException;
import java.util.List;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.ICloseableRegistry;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.PathsCopyingFileSystem;

/** Keeps the fast download of state that Flink 2 has. This class cannot be loaded before that. */
final class CopyingFileSystem extends OncewardFileSystem implements PathsCopyingFileSystem {
  private final PathsCopyingFileSystem copier;

  private CopyingFileSystem(FileSystem delegate, long writer, Settings settings) {
    super(delegate, writer, settings);
    copier = (PathsCopyingFileSystem) delegate;
  }

  static FileSystem wrap(FileSystem delegate, long writer, Settings settings) {
    if (delegate instanceof PathsCopyingFileSystem) {
      return new CopyingFileSystem(delegate, writer, settings);
    }
    return new OncewardFileSystem(delegate, writer, settings);
  }

  @Override
  public boolean canCopyPaths(Path source, Path destination) throws IOException {
    return copier.canCopyPaths(source, destination);
  }

  @Override
  public void copyFiles(List<CopyRequest> requests, ICloseableRegistry registry)
      throws IOException {
    copier.copyFiles(requests, registry);
  }
}
