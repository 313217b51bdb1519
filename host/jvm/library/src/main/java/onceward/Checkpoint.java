package onceward;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;
import onceward.internal.Native;

/** A saved checkpoint. Its state and blobs can be read for as long as it is retained. */
public final class Checkpoint {
  private final Client client;
  private final Map<?, ?> fields;

  private Checkpoint(Client client, Map<?, ?> fields) {
    this.client = client;
    this.fields = fields;
  }

  static Optional<Checkpoint> of(Client client, Map<?, ?> fields) {
    return fields == null ? Optional.empty() : Optional.of(new Checkpoint(client, fields));
  }

  /** Returns its id, such as {@code 3-17}. */
  public String id() {
    return (String) fields.get("id");
  }

  /**
   * Opens its state. A read throws a {@link DamagedException} at the end if the bytes are wrong.
   */
  public InputStream state() throws IOException {
    Map<?, ?> state = (Map<?, ?>) fields.get("state");
    if (state.containsKey("inline")) {
      return new ByteArrayInputStream(fromHex((String) state.get("inline")));
    }
    return open((Map<?, ?>) state.get("blob"));
  }

  /** Returns the names of its blobs. */
  public SortedSet<String> blobNames() {
    SortedSet<String> names = new TreeSet<>();
    for (Object name : blobs().keySet()) {
      names.add((String) name);
    }
    return names;
  }

  /** Opens one of its blobs, which is checked as the state is. */
  public InputStream blob(String name) throws IOException {
    Map<?, ?> blob = (Map<?, ?>) blobs().get(name);
    if (blob == null) {
      throw new NoSuchElementException("checkpoint " + id() + " has no blob " + name);
    }
    return open(blob);
  }

  /** Returns the streams that go on after it, in the order that they were added. */
  public List<Handle> streams() throws IOException {
    return handles("streams");
  }

  /** Returns the files that it publishes. */
  public List<Handle> files() throws IOException {
    return handles("files");
  }

  private Map<?, ?> blobs() {
    return (Map<?, ?>) fields.get("blobs");
  }

  private InputStream open(Map<?, ?> blob) throws IOException {
    String object = (String) blob.get("object");
    return new BlobStream(
        Native.openBlob(client.id, object, (Long) blob.get("size"), (Long) blob.get("crc32")));
  }

  private List<Handle> handles(String field) throws IOException {
    List<Handle> handles = new ArrayList<>();
    for (Object hex : (List<?>) fields.get(field)) {
      handles.add(Handle.fromBytes(fromHex((String) hex)));
    }
    return handles;
  }

  private static byte[] fromHex(String hex) {
    byte[] bytes = new byte[hex.length() / 2];
    for (int at = 0; at < bytes.length; at++) {
      bytes[at] = (byte) Integer.parseInt(hex.substring(2 * at, 2 * at + 2), 16);
    }
    return bytes;
  }
}
