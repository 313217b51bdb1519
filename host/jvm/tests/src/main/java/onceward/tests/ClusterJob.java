package onceward.tests;

import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.DefaultRollingPolicy;
import org.apache.flink.table.api.bridge.java.StreamStatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** The jobs of the cluster's tests and benchmark. They know nothing of onceward. */
public final class ClusterJob {
  private ClusterJob() {}

  /**
   * Takes {@code files}, {@code sql} or {@code events}; the records; those a second; the outputs.
   */
  public static void main(String[] arguments) throws Exception {
    String kind = arguments[0];
    long records = Long.parseLong(arguments[1]);
    double rate = Double.parseDouble(arguments[2]);
    String[] outputs = arguments[3].split(",", -1);
    // A run of any length then has some dozens of files in each output.
    long rollSize = records / 6;

    StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment();
    switch (kind) {
      case "files" -> toFiles(numbers(environment, records, rate), outputs, rollSize);
      case "sql" -> toTables(numbers(environment, records, rate), outputs, rollSize);
      default -> events(environment, records, outputs[0]);
    }
    environment.executeAsync(kind);
  }

  private static DataStream<Long> numbers(
      StreamExecutionEnvironment environment, long records, double rate) {
    DataGeneratorSource<Long> source =
        new DataGeneratorSource<>(
            number -> number, records, RateLimiterStrategy.perSecond(rate), Types.LONG);
    // So that each subtask of a sink has work, whatever became of the source's splits.
    return environment.fromSource(source, WatermarkStrategy.noWatermarks(), "numbers").rebalance();
  }

  private static void toFiles(DataStream<Long> numbers, String[] outputs, long rollSize) {
    for (String output : outputs) {
      numbers.sinkTo(
          FileSink.forRowFormat(new Path(output), new SimpleStringEncoder<Long>())
              .withRollingPolicy(
                  DefaultRollingPolicy.builder()
                      .withMaxPartSize(new MemorySize(rollSize))
                      .withRolloverInterval(Duration.ofDays(1))
                      .build())
              .build());
    }
  }

  private static void toTables(DataStream<Long> numbers, String[] outputs, long rollSize) {
    StreamTableEnvironment tables =
        StreamTableEnvironment.create(numbers.getExecutionEnvironment());
    tables.createTemporaryView("numbers", numbers);
    StreamStatementSet inserts = tables.createStatementSet();
    for (int index = 0; index < outputs.length; index++) {
      tables.executeSql(
          String.format(
              "CREATE TABLE out%d (n BIGINT, half BIGINT) PARTITIONED BY (half) WITH ("
                  + "'connector' = 'filesystem', 'path' = '%s', 'format' = 'csv',"
                  + " 'sink.rolling-policy.file-size' = '%db')",
              index, outputs[index], rollSize));
      inserts.addInsertSql("INSERT INTO out" + index + " SELECT f0, MOD(f0 / 7, 2) FROM numbers");
    }
    inserts.attachAsDataStream();
  }

  /** Lines of JSON, of about 100 bytes, as fast as the sink's defaults take them. */
  private static void events(StreamExecutionEnvironment environment, long records, String output) {
    environment
        .fromSequence(1, records)
        .map(
            number ->
                "{\"id\":"
                    + number
                    + ",\"time\":"
                    + (1_800_000_000_000L + number)
                    + ",\"user\":\""
                    + Long.toHexString(number * 0x9e3779b97f4a7c15L)
                    + "\",\"page\":\"/items/"
                    + number % 9973
                    + "\",\"status\":200}")
        .returns(Types.STRING)
        .sinkTo(FileSink.forRowFormat(new Path(output), new SimpleStringEncoder<String>()).build());
  }
}
