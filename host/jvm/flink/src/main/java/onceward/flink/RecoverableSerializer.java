package onceward.flink;

import java.io.IOException;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.util.function.SupplierWithException;

/** Stores Flink's recoverables as Flink does, so that a state with none of ours is a stock one. */
final class RecoverableSerializer<T extends CommitRecoverable>
    implements SimpleVersionedSerializer<T> {
  /** That of each serializer of Flink's. Ours have a version of their own inside. */
  private static final int VERSION = 1;

  private final Class<T> type;
  private final SupplierWithException<SimpleVersionedSerializer<T>, IOException> flinks;

  RecoverableSerializer(
      Class<T> type, SupplierWithException<SimpleVersionedSerializer<T>, IOException> flinks) {
    this.type = type;
    this.flinks = flinks;
  }

  @Override
  public int getVersion() {
    return VERSION;
  }

  @Override
  public byte[] serialize(T saved) throws IOException {
    if (saved instanceof OncewardRecoverable) {
      return ((OncewardRecoverable) saved).bytes.clone();
    }
    SimpleVersionedSerializer<T> serializer = flinks.get();
    if (serializer.getVersion() != VERSION) {
      throw new IOException(
          "this Flink stores its own files' state in version "
              + serializer.getVersion()
              + ", which onceward cannot pass on. Next: upgrade onceward");
    }
    return serializer.serialize(saved);
  }

  @Override
  public T deserialize(int version, byte[] bytes) throws IOException {
    if (OncewardRecoverable.isOne(bytes)) {
      try {
        return type.cast(new OncewardRecoverable(bytes.clone()));
      } catch (IOException unreadable) {
        throw new IOException(
            "a file's handle in the checkpoint cannot be read, so nothing was taken from it. Next:"
                + " restore from another checkpoint, or from a sound copy of this one",
            unreadable);
      }
    }
    return flinks.get().deserialize(version, bytes);
  }
}
