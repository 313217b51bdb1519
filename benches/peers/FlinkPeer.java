import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream.Committer;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;
import org.apache.flink.core.fs.local.LocalFileSystem;

/** Flink's local writer. Each line of input is a request, with tabs between its words. */
public class FlinkPeer {
  static RecoverableWriter writer;

  /** Streams and handles, which the caller knows by their place here. */
  static final List<Object> KEPT = new ArrayList<>();

  public static void main(String[] arguments) throws Exception {
    writer = new LocalFileSystem().createRecoverableWriter();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      try {
        System.out.println("ok " + answer(line.split("\t")));
      } catch (Exception error) {
        System.out.println(error.getClass().getSimpleName() + ": " + error.getMessage());
      }
    }
  }

  static String answer(String[] words) throws Exception {
    switch (words[0]) {
      case "stream" -> stream(words[1], number(words[2]), number(words[3]), number(words[4]));
      case "files" -> files(words[1], number(words[2]), number(words[3]));
      case "open" -> KEPT.add(writer.open(new Path(words[1])));
      case "write" -> stream(words[1]).write(words[2].getBytes());
      case "persist" -> KEPT.add(stream(words[1]).persist());
      case "seal" -> KEPT.add(stream(words[1]).closeForCommit().getRecoverable());
      case "recover" -> KEPT.add(writer.recover((ResumeRecoverable) kept(words[1])));
      case "commit" ->
          writer.recoverForCommit((CommitRecoverable) kept(words[1])).commitAfterRecovery();
      default -> throw new IllegalArgumentException(words[0]);
    }
    return String.valueOf(KEPT.size() - 1);
  }

  static void stream(String path, int size, int count, int persistEvery) throws Exception {
    var stream = writer.open(new Path(path));
    OutputStream out = size < 1024 ? new BufferedOutputStream(stream, 256 << 10) : stream;
    byte[] record = random(size);
    for (int written = 1; written <= count; written++) {
      out.write(record);
      if (written % persistEvery == 0) {
        out.flush();
        stream.persist();
      }
    }
    out.flush();
    stream.closeForCommit().commit();
  }

  static void files(String directory, int size, int count) throws Exception {
    var committers = new ArrayList<Committer>();
    byte[] bytes = random(size);
    for (int number = 0; number < count; number++) {
      var stream = writer.open(new Path(directory, "file" + number));
      stream.write(bytes);
      committers.add(stream.closeForCommit());
    }
    for (var committer : committers) {
      committer.commit();
    }
  }

  static byte[] random(int size) {
    byte[] bytes = new byte[size];
    new Random(1).nextBytes(bytes);
    return bytes;
  }

  static int number(String word) {
    return Integer.parseInt(word);
  }

  static Object kept(String word) {
    return KEPT.get(number(word));
  }

  static RecoverableFsDataOutputStream stream(String word) {
    return (RecoverableFsDataOutputStream) kept(word);
  }
}
