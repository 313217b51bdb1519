package onceward.tests.library;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import onceward.Client;
import onceward.ConflictException;
import onceward.DamagedException;
import onceward.GcOptions;
import onceward.Handle;
import onceward.IndeterminateException;
import onceward.InvalidException;
import onceward.OncewardStream;
import onceward.RefusedException;
import onceward.Stores;
import onceward.UnavailableException;
import onceward.WriteMode;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StreamsTest {
  @TempDir Path root;
  private Client client;

  @BeforeEach
  void connect() throws IOException {
    try (Stores stores = new Stores()) {
      client = stores.client(root.toString());
    }
  }

  private Handle sealed(String target, String text) throws IOException {
    try (OncewardStream stream = client.open(target)) {
      stream.write(text.getBytes(UTF_8));
      return stream.seal();
    }
  }

  private Path segment() throws IOException {
    try (Stream<Path> staged = Files.list(root.resolve(".onceward"))) {
      return staged.findFirst().orElseThrow();
    }
  }

  @Test
  void gcDeletesNothingIfTheSnapshotsAreNotThere() throws IOException {
    Handle handle = sealed("file", "bytes");
    GcOptions options = new GcOptions().olderThan(Duration.ZERO).snapshots("mistyped");
    assertThatThrownBy(() -> client.gc("", options)).hasMessageContaining("nothing was deleted");
    assertThat(client.commit(handle)).isTrue();
  }

  @Test
  void writesOfAnySizeArriveInOrderThroughRecoveries() throws IOException {
    Random random = new Random(16);
    ByteArrayOutputStream expected = new ByteArrayOutputStream();
    OncewardStream stream = client.open("día 😀");
    for (int step = 1; step <= 300; step++) {
      byte[] bytes = new byte[random.nextInt(1 << random.nextInt(20)) + 2];
      random.nextBytes(bytes);
      stream.write(bytes, 1, bytes.length - 2);
      expected.write(bytes, 1, bytes.length - 2);
      stream.write(step);
      expected.write(step);
      if (step % 100 == 0) {
        Handle saved = Handle.fromBytes(stream.persist().toBytes());
        stream.write(bytes);
        stream.close();
        stream = client.recover(saved);
      }
      assertThat(stream.position()).isEqualTo(expected.size());
    }
    assertThat(stream.commit()).isTrue();
    assertThat(stream.commit()).isFalse();
    assertThat(root.resolve("día 😀")).hasBinaryContent(expected.toByteArray());
  }

  @Test
  void closingPublishesNothingAndEndsTheStream() throws IOException {
    OncewardStream stream = client.open("file");
    stream.write(1);
    Handle saved = stream.persist();
    stream.close();
    stream.close();
    assertThat(root.resolve("file")).doesNotExist();
    assertThatThrownBy(() -> stream.write(2)).isInstanceOf(InvalidException.class);
    assertThatThrownBy(stream::commit).isInstanceOf(InvalidException.class);

    client.recover(saved).discard();
    assertThat(root).isEmptyDirectory();
  }

  @Test
  void damageNamesTheObjectAndBothValues() throws IOException {
    Handle saved = sealed("file", "some bytes");
    Files.writeString(segment(), "some");
    String object = segment().toString();
    assertThatThrownBy(() -> client.commit(saved))
        .isInstanceOfSatisfying(
            DamagedException.class,
            failure -> {
              assertThat(failure.code()).isEqualTo("wrong-length");
              assertThat(failure.object()).isEqualTo(object);
              assertThat(failure.expected()).hasValue(10);
              assertThat(failure.found()).hasValue(4);
              assertThat(failure).hasMessageEndingWith("Next: " + failure.remedy());
            });
    assertThat(client.verify("", saved).findings())
        .singleElement()
        .matches(finding -> finding.code().equals("wrong-length"));

    Files.delete(segment());
    assertThatThrownBy(() -> client.commit(saved)).isInstanceOf(IndeterminateException.class);
  }

  @Test
  void anotherFileIsAConflictUnlessItIsToBeOverwritten() throws IOException {
    Files.writeString(root.resolve("file"), "theirs");
    Handle saved = sealed("file", "ours");
    assertThatThrownBy(() -> client.commit(saved)).isInstanceOf(ConflictException.class);

    client.open("file", WriteMode.OVERWRITE).commit();
    assertThat(root.resolve("file")).isEmptyFile();
  }

  @Test
  void badInputIsRefusedAndNothingCrashes() throws IOException {
    byte[] saved = sealed("file", "bytes").toBytes();
    for (int length = 0; length < saved.length; length++) {
      byte[] cut = Arrays.copyOf(saved, length);
      assertThatThrownBy(() -> Handle.fromBytes(cut)).isInstanceOf(InvalidException.class);
    }
    for (String name : new String[] {"", "../up", "nul\0", "half\ud83d"}) {
      assertThatThrownBy(() -> client.open(name)).isInstanceOf(InvalidException.class);
    }
    assertThatThrownBy(() -> client.open(null)).isInstanceOf(NullPointerException.class);
    assertThatThrownBy(() -> new Stores(Map.of("secrett", "hidden")))
        .hasMessageContaining("secrett")
        .hasMessageNotContaining("hidden");

    Files.writeString(root.resolve("plain"), "");
    assertThatThrownBy(() -> client.open("plain/file")).isInstanceOf(RefusedException.class);
  }

  @Test
  void aServerThatIsNotThereIsUnavailable() throws IOException {
    Map<String, String> settings =
        Map.of(
            "endpoint_url",
            "http://127.0.0.1:" + System.getProperty("site.unused-port"),
            "key",
            "a",
            "secret",
            "b",
            "retry_for",
            "0");
    try (Stores stores = new Stores(settings)) {
      assertThatThrownBy(() -> stores.open("s3://bucket/file"))
          .isInstanceOf(UnavailableException.class);
    }
  }
}
