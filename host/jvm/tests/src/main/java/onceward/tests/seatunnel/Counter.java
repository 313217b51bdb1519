package onceward.tests.seatunnel;

import java.io.File;
import java.io.Serializable;
import java.util.List;
import org.apache.seatunnel.api.configuration.util.OptionRule;
import org.apache.seatunnel.api.source.Boundedness;
import org.apache.seatunnel.api.source.Collector;
import org.apache.seatunnel.api.source.SeaTunnelSource;
import org.apache.seatunnel.api.source.SourceReader;
import org.apache.seatunnel.api.source.SourceSplit;
import org.apache.seatunnel.api.source.SourceSplitEnumerator;
import org.apache.seatunnel.api.table.catalog.CatalogTable;
import org.apache.seatunnel.api.table.catalog.CatalogTableUtil;
import org.apache.seatunnel.api.table.connector.TableSource;
import org.apache.seatunnel.api.table.factory.TableSourceFactory;
import org.apache.seatunnel.api.table.factory.TableSourceFactoryContext;
import org.apache.seatunnel.api.table.type.BasicType;
import org.apache.seatunnel.api.table.type.SeaTunnelDataType;
import org.apache.seatunnel.api.table.type.SeaTunnelRow;
import org.apache.seatunnel.api.table.type.SeaTunnelRowType;

/** A source of the numbers from 0 on. It ends once the file {@code stop} is there. */
public final class Counter implements SeaTunnelSource<SeaTunnelRow, Counter.Position, Boolean> {
  private static final long serialVersionUID = 1;

  /** The one split, which is all the state that a restore needs. */
  public record Position(long next) implements SourceSplit {
    @Override
    public String splitId() {
      return "all";
    }
  }

  @Override
  public String getPluginName() {
    return "Counter";
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.BOUNDED;
  }

  @Override
  public List<CatalogTable> getProducedCatalogTables() {
    SeaTunnelDataType<?>[] types = {BasicType.LONG_TYPE};
    SeaTunnelRowType row = new SeaTunnelRowType(new String[] {"n"}, types);
    return List.of(CatalogTableUtil.getCatalogTable("tests", "tests", null, "numbers", row));
  }

  @Override
  public SourceReader<SeaTunnelRow, Position> createReader(SourceReader.Context context) {
    return new Reader(context);
  }

  @Override
  public SourceSplitEnumerator<Position, Boolean> createEnumerator(
      SourceSplitEnumerator.Context<Position> context) {
    return new Enumerator(context, false);
  }

  @Override
  public SourceSplitEnumerator<Position, Boolean> restoreEnumerator(
      SourceSplitEnumerator.Context<Position> context, Boolean hasStarted) {
    return new Enumerator(context, hasStarted);
  }

  private static final class Reader implements SourceReader<SeaTunnelRow, Position> {
    private final SourceReader.Context context;
    private volatile Position position;

    Reader(SourceReader.Context context) {
      this.context = context;
    }

    @Override
    public void pollNext(Collector<SeaTunnelRow> output) throws InterruptedException {
      Thread.sleep(10);
      synchronized (output.getCheckpointLock()) {
        if (new File("stop").exists()) {
          context.signalNoMoreElement();
        } else if (position != null) {
          output.collect(new SeaTunnelRow(new Object[] {position.next()}));
          position = new Position(position.next() + 1);
        }
      }
    }

    @Override
    public List<Position> snapshotState(long checkpoint) {
      return position == null ? List.of() : List.of(position);
    }

    @Override
    public void addSplits(List<Position> splits) {
      splits.forEach(split -> position = split);
    }

    @Override
    public void open() {}

    @Override
    public void close() {}

    @Override
    public void handleNoMoreSplits() {}

    @Override
    public void notifyCheckpointComplete(long checkpoint) {}
  }

  private static final class Enumerator implements SourceSplitEnumerator<Position, Boolean> {
    private final SourceSplitEnumerator.Context<Position> context;
    private Position unassigned;

    Enumerator(SourceSplitEnumerator.Context<Position> context, boolean hasStarted) {
      this.context = context;
      unassigned = hasStarted ? null : new Position(0);
    }

    @Override
    public synchronized void run() {
      if (unassigned != null) {
        context.assignSplit(0, unassigned);
        unassigned = null;
      }
    }

    @Override
    public synchronized void addSplitsBack(List<Position> splits, int reader) {
      splits.forEach(split -> unassigned = split);
    }

    /** A position that waits here would be in no state, so it goes to the reader first. */
    @Override
    public Boolean snapshotState(long checkpoint) {
      run();
      return true;
    }

    @Override
    public int currentUnassignedSplitSize() {
      return 0;
    }

    @Override
    public void open() {}

    @Override
    public void close() {}

    @Override
    public void handleSplitRequest(int reader) {}

    @Override
    public void registerReader(int reader) {}

    @Override
    public void notifyCheckpointComplete(long checkpoint) {}
  }

  public static final class Factory implements TableSourceFactory {
    @Override
    public String factoryIdentifier() {
      return "Counter";
    }

    @Override
    public OptionRule optionRule() {
      return OptionRule.builder().build();
    }

    @Override
    public Class<Counter> getSourceClass() {
      return Counter.class;
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T, S extends SourceSplit, E extends Serializable> TableSource<T, S, E> createSource(
        TableSourceFactoryContext context) {
      return () -> (SeaTunnelSource<T, S, E>) new Counter();
    }
  }
}
