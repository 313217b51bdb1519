package onceward.tests.seatunnel;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.apache.seatunnel.api.configuration.util.OptionRule;
import org.apache.seatunnel.api.serialization.DefaultSerializer;
import org.apache.seatunnel.api.serialization.Serializer;
import org.apache.seatunnel.api.sink.SeaTunnelSink;
import org.apache.seatunnel.api.sink.SinkAggregatedCommitter;
import org.apache.seatunnel.api.sink.SinkWriter;
import org.apache.seatunnel.api.table.connector.TableSink;
import org.apache.seatunnel.api.table.factory.TableSinkFactory;
import org.apache.seatunnel.api.table.factory.TableSinkFactoryContext;
import org.apache.seatunnel.api.table.type.SeaTunnelRow;

/**
 * A sink that commits each checkpoint's numbers as an empty file, {@code committed/FIRST-LAST}. So
 * a restore from the wrong checkpoint shows as ranges that overlap.
 */
public final class Ranges implements SeaTunnelSink<SeaTunnelRow, Void, String, String> {
  private static final long serialVersionUID = 1;

  @Override
  public String getPluginName() {
    return "Ranges";
  }

  @Override
  public SinkWriter<SeaTunnelRow, String, Void> createWriter(SinkWriter.Context context) {
    return new Writer();
  }

  @Override
  public Optional<Serializer<String>> getCommitInfoSerializer() {
    return Optional.of(new DefaultSerializer<>());
  }

  @Override
  public Optional<Serializer<String>> getAggregatedCommitInfoSerializer() {
    return Optional.of(new DefaultSerializer<>());
  }

  @Override
  public Optional<SinkAggregatedCommitter<String, String>> createAggregatedCommitter() {
    return Optional.of(new Committer());
  }

  private static final class Writer implements SinkWriter<SeaTunnelRow, String, Void> {
    private Object first;
    private Object last;

    @Override
    public void write(SeaTunnelRow row) {
      last = row.getField(0);
      if (first == null) {
        first = last;
      }
    }

    @Override
    public Optional<String> prepareCommit() {
      Optional<String> range = Optional.ofNullable(first).map(start -> start + "-" + last);
      first = null;
      return range;
    }

    @Override
    public void abortPrepare() {}

    @Override
    public void close() {}
  }

  private static final class Committer implements SinkAggregatedCommitter<String, String> {
    private static final long serialVersionUID = 1;

    @Override
    public List<String> commit(List<String> ranges) throws IOException {
      Path directory = Files.createDirectories(Path.of("committed"));
      for (String range : ranges) {
        if (!range.isEmpty()) {
          Files.write(directory.resolve(range), new byte[0]);
        }
      }
      return List.of();
    }

    /** There is one writer. */
    @Override
    public String combine(List<String> ranges) {
      return String.join("", ranges);
    }

    @Override
    public void abort(List<String> ranges) {}

    @Override
    public void close() {}
  }

  public static final class Factory
      implements TableSinkFactory<SeaTunnelRow, Void, String, String> {
    @Override
    public String factoryIdentifier() {
      return "Ranges";
    }

    @Override
    public OptionRule optionRule() {
      return OptionRule.builder().build();
    }

    @Override
    public TableSink<SeaTunnelRow, Void, String, String> createSink(
        TableSinkFactoryContext context) {
      return Ranges::new;
    }
  }
}
