import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.DefaultRollingPolicy;

/** A plain FileSink job, which knows nothing of onceward. flink-loses-records.sh runs it. */
public class LostRecords {
  private static final int RECORDS = 4000;
  private static final CountDownLatch HALF = new CountDownLatch(RECORDS / 2);

  public static void main(String[] arguments) throws Exception {
    Path work = Path.of(arguments[0]);
    Path output = work.resolve("out");

    JobClient job = start(output, null);
    HALF.await();
    String savepoint =
        job.triggerSavepoint(work.toUri().toString(), SavepointFormatType.CANONICAL).get();
    job.cancel().get();
    job.getJobExecutionResult().handle((result, cancelled) -> result).get();

    Path pending =
        files(output).stream().max(Comparator.comparing(file -> file.toFile().length())).get();
    Files.delete(pending);
    System.out.println("  Deleted " + work.relativize(pending));

    try {
      start(output, savepoint).getJobExecutionResult().get();
    } catch (ExecutionException failure) {
      Throwable cause = failure;
      while (cause.getCause() != null) {
        cause = cause.getCause();
      }
      System.out.println("  The job refused to go on: " + cause.getMessage());
      return;
    }

    int count = 0;
    for (Path file : files(output)) {
      count +=
          file.getFileName().toString().startsWith("part-") ? Files.readAllLines(file).size() : 0;
    }
    System.out.println(
        "  The job finished, with no error: " + count + " of " + RECORDS + " records");
  }

  /** The first run stops half way, since no checkpoint comes. */
  private static JobClient start(Path output, String savepoint) throws Exception {
    Configuration configuration = new Configuration();
    configuration.setString("parallelism.default", "1");
    // Or Flink 2.3 would begin with a checkpoint.
    configuration.setString("pipeline.sources.pause-until-first-checkpoint", "false");
    configuration.setString("execution.checkpointing.min-pause", "10000 d");
    configuration.setString("restart-strategy.type", "none");
    configuration.setString("execution.checkpointing.interval", "10000 d");
    configuration.setString("rest.bind-address", "127.0.0.1");
    configuration.setString("jobmanager.bind-host", "127.0.0.1");
    if (savepoint != null) {
      configuration.setString("execution.state-recovery.path", savepoint);
    }

    DataGeneratorSource<String> source =
        new DataGeneratorSource<>(
            number -> {
              HALF.countDown();
              return String.format("record-%012d", number);
            },
            RECORDS,
            RateLimiterStrategy.perCheckpoint(savepoint == null ? RECORDS / 2 : 2 * RECORDS),
            Types.STRING);
    FileSink<String> sink =
        FileSink.forRowFormat(
                new org.apache.flink.core.fs.Path(output.toUri()),
                new SimpleStringEncoder<String>())
            .withRollingPolicy(
                DefaultRollingPolicy.builder().withMaxPartSize(MemorySize.parse("2k")).build())
            .build();

    StreamExecutionEnvironment environment =
        StreamExecutionEnvironment.createLocalEnvironment(configuration);
    environment.fromSource(source, WatermarkStrategy.noWatermarks(), "records").sinkTo(sink);
    return environment.executeAsync();
  }

  private static List<Path> files(Path directory) throws Exception {
    try (Stream<Path> all = Files.walk(directory)) {
      return all.filter(Files::isRegularFile).toList();
    }
  }
}
