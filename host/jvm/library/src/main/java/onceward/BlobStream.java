package onceward;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import onceward.internal.Native;

/** A blob's bytes, which cross from the native library a block at a time. */
final class BlobStream extends InputStream {
  private static final int BLOCK = 256 << 10;

  private final long id;
  private ByteArrayInputStream block = new ByteArrayInputStream(new byte[0]);

  BlobStream(long id) {
    this.id = id;
  }

  @Override
  public int read() throws IOException {
    return filled().read();
  }

  @Override
  public int read(byte[] bytes, int offset, int length) throws IOException {
    return length == 0 ? 0 : filled().read(bytes, offset, length);
  }

  private ByteArrayInputStream filled() throws IOException {
    if (block.available() == 0) {
      block = new ByteArrayInputStream(Native.readBlob(id, BLOCK));
    }
    return block;
  }

  @Override
  public void close() {
    Native.close(id);
  }
}
