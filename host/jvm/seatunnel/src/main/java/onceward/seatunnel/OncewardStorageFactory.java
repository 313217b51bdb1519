package onceward.seatunnel;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.logging.Logger;
import onceward.internal.Native;
import onceward.internal.NativeLibrary;
import org.apache.seatunnel.engine.checkpoint.storage.api.CheckpointStorage;
import org.apache.seatunnel.engine.checkpoint.storage.api.CheckpointStorageFactory;
import org.apache.seatunnel.engine.checkpoint.storage.exception.CheckpointStorageException;

/** Makes the storage from {@code plugin-config}. */
public final class OncewardStorageFactory implements CheckpointStorageFactory {
  /** Some releases make a storage for each job, and none closes one. So they share their client. */
  private static final Map<Map<String, String>, Long> NAMESPACES = new HashMap<>();

  /** For the service loader. */
  public OncewardStorageFactory() {}

  @Override
  public String factoryIdentifier() {
    return "onceward";
  }

  @Override
  public CheckpointStorage create(Map<String, String> configuration)
      throws CheckpointStorageException {
    try {
      return new OncewardStorage(namespace(new HashMap<>(configuration)));
    } catch (IOException | IllegalArgumentException failure) {
      throw OncewardStorage.translated(failure);
    }
  }

  private static synchronized long namespace(Map<String, String> configuration) throws IOException {
    Long id = NAMESPACES.get(configuration);
    if (id == null) {
      Settings settings = new Settings(configuration);
      NativeLibrary.load(settings.libraryPath, settings.libraryDirectory);
      id = Native.seatunnelNamespace(settings.location, Native.pairs(settings.s3), settings.retain);
      NAMESPACES.put(configuration, id);
      Logger.getLogger("onceward").info("onceward keeps the checkpoints in " + settings.location);
    }
    return id;
  }
}
