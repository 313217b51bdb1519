package onceward.tests.library;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import onceward.CheckpointStore;
import onceward.Client;
import onceward.Draft;
import onceward.GcOptions;
import onceward.Handle;
import onceward.Job;
import onceward.OncewardException;
import onceward.OncewardStream;
import onceward.Stores;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** The table of scenarios that every language runs, but for those of sinks, which Java lacks. */
class ScenariosTest {
  private static final ObjectMapper JSON = new ObjectMapper();

  private final Map<String, Object> named = new HashMap<>();
  private Stores stores;

  @TestFactory
  List<DynamicTest> theTableHolds() throws IOException {
    stores = Places.stores();
    List<DynamicTest> tests = new ArrayList<>();
    for (JsonNode scenario : JSON.readTree(new File(System.getProperty("site.scenarios")))) {
      String steps = scenario.get("steps").toString();
      if (!steps.contains("[\"sink\"")) {
        for (String place : List.of("disk", "s3")) {
          String name = scenario.get("name").asText() + ", " + place;
          tests.add(DynamicTest.dynamicTest(name, () -> runAll(steps, place)));
        }
      }
    }
    return tests;
  }

  private void runAll(String steps, String place) throws IOException {
    Path disk = Files.createDirectory(Path.of(Places.fresh("disk")));
    String text = steps.replace("$ROOT", Places.fresh(place)).replace("$DISK", disk.toString());
    for (JsonNode step : JSON.readTree(text)) {
      List<String> words = new ArrayList<>();
      step.get("do").forEach(word -> words.add(word.asText()));
      if (!step.has("fails")) {
        assertThat(String.valueOf(run(words)))
            .as("%s", step)
            .isEqualTo(step.path("gives").asText("null"));
        continue;
      }
      OncewardException failure = catchThrowableOfType(OncewardException.class, () -> run(words));
      assertThat(failure).as("%s", step).hasMessageNotContaining("secret");
      assertThat(failure.code()).as("%s", step).isEqualTo(step.get("fails").asText());
      assertThat(failure.object()).isEqualTo(step.path("object").asText(failure.object()));
    }
  }

  private Object run(List<String> words) throws IOException {
    String first = words.get(1);
    String last = words.get(words.size() - 1);
    switch (words.get(0)) {
      case "client" -> named.put(first, stores.client(last));
      case "open" -> named.put(first, stores.open(last));
      case "open-in" ->
          named.put(
              first,
              named.get(words.get(2)) instanceof Job job
                  ? job.open(last)
                  : client(words.get(2)).open(last));
      case "recover" -> named.put(first, stores.recover(words.get(2), handle(last)));
      case "recover-in" -> named.put(first, ((Job) named.get(words.get(2))).recover(handle(last)));
      case "write" -> stream(first).write(last.getBytes(UTF_8));
      case "persist" -> named.put(first, stream(last).persist());
      case "seal" -> named.put(first, stream(last).seal());
      case "discard-handle" -> stores.discard(first, handle(last));
      case "take-over" -> named.put(first, store(words.get(2), last).takeOver());
      case "save" -> save((Job) named.get(first), words.subList(2, words.size()));
      case "savepoint" -> store(first, last).savepoint(store(words.get(2), last));
      case "restore" -> store(words.get(2), last).restore(store(first, last));
      default -> {
        return ask(words, first, last);
      }
    }
    return null;
  }

  private Object ask(List<String> words, String first, String last) throws IOException {
    return switch (words.get(0)) {
      case "commit" -> stream(first).commit();
      case "commit-handle" -> stores.commit(first, handle(last));
      case "published-bytes" -> client(first).status(last).fields().get("published_bytes");
      case "gc" -> {
        GcOptions options =
            new GcOptions().olderThan(Duration.ofSeconds(Long.parseLong(words.get(2))));
        options.lineage(words.size() > 3 ? last : null);
        yield client(first).gc("", options).fields().get("freed_bytes");
      }
      default -> throw new AssertionError("no step is " + words);
    };
  }

  private void save(Job job, List<String> files) throws IOException {
    try (Draft draft = job.begin()) {
      for (String file : files) {
        draft.addFile(handle(file));
      }
      draft.save();
    }
  }

  private Client client(String name) {
    return (Client) named.get(name);
  }

  private CheckpointStore store(String client, String directory) {
    return client(client).checkpoints(directory);
  }

  private OncewardStream stream(String name) {
    return (OncewardStream) named.get(name);
  }

  private Handle handle(String name) {
    return (Handle) named.get(name);
  }
}
