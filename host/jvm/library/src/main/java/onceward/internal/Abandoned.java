package onceward.internal;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Closes the streams that nobody has closed, once they are garbage. Flink drops those that it has
 * recovered when a later one fails, at each restart, so they would use up the process's files.
 */
final class Abandoned extends PhantomReference<Object> {
  private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();

  /** A reference is queued only while something refers to it. */
  private static final Set<Abandoned> WATCHED = ConcurrentHashMap.newKeySet();

  private final long id;

  private Abandoned(Object owner, long id) {
    super(owner, COLLECTED);
    this.id = id;
  }

  /**
   * Each new stream closes the old ones, so this needs no thread, which would pin a class loader.
   */
  static void watch(Object owner, long id) {
    WATCHED.add(new Abandoned(owner, id));
    for (Reference<?> old = COLLECTED.poll(); old != null; old = COLLECTED.poll()) {
      WATCHED.remove(old);
      Native.close(((Abandoned) old).id);
    }
  }
}
