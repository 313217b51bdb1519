package onceward.tests.suites;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import onceward.tests.Site;
import org.junit.jupiter.api.extension.AfterTestExecutionCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Puts the plugin under Flink's own tests, and fails those of them that did not go through it. */
public final class FlinkSuites
    implements BeforeAllCallback,
        BeforeEachCallback,
        AfterTestExecutionCallback,
        ExecutionCondition {
  private static final String NAMES = "it wants one staged file, named .part-0.inprogress.*";
  private static final String TRUNCATION = NAMES + ", which a recovery has truncated";
  private static final String TAIL =
      "it wants the name of Flink's tail object, which outlives the commit";

  /** WriterTest has an equivalent of each. */
  static final Map<String, String> EXCLUDED =
      Map.of(
          "AbstractRecoverableWriterTest.testCloseWithNoData", NAMES,
          "AbstractRecoverableWriterTest.testRecoverWithEmptyState", TRUNCATION,
          "AbstractRecoverableWriterTest.testRecoverWithState", TRUNCATION,
          "AbstractRecoverableWriterTest.testRecoverFromIntermWithoutAdditionalState", TRUNCATION,
          "AbstractRecoverableWriterTest.testRecoverAfterMultiplePersistsState", TRUNCATION,
          "AbstractRecoverableWriterTest.testResumeWithWrongOffset",
              "it wants the recovery of an older handle to truncate what a newer one needs",
          "AbstractHadoopRecoverableWriterITCase.testCleanupRecoverableState", TAIL,
          "AbstractHadoopRecoverableWriterITCase.testCallingDeleteObjectTwiceDoesNotThroughException",
              TAIL);

  private Set<Path> receiptsBefore;

  @Override
  public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
    return context
        .getTestMethod()
        .map((Method test) -> test.getDeclaringClass().getSimpleName() + "." + test.getName())
        .map(EXCLUDED::get)
        .map(ConditionEvaluationResult::disabled)
        .orElse(ConditionEvaluationResult.enabled("it is not excluded"));
  }

  @Override
  public void beforeAll(ExtensionContext context) {
    Site.use("onceward");
  }

  @Override
  public void beforeEach(ExtensionContext context) throws IOException {
    receiptsBefore = receipts();
  }

  @Override
  public void afterTestExecution(ExtensionContext context) throws IOException {
    requireOurWriter();
    // The one that is called just "test" has no sink.
    boolean isOfSink = context.getRequiredTestClass().getName().contains(".file.sink.");
    if (isOfSink && !context.getRequiredTestMethod().getName().equals("test")) {
      assertThat(receipts()).as("our receipts").anyMatch(name -> !receiptsBefore.contains(name));
    }
  }

  static void requireOurWriter() throws IOException {
    for (String store : new String[] {"disk", "s3"}) {
      Object writer = Site.fresh(store).getFileSystem().createRecoverableWriter();
      assertThat(writer.getClass().getName()).startsWith("onceward.");
    }
  }

  /** The sink's tests write below the working directory, which holds the temporary one. */
  private static Set<Path> receipts() throws IOException {
    try (Stream<Path> all = Files.walk(Path.of("").toAbsolutePath())) {
      return all.filter(path -> path.toString().endsWith(".receipt")).collect(Collectors.toSet());
    }
  }
}
