package onceward.tests;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.apache.flink.core.fs.Path;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** One job moves from stock Flink to the plugin, and out again. */
class MigrationTest {
  private static boolean hasOurHandles(Path savepoint) throws IOException {
    return new String(Site.read(new Path(savepoint, "_metadata")), ISO_8859_1).contains("OWHD");
  }

  @ParameterizedTest
  @ValueSource(strings = {"disk", "s3"})
  void eachRecordIsThereOnce(String store) throws Exception {
    Path output = new Path(Site.fresh(store), "out");
    Site.use("stock");
    Path stock = Jobs.savepointAfter(0, output, null);
    assertThat(hasOurHandles(stock)).isFalse();

    Site.use("onceward");
    Path ours = Jobs.savepointAfter(1, output, stock);
    assertThat(hasOurHandles(ours)).isTrue();

    Site.use("onceward", "onceward.pass-through", "true");
    Path left = Jobs.savepointAfter(2, output, ours);
    assertThat(hasOurHandles(left)).isFalse();

    Site.use("stock");
    assertThat(Jobs.finish(output, left)).isEmpty();
    assertThat(Site.lines(output).stream().sorted().toList()).isEqualTo(Jobs.allRecords());
    assertThat(Site.files(output)).noneMatch(file -> file.getPath().getName().startsWith("flink-"));
  }
}
