package onceward.tests.suites;

import onceward.tests.Site;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemBehaviorTestSuite;
import org.apache.flink.core.fs.FileSystemKind;
import org.apache.flink.core.fs.Path;

class DiskBehaviorTest extends FileSystemBehaviorTestSuite {
  private final Path base = Site.fresh("disk");

  @Override
  protected FileSystem getFileSystem() throws Exception {
    return base.getFileSystem();
  }

  @Override
  protected Path getBasePath() {
    return base;
  }

  @Override
  protected FileSystemKind getFileSystemKind() {
    return FileSystemKind.FILE_SYSTEM;
  }
}
