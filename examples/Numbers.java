import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import onceward.Checkpoint;
import onceward.Client;
import onceward.Draft;
import onceward.Job;
import onceward.OncewardStream;
import onceward.Stores;

/** Writes each number once, into files of 250, however often it is killed. */
public class Numbers {
  public static void main(String[] arguments) throws IOException {
    try (Stores stores = new Stores();
        Client client = stores.client(".");
        Job job = client.checkpoints("state").takeOver()) {
      int next = 0;
      OncewardStream file = null;
      if (job.restored().isPresent()) {
        Checkpoint restored = job.restored().get();
        try (DataInputStream state = new DataInputStream(restored.state())) {
          next = state.readInt();
        }
        file = restored.streams().isEmpty() ? null : job.recover(restored.streams().get(0));
      }

      while (next < 1020) {
        if (file == null) {
          file = job.open(String.format("out/from-%04d.txt", next));
        }
        for (int end = next + 10; next < end; next++) {
          file.write((next + "\n").getBytes(UTF_8));
        }

        try (Draft draft = job.begin()) {
          new DataOutputStream(draft).writeInt(next);
          if (next % 250 == 0 || next == 1020) {
            draft.addFile(file.seal());
            file.close();
            file = null;
          } else {
            draft.addStream(file.persist());
          }
          draft.save();
        }
      }
      job.finish();
    }
  }
}
