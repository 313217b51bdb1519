package onceward.seatunnel;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.logging.Level;
import java.util.logging.Logger;
import onceward.FencedException;
import onceward.internal.Native;
import org.apache.seatunnel.engine.checkpoint.storage.PipelineState;
import org.apache.seatunnel.engine.checkpoint.storage.api.CheckpointStorage;
import org.apache.seatunnel.engine.checkpoint.storage.exception.CheckpointStorageException;

/** One master's view of the checkpoints. It passes each call on, with the leases that it holds. */
final class OncewardStorage implements CheckpointStorage {
  private static final long LATEST = -1;

  private final long namespace;
  private final Runs runs = new Runs();

  OncewardStorage(long namespace) {
    this.namespace = namespace;
  }

  private interface Call<T> {
    T make() throws IOException;
  }

  private static <T> T call(Call<T> call) throws CheckpointStorageException {
    try {
      return call.make();
    } catch (IOException | NumberFormatException failure) {
      throw translated(failure);
    }
  }

  static CheckpointStorageException translated(Exception failure) {
    return new CheckpointStorageException("onceward: " + failure.getMessage(), failure);
  }

  /** Takes the pipeline over at its first use. */
  private long lease(String job, int pipeline) throws IOException {
    Runs.Run run = runs.of(job, pipeline);
    Long lease = run.lease;
    if (lease == null) {
      lease = Native.seatunnelTakeOver(namespace, job, pipeline, run.restoredFrom);
      run.lease = lease;
    }
    return lease;
  }

  @Override
  public String storeCheckPoint(PipelineState state) throws CheckpointStorageException {
    String job = state.getJobId();
    int pipeline = state.getPipelineId();
    long id = state.getCheckpointId();
    return call(
        () -> {
          long lease = lease(job, pipeline);
          Native.seatunnelSave(namespace, job, pipeline, lease, id, state.getStates());
          return job + "/" + pipeline;
        });
  }

  /** It waits all the same. In the background, a failure would reach nobody. */
  @Override
  public void asyncStoreCheckPoint(PipelineState state) throws CheckpointStorageException {
    storeCheckPoint(state);
  }

  /** Returns null only if there is no such checkpoint. */
  private PipelineState load(String job, int pipeline, long id) throws IOException {
    Object[] loaded = Native.seatunnelLoad(namespace, job, pipeline, id);
    if (loaded == null) {
      return null;
    }
    return PipelineState.builder()
        .jobId(job)
        .pipelineId(pipeline)
        .checkpointId((Long) loaded[0])
        .states((byte[]) loaded[1])
        .build();
  }

  /** A running job may delete one between the listing and the read. */
  private List<PipelineState> loadEach(String job, int pipeline, long... ids) throws IOException {
    List<PipelineState> states = new ArrayList<>();
    for (long id : ids) {
      PipelineState state = load(job, pipeline, id);
      if (state != null) {
        states.add(state);
      }
    }
    return states;
  }

  private List<PipelineState> loadAll(String job, int pipeline) throws IOException {
    return loadEach(job, pipeline, Native.seatunnelIds(namespace, job, pipeline));
  }

  @Override
  public List<PipelineState> getAllCheckpoints(String job) throws CheckpointStorageException {
    List<PipelineState> states = new ArrayList<>();
    for (long pipeline : call(() -> Native.seatunnelPipelines(namespace, job))) {
      states.addAll(call(() -> loadAll(job, (int) pipeline)));
    }
    return states;
  }

  @Override
  public List<PipelineState> getLatestCheckpoint(String job) throws CheckpointStorageException {
    List<PipelineState> states = new ArrayList<>();
    for (long pipeline : call(() -> Native.seatunnelPipelines(namespace, job))) {
      states.addAll(call(() -> loadEach(job, (int) pipeline, LATEST)));
    }
    return states;
  }

  /** The engine restores from this one, so the next checkpoint is a new run's, and takes over. */
  @Override
  public PipelineState getLatestCheckpointByJobIdAndPipelineId(String job, String pipeline)
      throws CheckpointStorageException {
    int number = call(() -> Integer.parseInt(pipeline));
    PipelineState latest = call(() -> load(job, number, LATEST));
    Runs.Run run = runs.of(job, number);
    run.restoredFrom = latest == null ? 0 : latest.getCheckpointId();
    run.lease = null;
    return latest;
  }

  @Override
  public List<PipelineState> getCheckpointsByJobIdAndPipelineId(String job, String pipeline)
      throws CheckpointStorageException {
    int number = call(() -> Integer.parseInt(pipeline));
    List<PipelineState> states = call(() -> loadAll(job, number));
    // Later engines restore from one of these.
    if (!states.isEmpty()) {
      runs.of(job, number).restoredFrom = states.get(states.size() - 1).getCheckpointId();
    }
    return states;
  }

  @Override
  public PipelineState getCheckpoint(String job, String pipeline, String id)
      throws CheckpointStorageException {
    PipelineState state =
        call(() -> load(job, Integer.parseInt(pipeline), Long.parseUnsignedLong(id)));
    if (state == null) {
      throw new CheckpointStorageException(
          String.format("onceward: pipeline %s of job %s has no checkpoint %s", pipeline, job, id));
    }
    return state;
  }

  /** The job is over whatever happens here, so a failure is only logged. */
  @Override
  public void deleteCheckpoint(String job) {
    try {
      Native.seatunnelDeleteJob(namespace, job, runs.standings(job));
      runs.forget(job);
    } catch (IOException failure) {
      warnOfLeak(job, failure);
    }
  }

  @Override
  public void deleteCheckpoint(String job, String pipeline, String id)
      throws CheckpointStorageException {
    deleteCheckpoint(job, pipeline, Collections.singletonList(id));
  }

  /**
   * Only a stale master hears of a failure. The engine would restart the pipeline from before the
   * checkpoint that it has just stored.
   */
  @Override
  public void deleteCheckpoint(String job, String pipeline, List<String> ids)
      throws CheckpointStorageException {
    int number = call(() -> Integer.parseInt(pipeline));
    long[] doomed = call(() -> ids.stream().mapToLong(Long::parseLong).toArray());
    try {
      Native.seatunnelDelete(namespace, job, number, lease(job, number), doomed);
    } catch (FencedException stale) {
      throw translated(stale);
    } catch (IOException failure) {
      warnOfLeak(job, failure);
    }
  }

  private static void warnOfLeak(String job, IOException failure) {
    String message = "onceward has left checkpoints of job " + job + " that it was to delete";
    Logger.getLogger("onceward").log(Level.WARNING, message, failure);
  }
}
