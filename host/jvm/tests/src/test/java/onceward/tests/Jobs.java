package onceward.tests;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.DefaultRollingPolicy;
import org.apache.flink.util.ExceptionUtils;

/** A FileSink job of 4,000 records, in a cluster inside this JVM, which moves only when told to. */
final class Jobs {
  static final int RECORDS = 4000;
  static final int ROLL_SIZE = 2048;

  /** So many records come at the start, and after each checkpoint. */
  private static final int STEP = 500;

  private static MiniCluster cluster;

  private Jobs() {}

  static String record(long number) {
    return String.format("record-%012d", number);
  }

  static List<String> allRecords() {
    return LongStream.range(0, RECORDS).mapToObj(Jobs::record).toList();
  }

  static synchronized MiniCluster cluster() throws Exception {
    if (cluster == null) {
      Configuration configuration = new Configuration();
      configuration.setString("rest.bind-port", "0");
      cluster =
          new MiniCluster(
              new MiniClusterConfiguration.Builder()
                  .setConfiguration(configuration)
                  .setCommonBindAddress("127.0.0.1")
                  .setNumSlotsPerTaskManager(2)
                  .build());
      cluster.start();
    }
    return cluster;
  }

  /** Its only checkpoints are those that are asked for, and the one at the end. */
  static StreamExecutionEnvironment environment(int restarts) {
    Configuration configuration = new Configuration();
    configuration.setString("restart-strategy.type", "fixed-delay");
    configuration.setString("restart-strategy.fixed-delay.attempts", String.valueOf(restarts));
    configuration.setString("restart-strategy.fixed-delay.delay", "0s");
    configuration.setString("parallelism.default", "2");
    // Or Flink 2.3 would begin with a checkpoint.
    configuration.setString("pipeline.sources.pause-until-first-checkpoint", "false");
    configuration.setString("execution.checkpointing.min-pause", "10000 d");
    StreamExecutionEnvironment environment = new StreamExecutionEnvironment(configuration);
    environment.enableCheckpointing(Duration.ofDays(10_000).toMillis());
    return environment;
  }

  private static JobID start(Path output, Path savepoint, long records) throws Exception {
    StreamExecutionEnvironment environment = environment(0);
    environment
        .fromSource(source(), WatermarkStrategy.noWatermarks(), "records")
        .sinkTo(
            FileSink.forRowFormat(output, new SimpleStringEncoder<String>())
                .withBucketAssigner(new BasePathBucketAssigner<>())
                .withRollingPolicy(
                    DefaultRollingPolicy.builder()
                        .withMaxPartSize(new MemorySize(ROLL_SIZE))
                        .withRolloverInterval(Duration.ofDays(1))
                        .withInactivityInterval(Duration.ofDays(1))
                        .build())
                .build());

    JobGraph graph = environment.getStreamGraph().getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint.toString()));
    }
    Gate.TOTAL.set(0);
    Gate.allow(records / 2);
    return submit(graph);
  }

  /** The method's parameter has another type in each version. */
  static JobID submit(JobGraph graph) throws Exception {
    Method submit =
        Arrays.stream(MiniCluster.class.getMethods())
            .filter(method -> method.getName().equals("submitJob"))
            .findFirst()
            .orElseThrow();
    ((Future<?>) submit.invoke(cluster(), graph)).get();
    return graph.getJobID();
  }

  private static DataGeneratorSource<String> source() {
    return new DataGeneratorSource<>(
        number -> {
          Gate.count();
          return record(number);
        },
        RECORDS,
        parallelism -> new Gate<>(),
        Types.STRING);
  }

  /**
   * Runs through so many checkpoints, and ends with a savepoint. That commits nothing, so it has
   * pending files and open ones, as a checkpoint has when the job dies before its commit.
   */
  static Path savepointAfter(int checkpoints, Path output, Path from) throws Exception {
    JobID job = start(output, from, STEP);
    awaitWritten(job, STEP);
    for (int done = 1; done <= checkpoints; done++) {
      cluster.triggerCheckpoint(job).get();
      Gate.allow((done + 1L) * STEP / 2);
      awaitWritten(job, (done + 1L) * STEP);
    }
    String savepoints = new Path(output.getParent(), "savepoints").toString();
    String savepoint =
        cluster.triggerSavepoint(job, savepoints, false, SavepointFormatType.CANONICAL).get();
    cluster.cancelJob(job).get();
    result(job);
    return new Path(savepoint);
  }

  private static void awaitWritten(JobID job, long count) throws Exception {
    long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(3);
    while (Gate.TOTAL.get() < count) {
      if (cluster.getJobStatus(job).get().isTerminalState()) {
        throw new AssertionError(failure(result(job)));
      }
      assertThat(System.nanoTime() - deadline).as("the job writes " + count).isNegative();
      Thread.sleep(5);
    }
  }

  /** Restores and runs to the end. Returns the job's failure, or the empty string. */
  static String finish(Path output, Path savepoint) throws Exception {
    return failure(result(start(output, savepoint, Long.MAX_VALUE)));
  }

  static JobResult result(JobID job) throws Exception {
    return cluster().requestJobResult(job).get(2, TimeUnit.MINUTES);
  }

  static String failure(JobResult result) {
    return result.getSerializedThrowable().map(ExceptionUtils::stringifyException).orElse("");
  }
}
