package onceward.tests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The writer as Flink calls it. The first four stand in for the tests of Flink's that are excluded.
 */
class WriterTest {
  @BeforeAll
  static void usePlugin() {
    Site.use("onceward");
  }

  private static RecoverableWriter writer(Path file) throws IOException {
    return file.getFileSystem().createRecoverableWriter();
  }

  private static ResumeRecoverable stored(Path file, ResumeRecoverable saved) throws IOException {
    SimpleVersionedSerializer<ResumeRecoverable> serializer =
        writer(file).getResumeRecoverableSerializer();
    ResumeRecoverable read =
        serializer.deserialize(serializer.getVersion(), serializer.serialize(saved));
    assertThat(read).isEqualTo(saved).hasSameHashCodeAs(saved);
    return read;
  }

  /** Persists after each of these, then writes more and fails. */
  private static List<ResumeRecoverable> persistEach(Path file, String... texts)
      throws IOException {
    List<ResumeRecoverable> saved = new ArrayList<>();
    try (RecoverableFsDataOutputStream stream = writer(file).open(file)) {
      for (String text : texts) {
        stream.write(text.getBytes(UTF_8));
        saved.add(stored(file, stream.persist()));
      }
      stream.write(new byte[100_000]);
    }
    return saved;
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void anEmptyFileAppearsOnlyAtItsCommit(String store) throws IOException {
    Path file = new Path(Site.fresh(store), "part-0");
    RecoverableFsDataOutputStream.Committer committer = writer(file).open(file).closeForCommit();
    assertThat(Site.files(file.getParent(), true)).isEmpty();
    committer.commit();
    assertThat(Site.files(file.getParent())).hasSize(1);
    assertThat(Site.read(file)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void eachPersistResumesWithExactlyItsBytes(String store) throws IOException {
    List<String> expected = List.of("", "one ", "one ", "one two ");
    for (int index = 0; index < expected.size(); index++) {
      Path file = new Path(Site.fresh(store), "part-0");
      ResumeRecoverable saved = persistEach(file, "", "one ", "", "two ").get(index);
      RecoverableFsDataOutputStream stream = writer(file).recover(saved);
      assertThat(stream.getPos()).isEqualTo(expected.get(index).length());
      stream.write("end".getBytes(UTF_8));
      stream.closeForCommit().commit();
      assertThat(Site.read(file)).asString(UTF_8).isEqualTo(expected.get(index) + "end");
      assertThat(Site.files(file.getParent())).hasSize(1);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void aNewerPersistOutlivesTheRecoveryOfAnOlderOne(String store) throws IOException {
    Path file = new Path(Site.fresh(store), "part-0");
    List<ResumeRecoverable> saved = persistEach(file, "one ", "two ");
    try (RecoverableFsDataOutputStream older = writer(file).recover(saved.get(0))) {
      older.write("other".getBytes(UTF_8));
      older.persist();
    }
    writer(file).recover(saved.get(1)).closeForCommit().commit();
    assertThat(Site.read(file)).asString(UTF_8).isEqualTo("one two ");
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void cleanupDeletesNothingAndTheCommitAll(String store) throws IOException {
    Path file = new Path(Site.fresh(store), "part-0");
    ResumeRecoverable saved = persistEach(file, "one").get(0);
    assertThat(writer(file).cleanupRecoverableState(saved)).isFalse();
    writer(file).recover(saved).closeForCommit().commit();
    assertThat(writer(file).cleanupRecoverableState(saved)).isFalse();
    assertThat(Site.read(file)).asString(UTF_8).isEqualTo("one");
    assertThat(Site.files(file.getParent())).hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void anyNameStaysAsItIs(String store) throws IOException {
    Path file = new Path(Site.fresh(store), "city=São Paulo %2F?#+😀/.part 0");
    RecoverableFsDataOutputStream stream = writer(file).open(file);
    stream.write(7);
    CommitRecoverable pending = stream.closeForCommit().getRecoverable();
    stream.close();
    writer(file).recoverForCommit(pending).commitAfterRecovery();
    assertThat(Site.read(file)).containsExactly(7);
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void metadataLeavesNothingToBlockItsDirectorysDelete(String store) throws IOException {
    Path job = Site.fresh(store);
    Path file = new Path(job, "chk-1/_metadata");
    FileSystem fileSystem = file.getFileSystem();
    try (RecoverableFsDataOutputStream aborted = writer(file).open(file)) {
      aborted.write(new byte[6 << 20]);
    }
    assertThat(Site.files(job)).isEmpty();

    RecoverableFsDataOutputStream stream = writer(file).open(file);
    stream.write(1);
    stream.closeForCommit().commit();
    assertThat(Site.files(job)).singleElement().matches(only -> only.getLen() == 1);
    assertThat(fileSystem.listStatus(file.getParent())).hasSize(1);

    fileSystem.delete(file, false);
    fileSystem.delete(file.getParent(), false);
    assertThat(fileSystem.exists(file.getParent())).isFalse();
  }

  @Test
  void anEmptyStagingDirectoryThatAKillLeftBlocksNoDelete() throws IOException {
    Path checkpoint = Site.fresh("disk");
    FileSystem fileSystem = checkpoint.getFileSystem();
    Site.write(new Path(checkpoint, ".onceward/bytes"), new byte[1]);
    assertThatThrownBy(() -> fileSystem.delete(checkpoint, false))
        .hasMessageContaining("not empty");

    Site.delete(new Path(checkpoint, ".onceward/bytes"));
    assertThat(fileSystem.delete(checkpoint, false)).isTrue();
  }

  @Test
  void filesThatAFailedRestoreHasDroppedAreClosed() throws Exception {
    Path file = new Path(Site.fresh("disk"), "part-0");
    ResumeRecoverable saved = persistEach(file, "bytes").get(0);
    RecoverableFsDataOutputStream kept = writer(file).recover(saved);
    for (int restart = 0; restart < 20; restart++) {
      writer(file).recover(saved);
    }

    for (int round = 0; openIn(file.getParent()) > 1; round++) {
      assertThat(round).isLessThan(200);
      System.gc();
      Thread.sleep(10);
      writer(file).recover(saved).close();
    }
    kept.closeForCommit().commit();
    assertThat(Site.read(file)).asString(UTF_8).isEqualTo("bytes");
  }

  private static int openIn(Path directory) throws IOException {
    int count = 0;
    for (File descriptor : new File("/proc/self/fd").listFiles()) {
      count += descriptor.getCanonicalPath().startsWith(directory.getPath()) ? 1 : 0;
    }
    return count;
  }

  @Test
  void aCancelledTaskStillDeletesWhatNoCheckpointNames() throws IOException {
    Path file = new Path(Site.fresh("disk"), "part-0");
    RecoverableFsDataOutputStream stream = writer(file).open(file);
    stream.write(new byte[100_000]);
    Thread.currentThread().interrupt();
    try {
      assertThatThrownBy(() -> stream.write(new byte[100_000])).hasMessageContaining("interrupted");
      stream.close();
    } finally {
      Thread.interrupted();
    }
    assertThat(Site.files(file.getParent())).isEmpty();
  }
}
