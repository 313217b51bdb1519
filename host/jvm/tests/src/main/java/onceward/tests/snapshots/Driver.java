package onceward.tests.snapshots;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.plugin.DefaultPluginManager;
import org.apache.flink.core.plugin.DirectoryBasedPluginFinder;
import org.apache.flink.core.plugin.PluginConfig;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.util.ExceptionUtils;

/**
 * Makes and restores snapshots in real Flink, from 1.15 on. Each line of its input is a command and
 * settings, with tabs between them, and it answers each with one line.
 */
public final class Driver {
  /** So many records come from each subtask before each snapshot. */
  private static final int STEP = 250;

  private final Map<String, String> settings;
  private final MiniCluster cluster;

  private Driver(Map<String, String> settings) throws Exception {
    this.settings = settings;
    cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(Configuration.fromMap(settings))
                .setCommonBindAddress("127.0.0.1")
                .setNumSlotsPerTaskManager(2)
                .build());
    cluster.start();
  }

  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split("\t", -1);
      Map<String, String> settings = new HashMap<>();
      for (int at = 1; at < words.length; at += 2) {
        settings.put(words[at], words[at + 1]);
      }

      String answer;
      try {
        answer = words[0].equals("plugins") ? loadPlugins(settings) : run(words[0], settings);
      } catch (Exception | LinkageError failure) {
        answer = "failed: " + ExceptionUtils.stringifyException(failure);
      }
      System.out.println("answer: " + answer.replaceAll("\n\tat .*", "").replace('\n', ' '));
    }
    Runtime.getRuntime().halt(0);
  }

  private static String loadPlugins(Map<String, String> settings) throws Exception {
    Configuration configuration = Configuration.fromMap(settings);
    FileSystem.initialize(
        configuration,
        new DefaultPluginManager(
            new DirectoryBasedPluginFinder(Paths.get(settings.get("folder"))).findPlugins(),
            PluginConfig.fromConfiguration(configuration).getAlwaysParentFirstPatterns()));
    return "loaded";
  }

  private static String run(String command, Map<String, String> settings) throws Exception {
    Driver driver = new Driver(settings);
    // The caller will kill the process, so the job closes nothing.
    if (command.equals("hang")) {
      return driver.snapshot();
    }
    try {
      return command.equals("restore") ? driver.restore() : driver.snapshot();
    } finally {
      driver.cluster.closeAsync().get();
    }
  }

  /** Takes two checkpoints, and then one snapshot whose files are never committed. */
  private String snapshot() throws Exception {
    JobID job = start(STEP);
    for (int step = 1; step <= 2; step++) {
      awaitEmitted(job);
      cluster.triggerCheckpoint(job).get();
      // For the commit, and for work in the background: compaction, and a changelog's base.
      Thread.sleep(Long.parseLong(settings.getOrDefault("pause", "50")));
      GatedNumbers.allowed = (step + 1L) * STEP;
    }
    awaitEmitted(job);

    String format = settings.get("savepoint");
    if (format != null) {
      String directory = settings.get("savepoints");
      return cluster
          .triggerSavepoint(job, directory, false, SavepointFormatType.valueOf(format))
          .get();
    }
    GatedNumbers.hangsAfterSnapshot = true;
    return cluster.triggerCheckpoint(job).get();
  }

  private String restore() throws Exception {
    JobResult result = cluster.requestJobResult(start(Long.MAX_VALUE)).get(2, TimeUnit.MINUTES);
    return result
        .getSerializedThrowable()
        .map(failure -> "failed: " + ExceptionUtils.stringifyException(failure))
        .orElse("finished");
  }

  private JobID start(long allowed) throws Exception {
    GatedNumbers.EMITTED.set(0);
    GatedNumbers.allowed = allowed;
    GatedNumbers.hangsAfterSnapshot = false;
    JobGraph graph = Pipeline.of(settings);
    if (settings.containsKey("from")) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(settings.get("from")));
    }

    // The method's parameter has another type in each version.
    Method submit =
        Arrays.stream(MiniCluster.class.getMethods())
            .filter(method -> method.getName().equals("submitJob"))
            .findFirst()
            .orElseThrow();
    ((Future<?>) submit.invoke(cluster, graph)).get();
    return graph.getJobID();
  }

  private void awaitEmitted(JobID job) throws Exception {
    long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(3);
    while (GatedNumbers.EMITTED.get() < 2 * GatedNumbers.allowed || !isAllRunning(job)) {
      if (cluster.getJobStatus(job).get().isTerminalState()) {
        throw cluster.requestJobResult(job).get().getSerializedThrowable().orElseThrow();
      }
      if (System.nanoTime() - deadline > 0) {
        throw new IllegalStateException("the job does not move");
      }
      Thread.sleep(10);
    }
  }

  private boolean isAllRunning(JobID job) throws Exception {
    for (var task : cluster.getExecutionGraph(job).get().getAllExecutionVertices()) {
      if (!task.getExecutionState().name().equals("RUNNING")) {
        return false;
      }
    }
    return true;
  }
}
