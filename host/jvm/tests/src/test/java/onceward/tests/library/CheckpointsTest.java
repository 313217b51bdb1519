package onceward.tests.library;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Random;
import onceward.Checkpoint;
import onceward.CheckpointStore;
import onceward.Client;
import onceward.Draft;
import onceward.FencedException;
import onceward.Handle;
import onceward.Job;
import onceward.JobOptions;
import onceward.OncewardException;
import onceward.OncewardStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CheckpointsTest {
  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void aJobGoesOnFromAllThatItSaved(String place) throws IOException {
    byte[] large = new byte[600_000];
    new Random(16).nextBytes(large);
    Client client = Places.stores().client(Places.fresh(place));
    CheckpointStore store = client.checkpoints("state");
    assertThat(store.ids()).isEmpty();

    Job old = store.takeOver(new JobOptions().retain(2));
    assertThat(old.restored()).isEmpty();
    OncewardStream stream = old.open("out");
    stream.write(1);
    Draft first = old.begin();
    first.write(7);
    first.addBlob("table", new ByteArrayInputStream(large));
    String firstId = first.save();
    Draft second = old.begin();
    second.write(large);
    assertThat(second.shareBlob("table")).isTrue();
    second.addStream(stream.persist());
    assertThat(store.ids()).containsExactly(firstId);
    String secondId = second.save();

    Job job = store.takeOver();
    assertThatThrownBy(() -> old.begin().save()).isInstanceOf(FencedException.class);
    Checkpoint restored = job.restored().orElseThrow();
    assertThat(restored.id()).isEqualTo(secondId);
    assertThat(restored.state()).hasBinaryContent(large);
    assertThat(restored.blobNames()).containsExactly("table");
    assertThat(restored.blob("table")).hasBinaryContent(large);
    assertThat(store.load(firstId).state()).hasBinaryContent(new byte[] {7});

    OncewardStream resumed = job.recover(restored.streams().get(0));
    resumed.write(2);
    Handle sealed = resumed.seal();
    Draft last = job.begin();
    last.addFile(sealed);
    last.save();
    assertThat(client.status("out").fields()).containsEntry("published_bytes", 2L);
    assertThat(store.latest().orElseThrow().files()).containsExactly(sealed);
    assertThat(client.verify("").findings()).isEmpty();
    assertThat(job.finishAndDelete()).isEmpty();
    assertThat(store.latest()).isEmpty();
  }

  @Test
  void aSourcesOwnExceptionReachesTheCallerAndNothingIsSaved() throws IOException {
    IOException broken = new IOException("the source broke");
    InputStream source =
        new InputStream() {
          @Override
          public int read() throws IOException {
            throw broken;
          }

          @Override
          public int read(byte[] bytes, int offset, int length) throws IOException {
            throw broken;
          }
        };
    CheckpointStore store = Places.stores().client(Places.fresh("disk")).checkpoints("state");
    try (Job job = store.takeOver();
        Draft draft = job.begin()) {
      assertThatThrownBy(() -> draft.addBlob("blob", source)).isSameAs(broken);
      assertThatThrownBy(draft::save).isInstanceOf(OncewardException.class);
    }
    assertThat(store.latest()).isEmpty();
  }
}
