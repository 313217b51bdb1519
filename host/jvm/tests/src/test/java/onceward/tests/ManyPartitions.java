package onceward.tests;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter;

/**
 * For the benchmark of memory: four tasks write to many open files in turn, and persist them all.
 */
public final class ManyPartitions {
  private static final int TASKS = 4;
  private static final int ROUNDS_PER_CHECKPOINT = 64;

  private ManyPartitions() {}

  /** Takes the files, the MiB in each, the store and the bound. Prints a row of a table. */
  public static void main(String[] arguments) throws Exception {
    int files = Integer.parseInt(arguments[0]);
    int mebibytes = Integer.parseInt(arguments[1]);
    Site.use("onceward", "onceward.memory", arguments[3]);
    Path output = Site.fresh(arguments[2]);
    // Classes, code and the S3 client are there after the first file, and do not grow.
    task(output, "first", 1, 1);

    Files.writeString(Paths.get("/proc/self/clear_refs"), "5");
    long before = kibibytes("VmRSS");
    long start = System.nanoTime();
    List<Thread> tasks = new ArrayList<>();
    for (int number = 0; number < TASKS; number++) {
      String name = "task" + number;
      tasks.add(new Thread(() -> task(output, name, files / TASKS, mebibytes)));
      tasks.get(number).start();
    }
    for (Thread task : tasks) {
      task.join();
    }

    System.out.printf(
        "| %d | %d MiB | %s | %s | %d MiB | %.1f s |%n",
        files,
        mebibytes,
        arguments[2],
        arguments[3],
        (kibibytes("VmHWM") - before) >> 10,
        (System.nanoTime() - start) / 1e9);
    Site.delete(output);
    System.exit(0);
  }

  private static void task(Path output, String name, int files, int mebibytes) {
    try {
      RecoverableWriter writer = output.getFileSystem().createRecoverableWriter();
      List<RecoverableFsDataOutputStream> streams = new ArrayList<>();
      for (int number = 0; number < files; number++) {
        streams.add(writer.open(new Path(output, "key=" + number + "/" + name)));
      }

      byte[] records = new byte[16_000];
      for (int round = 1; round <= (mebibytes << 20) / records.length; round++) {
        for (RecoverableFsDataOutputStream stream : streams) {
          stream.write(records);
          if (round % ROUNDS_PER_CHECKPOINT == 0) {
            stream.persist();
          }
        }
      }
      for (RecoverableFsDataOutputStream stream : streams) {
        stream.closeForCommit().commit();
      }
    } catch (IOException failure) {
      System.err.println(failure);
      System.exit(1);
    }
  }

  private static long kibibytes(String field) throws IOException {
    String status = Files.readString(Paths.get("/proc/self/status"));
    return Long.parseLong(status.replaceAll("(?s).*" + field + ":\\s*(\\d+).*", "$1"));
  }
}
