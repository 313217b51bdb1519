package onceward.tests.suites;

import static org.junit.Assume.assumeFalse;

import onceward.tests.Site;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;
import org.apache.flink.runtime.fs.hdfs.AbstractHadoopRecoverableWriterITCase;
import org.junit.BeforeClass;
import org.junit.Rule;
import org.junit.jupiter.api.BeforeAll;
import org.junit.rules.TestRule;
import org.junit.runners.model.Statement;

/**
 * In Flink 1.20 this suite is of JUnit 4, which knows no extensions, so a rule stands in for ours.
 */
public class S3WriterTest extends AbstractHadoopRecoverableWriterITCase {
  private final String temporary = Site.fresh("disk").getPath();

  @Rule
  public final TestRule inJunit4 =
      (test, description) ->
          new Statement() {
            @Override
            public void evaluate() throws Throwable {
              String name = "AbstractHadoopRecoverableWriterITCase." + description.getMethodName();
              assumeFalse(FlinkSuites.EXCLUDED.get(name), FlinkSuites.EXCLUDED.containsKey(name));
              test.evaluate();
              FlinkSuites.requireOurWriter();
            }
          };

  @BeforeAll
  @BeforeClass
  public static void prepareBucket() {
    Site.use("onceward");
    basePath = Site.fresh("s3");
    bigDataChunk = createBigDataChunk(BIG_CHUNK_DATA_PATTERN, 7 << 20);
    skipped = false;
  }

  /** The suite checks that this stays empty. */
  @Override
  protected String getLocalTmpDir() {
    return temporary;
  }

  @Override
  protected String getIncompleteObjectName(ResumeRecoverable saved) {
    throw new UnsupportedOperationException("only the excluded tests ask");
  }
}
