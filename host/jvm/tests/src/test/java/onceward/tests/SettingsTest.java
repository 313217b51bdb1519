package onceward.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import org.apache.flink.core.fs.EntropyInjector;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where the jar lies, and what Flink's configuration says. */
class SettingsTest {
  private static String writerOf(Path path) throws IOException {
    return path.getFileSystem().createRecoverableWriter().getClass().getName();
  }

  private static void publish(Path file) throws IOException {
    assertThat(writerOf(file)).startsWith("onceward.");
    RecoverableFsDataOutputStream stream =
        file.getFileSystem().createRecoverableWriter().open(file);
    stream.write(7);
    stream.closeForCommit().commit();
    assertThat(Site.read(file)).containsExactly(7);
  }

  @ParameterizedTest
  @CsvSource({
    "fs.s3a.aws.credentials.provider, com.example.SecretProvider",
    "s3.aws.credentials.provider, com.amazonaws.auth.InstanceProfileCredentialsProvider",
    "fs.s3a.assumed.role.arn, SecretRole",
    "fs.s3a.bucket.my.logs.assumed.role.arn, SecretRole",
    "s3.server-side-encryption-algorithm, SSE-C",
    "s3a.acl.default, BucketOwnerFullControl",
    "fs.s3a.proxy.host, SecretHost",
    "fs.s3a.access.key, SecretOtherKey",
    "security.delegation.token.provider.s3-hadoop.access-key, SecretKey",
    "onceward.asume-published, true",
    "onceward.assume-published, perhaps",
    "onceward.memory, 16m",
    "Onceward.Pass-Through, true",
    "onceward.outputs, relative/out",
    "onceward.outputs, '/data/a,/data/b'",
    "onceward.outputs, '/data/a, s3://lake/b'",
    "onceward.outputs, /data/a /data/b",
  })
  void aSettingThatCannotBeHonouredStopsTheStart(String name, String value) {
    assertThatThrownBy(() -> Site.use("onceward", name, value))
        .hasMessageContaining(name)
        .hasMessageNotContaining("Secret");
  }

  @Test
  void theWayOutOfThatWorks() throws IOException {
    Site.use(
        "onceward",
        "fs.s3a.acl.default",
        "BucketOwnerFullControl",
        "fs.s3a.aws.credentials.provider",
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "onceward.s3.ignore",
        "fs.s3a.acl.default");
    publish(new Path(Site.fresh("s3"), "part"));
  }

  @Test
  void aBucketsOwnSettingsWin() throws IOException {
    Path file = new Path(Site.fresh("s3").toString().replace("s3://", "s3a://"), "part");
    String bucket = "fs.s3a.bucket." + file.toUri().getAuthority();
    String secret = System.getProperty("site.secret");
    Site.use("onceward", "s3.secret-key", "wrong", bucket + ".secret.key", secret);
    publish(file);

    // Under any of its names.
    String method = bucket + ".server-side-encryption-algorithm";
    assertThatThrownBy(
            () -> Site.use("onceward", "s3.encryption.algorithm", "AES256", method, "SSE-C"))
        .hasMessageContaining(method);
  }

  @Test
  void s3NeedsNoTemporaryDirectoryAndKeepsItsEntropy() throws IOException {
    Site.use("onceward", "io.tmp.dirs", "/dev/null/none", "s3.entropy.key", "_entropy_");
    Path directory = Site.fresh("s3");
    publish(new Path(directory, "part"));
    Path marked = new Path(directory, "_entropy_/state");
    assertThat(EntropyInjector.addEntropy(directory.getFileSystem(), marked)).isNotEqualTo(marked);
  }

  @Test
  void receiptsGoToTheOutputThatIsGiven() throws IOException {
    Path output = Site.fresh("disk");
    Site.use("onceward", "onceward.outputs", "s3a://other/out;" + output);
    publish(new Path(output, "eu/web/part"));
    assertThat(Site.files(output, false))
        .singleElement()
        .matches(
            receipt ->
                receipt.getPath().getParent().getParent().getName().equals(output.getName()));
  }

  @Test
  void inAFolderOfItsOwnItLeavesS3Alone() throws IOException {
    Site.use("apart", "fs.s3a.acl.default", "BucketOwnerFullControl");
    publish(new Path(Site.fresh("disk"), "part"));
    assertThat(writerOf(Site.fresh("s3"))).startsWith("org.apache.flink.");
  }

  @ParameterizedTest
  @ValueSource(strings = {"native", "presto"})
  @EnabledIfSystemProperty(named = "site.flink", matches = "2.3")
  void besideFlinksOtherS3Plugins(String plugins) throws IOException {
    Site.use(plugins, "s3.region", "us-east-1", "s3.path-style-access", "true");
    publish(new Path(Site.fresh("s3"), "part"));
  }
}
