package onceward;

import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import onceward.internal.Native;
import onceward.internal.NativeLibrary;

/**
 * A durable prefix of a stream. It is small, holds no secret, and stays valid until the stream is
 * published or discarded. Every language reads the same bytes.
 */
public final class Handle {
  private final byte[] bytes;
  private final Map<String, Object> summary;

  private Handle(byte[] bytes) throws IOException {
    this.bytes = bytes;
    summary = Native.describe(bytes);
  }

  /**
   * Reads what {@link #toBytes} gave. The bytes need not be trusted.
   *
   * @throws InvalidException if they are cut, changed, or no handle
   */
  public static Handle fromBytes(byte[] bytes) throws IOException {
    NativeLibrary.load();
    return new Handle(bytes.clone());
  }

  /** Returns the bytes to keep with your source position. */
  public byte[] toBytes() {
    return bytes.clone();
  }

  /** Returns the name that the stream will be published under, from its client's root. */
  public String target() {
    return (String) summary.get("target");
  }

  /** Returns how many bytes are durable. */
  public long length() {
    return (Long) summary.get("length");
  }

  /** Returns whether the stream was sealed, so that it can only be committed. */
  public boolean isSealed() {
    return (Boolean) summary.get("sealed");
  }

  /** Returns the id that all handles of one stream share. */
  public String lineage() {
    return (String) summary.get("lineage");
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Handle && Arrays.equals(bytes, ((Handle) other).bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }

  @Override
  public String toString() {
    return "Handle" + summary;
  }
}
