package onceward.tests;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The SQL sink commits before its last checkpoint. After a failure there it writes the same names.
 */
class SqlReplayTest {
  private static final AtomicInteger FILES_BEFORE_FAILURE = new AtomicInteger();

  /** Each attempt writes other bytes, and the first fails at its last checkpoint. */
  private static final class FailsOnce extends RichMapFunction<Long, String>
      implements CheckpointedFunction {
    private static final long serialVersionUID = 1;
    private final Path output;

    FailsOnce(Path output) {
      this.output = output;
    }

    private int attempt() {
      return getRuntimeContext().getTaskInfo().getAttemptNumber();
    }

    @Override
    public String map(Long number) {
      return "attempt" + attempt() + "-" + number;
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
      if (attempt() == 0) {
        FILES_BEFORE_FAILURE.set(Site.files(output, true).size());
        throw new IllegalStateException("the one failure");
      }
    }

    @Override
    public void initializeState(FunctionInitializationContext context) {}
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void theReplayReplacesItsOwnParts(String store) throws Exception {
    Site.use("onceward");
    FILES_BEFORE_FAILURE.set(-1);
    Path output = Site.fresh(store);
    StreamExecutionEnvironment environment = Jobs.environment(1).setParallelism(1);
    StreamTableEnvironment tables = StreamTableEnvironment.create(environment);
    tables.createTemporaryView("lines", environment.fromSequence(1, 3).map(new FailsOnce(output)));
    tables.executeSql(
        "CREATE TABLE output (line STRING, a STRING, b STRING) PARTITIONED BY (a, b) WITH ("
            + "'connector' = 'filesystem', 'format' = 'csv', 'path' = '"
            + output
            + "')");
    tables
        .createStatementSet()
        .addInsertSql("INSERT INTO output SELECT f0, 'x', SUBSTRING(f0 FROM 10) FROM lines")
        .attachAsDataStream();

    JobID job = Jobs.submit(environment.getStreamGraph().getJobGraph());
    assertThat(Jobs.failure(Jobs.result(job))).isEmpty();
    assertThat(FILES_BEFORE_FAILURE).hasValue(3);
    assertThat(Site.lines(output)).containsExactly("attempt1-1", "attempt1-2", "attempt1-3");

    // A reader of two keys looks for partitions at the very depth of the receipts.
    tables.toDataStream(tables.from("output")).sinkTo(new DiscardingSink<>());
    JobID reader = Jobs.submit(environment.getStreamGraph().getJobGraph());
    assertThat(Jobs.failure(Jobs.result(reader))).isEmpty();
  }
}
