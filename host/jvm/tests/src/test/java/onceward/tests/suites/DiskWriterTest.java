package onceward.tests.suites;

import onceward.tests.Site;
import org.apache.flink.core.fs.AbstractRecoverableWriterTest;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;

class DiskWriterTest extends AbstractRecoverableWriterTest {
  private final Path base = Site.fresh("disk");

  @Override
  public Path getBasePath() {
    return base;
  }

  @Override
  public FileSystem initializeFileSystem() throws Exception {
    return base.getFileSystem();
  }
}
