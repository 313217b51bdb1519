package onceward.tests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.seatunnel.engine.checkpoint.storage.PipelineState;
import org.apache.seatunnel.engine.checkpoint.storage.api.CheckpointStorage;
import org.apache.seatunnel.engine.checkpoint.storage.api.CheckpointStorageFactory;
import org.apache.seatunnel.engine.checkpoint.storage.exception.CheckpointStorageException;
import org.apache.seatunnel.engine.common.utils.FactoryUtil;
import org.junit.jupiter.api.Test;

/** The storage for SeaTunnel, found as its engine finds it. */
class SeaTunnelStorageTest {
  private final String namespace = System.getProperty("site.disk") + "/" + UUID.randomUUID();

  private static CheckpointStorage storage(Map<String, String> settings) throws Exception {
    ClassLoader loader = SeaTunnelStorageTest.class.getClassLoader();
    return FactoryUtil.discoverFactory(loader, CheckpointStorageFactory.class, "onceward")
        .create(settings);
  }

  private CheckpointStorage master() throws Exception {
    return storage(Map.of("namespace", namespace));
  }

  private static PipelineState state(String job, int pipeline, long id) {
    byte[] states = new byte[(int) (id - 1) * 50_000];
    return PipelineState.builder()
        .jobId(job)
        .pipelineId(pipeline)
        .checkpointId(id)
        .states(states)
        .build();
  }

  @Test
  void eachMethodWorksOnADiskAndOnS3() throws Exception {
    Map<String, String> s3 =
        Map.of(
            "namespace", System.getProperty("site.s3"),
            "onceward.s3.endpoint-url", System.getProperty("site.endpoint"),
            "onceward.s3.key", System.getProperty("site.key"),
            "onceward.s3.secret", System.getProperty("site.secret"));
    for (CheckpointStorage storage : List.of(master(), storage(s3))) {
      assertThat(storage.getLatestCheckpointByJobIdAndPipelineId("a job", "1")).isNull();
      for (long id = 1; id <= 4; id++) {
        storage.storeCheckPoint(state("a job", 1, id));
      }
      storage.asyncStoreCheckPoint(state("a job", 12, 1));
      storage.deleteCheckpoint("a job", "1", List.of("1", "99"));
      storage.deleteCheckpoint("a job", "1", "3");

      assertThat(storage.getCheckpointsByJobIdAndPipelineId("a job", "1"))
          .containsExactly(state("a job", 1, 2), state("a job", 1, 4));
      assertThat(storage.getLatestCheckpoint("a job"))
          .containsExactly(state("a job", 1, 4), state("a job", 12, 1));
      assertThat(storage.getAllCheckpoints("a job")).hasSize(3);
      assertThat(storage.getCheckpoint("a job", "1", "2")).isEqualTo(state("a job", 1, 2));
      assertThatThrownBy(() -> storage.getCheckpoint("a job", "1", "3"))
          .isInstanceOf(CheckpointStorageException.class);

      storage.deleteCheckpoint("a job");
      storage.deleteCheckpoint("one that stored nothing");
      assertThat(storage.getAllCheckpoints("a job")).isEmpty();
    }
  }

  @Test
  void aStaleMasterStaysFencedUntilItRestoresTheJob() throws Exception {
    CheckpointStorage stale = master();
    CheckpointStorage current = master();
    stale.storeCheckPoint(state("1", 1, 1));
    current.getLatestCheckpointByJobIdAndPipelineId("1", "1");
    current.storeCheckPoint(state("1", 1, 2));

    for (long id = 2; id <= 4; id++) {
      PipelineState late = state("1", 1, id);
      assertThatThrownBy(() -> stale.storeCheckPoint(late)).hasMessageContaining("newer writer");
    }
    stale.deleteCheckpoint("1");
    assertThat(stale.getLatestCheckpointByJobIdAndPipelineId("1", "1")).isEqualTo(state("1", 1, 2));

    // The other stores once more before this one does, so this one would repeat its records.
    current.storeCheckPoint(state("1", 1, 3));
    assertThatThrownBy(() -> stale.storeCheckPoint(state("1", 1, 4)))
        .hasMessageContaining("goes on from 2");
    stale.getLatestCheckpointByJobIdAndPipelineId("1", "1");
    stale.storeCheckPoint(state("1", 1, 4));
    assertThatThrownBy(() -> current.storeCheckPoint(state("1", 1, 5)))
        .hasMessageContaining("newer writer");
  }

  @Test
  void aMasterThatStartsFromNothingNeitherStoresOverAJobNorDeletesIt() throws Exception {
    master().storeCheckPoint(state("1", 1, 1));
    CheckpointStorage fresh = master();
    for (long id = 1; id <= 3; id++) {
      PipelineState retried = state("1", 1, id);
      assertThatThrownBy(() -> fresh.storeCheckPoint(retried)).hasMessageContaining("its old id");
    }
    fresh.deleteCheckpoint("1");
    assertThat(master().getAllCheckpoints("1")).containsExactly(state("1", 1, 1));
  }

  /** The harness has copied the golden files, and has damaged one copy and rolled it back. */
  @Test
  void whatAReleaseHasStoredRestores() throws Exception {
    for (Map.Entry<String, Long> copy : Map.of("golden", 3L, "rolled-back", 2L).entrySet()) {
      String directory = System.getProperty("site.disk") + "/" + copy.getKey();
      CheckpointStorage storage = storage(Map.of("namespace", directory));
      long id = copy.getValue();
      PipelineState latest = storage.getLatestCheckpointByJobIdAndPipelineId("7001", "1");
      assertThat(latest.getCheckpointId()).isEqualTo(id);
      assertThat(latest.getStates()).asString(UTF_8).isEqualTo("golden state " + id);

      storage.storeCheckPoint(state("7001", 1, id + 1));
      assertThat(storage.getLatestCheckpoint("7001")).containsExactly(state("7001", 1, id + 1));
    }
  }

  @Test
  void finishedJobsLeaveNothing() throws Exception {
    long threads = 0;
    int jobs = Integer.getInteger("site.jobs");
    for (int job = 0; job < jobs; job++) {
      CheckpointStorage storage = master();
      storage.storeCheckPoint(state("" + job, 1, 1));
      storage.deleteCheckpoint("" + job);
      if (job == 0) {
        threads = new File("/proc/self/task").list().length;
      }
    }
    assertThat(new File(namespace).list()).isEmpty();
    assertThat((long) new File("/proc/self/task").list().length).isLessThan(threads + 10);
  }

  @Test
  void settingsThatWouldLeadSomewhereElseAreRefused() {
    Map<List<String>, String> refused =
        Map.of(
            List.of("namespace", " "), "has no namespace",
            List.of("fs.defaultFS", "hdfs://localhost:9000"), "neither a disk nor S3",
            List.of("storage.type", "oss"), "neither a disk nor S3",
            List.of("storage.type", "S3"), "needs s3.bucket",
            List.of("fs.s3a.server-side-encryption-algorithm", "SSE-C"), "would not honour",
            List.of("onceward.retian", "5"), "onceward.retian",
            List.of("onceward.retain", "0"), "from 1 to 9999",
            List.of("onceward.s3.regoin", "eu"), "regoin");
    refused.forEach(
        (setting, words) -> {
          Map<String, String> settings = new HashMap<>(Map.of("namespace", namespace));
          settings.put(setting.get(0), setting.get(1));
          assertThatThrownBy(() -> storage(settings))
              .isInstanceOf(CheckpointStorageException.class)
              .hasMessageContaining(words);
        });
  }
}
