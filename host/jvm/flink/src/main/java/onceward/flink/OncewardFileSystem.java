package onceward.flink;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import org.apache.flink.core.fs.BlockLocation;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemKind;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.util.WrappingProxy;

/** One of Flink's file systems, with our writer. As a proxy, it keeps S3's entropy injection. */
class OncewardFileSystem extends FileSystem implements WrappingProxy<FileSystem> {
  private final FileSystem delegate;
  private final long writer;
  private final boolean isPassThrough;

  OncewardFileSystem(FileSystem delegate, long writer, Settings settings) {
    this.delegate = delegate;
    this.writer = writer;
    isPassThrough = settings.isPassThrough();
  }

  @Override
  public RecoverableWriter createRecoverableWriter() {
    return new OncewardWriter(delegate, writer, isPassThrough);
  }

  @Override
  public FileSystem getWrappedDelegate() {
    return delegate;
  }

  /** Flink 1.20 asks for this. */
  public FileSystemKind getKind() {
    return isDistributedFS() ? FileSystemKind.OBJECT_STORE : FileSystemKind.FILE_SYSTEM;
  }

  @Override
  public boolean delete(Path path, boolean recursive) throws IOException {
    if (!recursive && !isDistributedFS()) {
      // A kill just after _metadata appeared leaves its staging directory. This takes only an empty
      // one.
      File staging = new File(Locations.of(delegate, path), ".onceward");
      if (staging.isDirectory()) {
        staging.delete();
      }
    }
    return delegate.delete(path, recursive);
  }

  @Override
  public URI getUri() {
    return delegate.getUri();
  }

  @Override
  public Path getWorkingDirectory() {
    return delegate.getWorkingDirectory();
  }

  @Override
  public Path getHomeDirectory() {
    return delegate.getHomeDirectory();
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    return delegate.getFileStatus(path);
  }

  @Override
  public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length)
      throws IOException {
    return delegate.getFileBlockLocations(file, start, length);
  }

  @Override
  @SuppressWarnings("deprecation")
  public long getDefaultBlockSize() {
    return delegate.getDefaultBlockSize();
  }

  @Override
  public FSDataInputStream open(Path path) throws IOException {
    return delegate.open(path);
  }

  @Override
  public FSDataInputStream open(Path path, int bufferSize) throws IOException {
    return delegate.open(path, bufferSize);
  }

  @Override
  public FileStatus[] listStatus(Path path) throws IOException {
    return delegate.listStatus(path);
  }

  @Override
  public boolean exists(Path path) throws IOException {
    return delegate.exists(path);
  }

  @Override
  public boolean mkdirs(Path path) throws IOException {
    return delegate.mkdirs(path);
  }

  @Override
  public FSDataOutputStream create(Path path, WriteMode mode) throws IOException {
    return delegate.create(path, mode);
  }

  @Override
  public boolean rename(Path from, Path to) throws IOException {
    return delegate.rename(from, to);
  }

  @Override
  public boolean isDistributedFS() {
    return delegate.isDistributedFS();
  }
}
