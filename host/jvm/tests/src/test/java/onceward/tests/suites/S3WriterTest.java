package onceward.tests.suites;

import java.io.File;
import onceward.tests.Site;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;
import org.apache.flink.runtime.fs.hdfs.AbstractHadoopRecoverableWriterITCase;
import org.junit.jupiter.api.BeforeAll;

class S3WriterTest extends AbstractHadoopRecoverableWriterITCase {
  @BeforeAll
  static void prepareBucket() {
    basePath = Site.fresh("s3");
    bigDataChunk = createBigDataChunk(BIG_CHUNK_DATA_PATTERN, 7 << 20);
    skipped = false;
  }

  /** The suite checks that this stays empty. */
  @Override
  protected String getLocalTmpDir() {
    return new File(tempFolder, "unused").toString();
  }

  @Override
  protected String getIncompleteObjectName(ResumeRecoverable saved) {
    throw new UnsupportedOperationException("only the excluded tests ask");
  }
}
