package onceward;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import onceward.internal.Gatherer;
import onceward.internal.Native;

/** A checkpoint being made. What is written to it is its state. It counts only once it is saved. */
public final class Draft extends OutputStream {
  private final Gatherer gatherer;

  Draft(long id) {
    gatherer = new Gatherer(id, 0, Native::writeState);
  }

  @Override
  public void write(int value) throws IOException {
    gatherer.write(value);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    gatherer.write(bytes, offset, length);
  }

  /**
   * Adds all that is left of {@code source} as a blob. After a failure the draft cannot be saved.
   */
  public void addBlob(String name, InputStream source) throws IOException {
    Native.Source reader = new Native.Source(source);
    try {
      gatherer.run(id -> Native.addBlob(id, name, reader));
    } catch (OncewardException failure) {
      reader.rethrow();
      throw failure;
    }
  }

  /** Takes over an earlier checkpoint's blob without a copy. Returns false if there is none. */
  public boolean shareBlob(String name) throws IOException {
    return gatherer.call(id -> Native.shareBlob(id, name));
  }

  /** Adds the handle of a stream that goes on after this checkpoint. */
  public void addStream(Handle handle) throws IOException {
    gatherer.run(id -> Native.addStream(id, handle.toBytes()));
  }

  /** Adds the handle of a sealed stream, which is published once this checkpoint is saved. */
  public void addFile(Handle handle) throws IOException {
    gatherer.run(id -> Native.addFile(id, handle.toBytes()));
  }

  /**
   * Saves the checkpoint, whole or not at all, and then publishes its files. Returns its id.
   *
   * @throws FencedException if another writer has taken over
   */
  public String save() throws IOException {
    gatherer.finish();
    return gatherer.call(Native::save);
  }

  /** Gives the draft up, unless it has been saved. */
  @Override
  public void close() {
    gatherer.close();
  }
}
