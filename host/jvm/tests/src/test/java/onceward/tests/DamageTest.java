package onceward.tests;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.Path;
import org.junit.jupiter.api.Test;

/** What a restore does after each kind of damage: on stock Flink, and with the plugin. */
class DamageTest {
  private static final String OPEN_FILE =
      new String(new byte[] {-0x4d, -0x5c, 0x07, 0x3d}, ISO_8859_1);
  private static final String PENDING_FILE =
      new String(new byte[] {0x2c, -0x7b, 0x3c, -0x77}, ISO_8859_1);

  private static final Map<String, Scene> SCENES = new HashMap<>();

  /** A job that was stopped with open and pending files. Each test gets all its bytes back. */
  private static final class Scene {
    final Path root = Site.fresh("disk");
    final Path output = new Path(root, "out");
    final Path savepoint;
    final Map<Path, byte[]> saved = new HashMap<>();

    Scene() throws Exception {
      savepoint = Jobs.savepointAfter(0, output, null);
      for (FileStatus file : Site.files(root)) {
        saved.put(file.getPath(), Site.read(file.getPath()));
      }
    }

    Path staged(boolean isPending) throws IOException {
      List<FileStatus> staged = Site.files(output, false);
      staged.removeIf(file -> file.getLen() >= Jobs.ROLL_SIZE != isPending);
      return staged.get(0).getPath();
    }

    Path metadata() {
      return new Path(savepoint, "_metadata");
    }

    /** After its magic, each file in the state has a flag and its target. */
    Path pendingTarget() throws IOException {
      byte[] state = Site.read(metadata());
      int at = new String(state, ISO_8859_1).indexOf(PENDING_FILE) + 5;
      return new Path(new String(state, at + 2, ByteBuffer.wrap(state).getShort(at), UTF_8));
    }

    String restore() throws Exception {
      return Jobs.finish(output, savepoint);
    }

    void assertEachRecordOnce() throws IOException {
      assertThat(Site.lines(output).stream().sorted().toList()).isEqualTo(Jobs.allRecords());
    }

    void assertNothingCorrupt() throws IOException {
      List<String> lines = Site.lines(output);
      assertThat(lines).doesNotHaveDuplicates();
      assertThat(new HashSet<>(Jobs.allRecords()).containsAll(lines)).isTrue();
    }

    List<String> missing() throws IOException {
      List<String> missing = new ArrayList<>(Jobs.allRecords());
      missing.removeAll(new HashSet<>(Site.lines(output)));
      return missing;
    }
  }

  private static Scene on(String plugins) throws Exception {
    Site.use(plugins);
    if (!SCENES.containsKey(plugins)) {
      SCENES.put(plugins, new Scene());
    }
    Scene scene = SCENES.get(plugins);
    Site.delete(scene.root);
    for (Map.Entry<Path, byte[]> file : scene.saved.entrySet()) {
      Site.write(file.getKey(), file.getValue());
    }
    return scene;
  }

  private static void edit(Path file, UnaryOperator<byte[]> change) throws IOException {
    Site.write(file, change.apply(Site.read(file)));
  }

  private static byte[] cut(byte[] bytes) {
    return Arrays.copyOf(bytes, 100);
  }

  private static byte[] flipped(byte[] bytes) {
    bytes[2] ^= 1;
    return bytes;
  }

  @Test
  void none() throws Exception {
    for (String plugins : List.of("stock", "onceward")) {
      Scene scene = on(plugins);
      assertThat(scene.restore()).isEmpty();
      scene.assertEachRecordOnce();
    }
    assertThat(Site.files(SCENES.get("onceward").output, false)).isEmpty();
  }

  @Test
  void anOpenFileIsCut() throws Exception {
    Scene stock = on("stock");
    edit(stock.staged(false), DamageTest::cut);
    assertThat(stock.restore()).contains("Missing data in tmp file");

    Scene ours = on("onceward");
    Path staged = ours.staged(false);
    String lengths = "expected " + Site.read(staged).length + ", found 100";
    edit(staged, DamageTest::cut);
    assertThat(ours.restore())
        .contains("/out/part-", staged.getName(), lengths, "Next: put a sound");
    ours.assertNothingCorrupt();
  }

  @Test
  void aBitOfAnOpenFileIsFlipped() throws Exception {
    aBitIsFlipped(false);
  }

  @Test
  void aBitOfAPendingFileIsFlipped() throws Exception {
    aBitIsFlipped(true);
  }

  private static void aBitIsFlipped(boolean isPending) throws Exception {
    Scene stock = on("stock");
    edit(stock.staged(isPending), DamageTest::flipped);
    assertThat(stock.restore()).isEmpty();
    assertThat(Site.lines(stock.output)).anyMatch(line -> line.startsWith("rebord"));

    Scene ours = on("onceward");
    Path staged = ours.staged(isPending);
    edit(staged, DamageTest::flipped);
    assertThat(ours.restore()).contains("/out/part-", staged.getName(), "wrong CRC-32 (expected ");
    ours.assertNothingCorrupt();

    Site.write(staged, ours.saved.get(staged));
    assertThat(ours.restore()).as("once the bytes are back").isEmpty();
    ours.assertEachRecordOnce();
  }

  @Test
  void aPendingFileIsDeleted() throws Exception {
    Scene stock = on("stock");
    Site.delete(stock.staged(true));
    assertThat(stock.restore()).isEmpty();
    assertThat(stock.missing()).hasSize(103);

    Scene ours = on("onceward");
    Site.delete(ours.staged(true));
    assertThat(ours.restore())
        .contains("/out/part-", "expected 2060 bytes", "found none", "onceward.assume-published");

    Site.use("onceward", "onceward.assume-published", "true");
    assertThat(ours.restore()).isEmpty();
    assertThat(ours.missing()).hasSize(103);
    ours.assertNothingCorrupt();
  }

  @Test
  void anOpenFileIsDeleted() throws Exception {
    Scene stock = on("stock");
    Site.delete(stock.staged(false));
    assertThat(stock.restore()).contains("File Not Found");

    Scene ours = on("onceward");
    Site.delete(ours.staged(false));
    assertThat(ours.restore()).contains("/out/part-", "stored bytes are missing", "found none");
    ours.assertNothingCorrupt();
  }

  @Test
  void aPendingFileIsCut() throws Exception {
    Scene stock = on("stock");
    edit(stock.staged(true), DamageTest::cut);
    assertThat(stock.restore()).contains("Missing data in tmp file");

    Scene ours = on("onceward");
    edit(ours.staged(true), DamageTest::cut);
    assertThat(ours.restore()).contains("/out/part-", "expected 2060, found 100");
    ours.assertNothingCorrupt();
  }

  @Test
  void aForeignFileIsAtAPendingTarget() throws Exception {
    byte[] foreign = "someone else's\n".getBytes(UTF_8);
    Scene stock = on("stock");
    Site.write(stock.pendingTarget(), foreign);
    assertThat(stock.restore()).isEmpty();
    assertThat(Site.read(stock.pendingTarget())).isNotEqualTo(foreign);

    Scene ours = on("onceward");
    Site.write(ours.pendingTarget(), foreign);
    assertThat(ours.restore())
        .contains(ours.pendingTarget().getName(), "holds other bytes", "onceward.replace-existing");
    assertThat(Site.read(ours.pendingTarget())).isEqualTo(foreign);

    Site.use("onceward", "onceward.replace-existing", "true");
    assertThat(ours.restore()).isEmpty();
    ours.assertEachRecordOnce();
  }

  @Test
  void aBitOfAnOffsetInTheMetadataIsFlipped() throws Exception {
    Scene stock = on("stock");
    edit(stock.metadata(), state -> withLowerOffset(state, stock));
    assertThat(stock.restore()).isEmpty();
    assertThat(stock.missing()).isNotEmpty();

    Scene ours = on("onceward");
    edit(ours.metadata(), state -> withLowerOffset(state, ours));
    assertThat(ours.restore()).contains("handle in the checkpoint cannot be read", "checksum");
    ours.assertNothingCorrupt();
  }

  /** Both writers store an open file's length as 8 bytes, the lowest first. */
  private static byte[] withLowerOffset(byte[] state, Scene scene) {
    long length =
        scene.saved.values().stream()
            .mapToLong(bytes -> bytes.length)
            .filter(size -> size > 0 && size < Jobs.ROLL_SIZE)
            .min()
            .orElseThrow();
    byte[] stored = ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN).putLong(length).array();
    String text = new String(state, ISO_8859_1);
    int at = text.indexOf(new String(stored, ISO_8859_1), text.indexOf(OPEN_FILE));
    ByteBuffer.wrap(state)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(at, length - Long.highestOneBit(length));
    return state;
  }

  @Test
  void anOlderSnapshotIsRestoredAfterTheJobHasFinished() throws Exception {
    Scene stock = on("stock");
    assertThat(stock.restore()).isEmpty();
    assertThat(stock.restore()).contains("File Not Found");

    Scene ours = on("onceward");
    assertThat(ours.restore()).isEmpty();
    assertThat(ours.restore())
        .contains("published after this checkpoint", "onceward.continue-in-sibling");
    ours.assertEachRecordOnce();

    // A consumer takes everything. Only the records after the savepoint come again.
    Site.delete(ours.output);
    Site.use("onceward", "onceward.continue-in-sibling", "true");
    assertThat(ours.restore()).isEmpty();
    ours.assertNothingCorrupt();
    assertThat(ours.missing()).hasSize(500).contains(Jobs.record(0), Jobs.record(2249));
  }
}
