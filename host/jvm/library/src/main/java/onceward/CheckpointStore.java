package onceward;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import onceward.internal.Native;

/**
 * A directory of checkpoints. Anyone may read it. To write, {@link #takeOver} first. It works for
 * as long as its client is open.
 */
public final class CheckpointStore {
  private final Client client;
  private final String directory;

  CheckpointStore(Client client, String directory) {
    this.client = client;
    this.directory = directory;
  }

  /** Becomes the store's one writer, with the settings that the store has. */
  public Job takeOver() throws IOException {
    return takeOver(new JobOptions());
  }

  /**
   * Becomes the store's one writer: it fences the earlier ones, and publishes their pending files.
   *
   * @throws DamagedException if the latest checkpoint is damaged
   * @throws IndeterminateException if a pending file has left no trace
   */
  public Job takeOver(JobOptions options) throws IOException {
    List<Object> taken =
        Native.takeOver(client.id, directory, options.retain, options.assumesPublished);
    return new Job((Long) taken.get(0), Checkpoint.of(client, (Map<?, ?>) taken.get(1)));
  }

  /** Returns the latest checkpoint, if there is one. */
  public Optional<Checkpoint> latest() throws IOException {
    return Checkpoint.of(client, Native.load(client.id, directory, null));
  }

  /**
   * Returns the checkpoint with an id such as {@code 3-17}.
   *
   * @throws InvalidException if it is not retained
   */
  public Checkpoint load(String id) throws IOException {
    return Checkpoint.of(client, Native.load(client.id, directory, requireNonNull(id))).get();
  }

  /** Returns the ids of the retained checkpoints, oldest first. */
  public List<String> ids() throws IOException {
    List<String> ids = new ArrayList<>();
    Map<String, Object> summary = Native.list(client.id, directory);
    if (summary != null) {
      for (Object checkpoint : (List<?>) summary.get("checkpoints")) {
        ids.add((String) ((Map<?, ?>) checkpoint).get("id"));
      }
    }
    return ids;
  }

  /** Takes the store over, and deletes one checkpoint. Returns what could not be deleted. */
  public List<Finding> delete(String id) throws IOException {
    return Finding.all(Native.delete(client.id, directory, requireNonNull(id)));
  }

  /** Takes the store over, and deletes all checkpoints. Returns what could not be deleted. */
  public List<Finding> deleteAll() throws IOException {
    return Finding.all(Native.delete(client.id, directory, null));
  }

  /** Copies the latest checkpoint, with its streams, into an empty store. Returns its id. */
  public String savepoint(CheckpointStore to) throws IOException {
    return Native.savepoint(client.id, directory, to.client.id, to.directory);
  }

  /** Starts this empty store from a copy of another's latest checkpoint. Returns the copy's id. */
  public String restore(CheckpointStore snapshot) throws IOException {
    return Native.restore(client.id, directory, snapshot.client.id, snapshot.directory, false);
  }

  /** Does the same, and then deletes the snapshot if that is a savepoint. */
  public String claim(CheckpointStore snapshot) throws IOException {
    return Native.restore(client.id, directory, snapshot.client.id, snapshot.directory, true);
  }
}
