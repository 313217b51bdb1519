package onceward.tests.snapshots;

import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.sink.compactor.ConcatFileCompactor;
import org.apache.flink.connector.file.sink.compactor.FileCompactStrategy;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.DateTimeBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.DefaultRollingPolicy;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** A job that writes each number to files, and sums some in keyed state. */
final class Pipeline {
  private Pipeline() {}

  /** The settings are Flink's, and {@code out}, {@code sink} and {@code padding}. */
  static JobGraph of(Map<String, String> settings) {
    StreamExecutionEnvironment environment =
        new StreamExecutionEnvironment(Configuration.fromMap(settings));
    environment.enableCheckpointing(Duration.ofDays(10_000).toMillis());
    if (settings.containsKey("from")) {
      // Flink 1.15 ends a job only with a checkpoint whose time has come.
      environment.enableCheckpointing(300).getCheckpointConfig().setMinPauseBetweenCheckpoints(0);
    }
    DataStream<Long> numbers =
        environment.fromSource(new GatedNumbers(), WatermarkStrategy.noWatermarks(), "numbers");

    boolean isSlow = settings.containsKey("execution.checkpointing.unaligned");
    numbers.keyBy(number -> number % 1000, Types.LONG).map(new Remember(isSlow)).name("remember");

    String padding = "x".repeat(Integer.parseInt(settings.getOrDefault("padding", "0")));
    DataStream<String> records =
        numbers.map(number -> String.format("record-%012d", number) + padding, Types.STRING);
    String sink = settings.getOrDefault("sink", "files");
    long rollSize = 103L * (20 + padding.length()) - 1;
    if (sink.startsWith("sql")) {
      toTable(records, settings.get("out"), rollSize, sink.endsWith("compacted"));
    } else {
      toFiles(records, settings.get("out"), rollSize, sink.endsWith("compacted"));
    }
    return environment.getStreamGraph().getJobGraph();
  }

  private static void toFiles(
      DataStream<String> records, String out, long rollSize, boolean compacts) {
    FileSink.DefaultRowFormatBuilder<String> builder =
        FileSink.forRowFormat(new Path(out), new SimpleStringEncoder<String>())
            .withBucketAssigner(new DateTimeBucketAssigner<>("'day=1'"))
            .withRollingPolicy(
                DefaultRollingPolicy.builder()
                    .withMaxPartSize(new MemorySize(rollSize))
                    .withRolloverInterval(Duration.ofDays(1))
                    .withInactivityInterval(Duration.ofDays(1))
                    .build());
    if (compacts) {
      FileCompactStrategy strategy =
          FileCompactStrategy.Builder.newBuilder().setSizeThreshold(3 * rollSize).build();
      builder = builder.enableCompact(strategy, new ConcatFileCompactor());
    }
    records.sinkTo(builder.build()).name("files").uid("files");
  }

  private static void toTable(
      DataStream<String> records, String out, long rollSize, boolean compacts) {
    StreamTableEnvironment tables =
        StreamTableEnvironment.create(records.getExecutionEnvironment());
    tables.executeSql(
        String.format(
            "CREATE TABLE files (line STRING) WITH ('connector' = 'filesystem', 'path' = '%s',"
                + " 'format' = 'raw', 'sink.rolling-policy.file-size' = '%d',"
                + " 'auto-compaction' = '%b')",
            out, rollSize, compacts));
    tables
        .createStatementSet()
        .addInsert("files", tables.fromDataStream(records))
        .attachAsDataStream();
  }

  private static final class Remember extends RichMapFunction<Long, Long> {
    private static final long serialVersionUID = 1;

    /** Records must wait in its channels, or an unaligned checkpoint would hold none. */
    private final boolean isSlow;

    Remember(boolean isSlow) {
      this.isSlow = isSlow;
    }

    @Override
    public Long map(Long number) throws Exception {
      ValueState<Long> sum =
          getRuntimeContext().getState(new ValueStateDescriptor<>("sum", Types.LONG));
      sum.update(number + Objects.requireNonNullElse(sum.value(), 0L));
      if (isSlow) {
        LockSupport.parkNanos(5_000_000);
      }
      return number;
    }
  }
}
