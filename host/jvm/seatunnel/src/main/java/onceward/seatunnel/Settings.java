package onceward.seatunnel;

import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.TreeMap;
import onceward.internal.NativeLibrary;

/**
 * The settings in {@code plugin-config}. Those of the {@code hdfs} storage lead to the place that
 * they did there, so that a job which switches over finds its files.
 */
final class Settings {
  private static final String S3 = "onceward.s3.";

  /** The engine keeps up to twice its {@code max-retained}, which is 20 by default. */
  private static final String RETAIN = "64";

  /** Hadoop's names for the settings of our S3 client. */
  private static final String[][] S3A = {
    {"fs.s3a.endpoint.region", "region"},
    {"fs.s3a.access.key", "key"},
    {"fs.s3a.secret.key", "secret"},
    {"fs.s3a.session.token", "token"},
  };

  final String location;
  final Map<String, String> s3 = new HashMap<>();
  final int retain;
  final String libraryPath;
  final String libraryDirectory;

  /** Those that have not been read yet. */
  private final Map<String, String> unread;

  Settings(Map<String, String> configuration) {
    unread = new TreeMap<>(configuration);
    location = location();
    retain = retain();
    libraryPath = take(NativeLibrary.PATH, System.getProperty(NativeLibrary.PATH));
    libraryDirectory = take(NativeLibrary.DIRECTORY, System.getProperty(NativeLibrary.DIRECTORY));
    readS3a();
    readOurS3();

    unread.remove("disable.cache");
    if (!unread.isEmpty()) {
      throw new IllegalArgumentException(
          "plugin-config has "
              + unread.keySet()
              + ", which this storage would not honour. Next: correct or remove them");
    }
  }

  private String take(String name, String otherwise) {
    String value = unread.remove(name);
    return value == null ? otherwise : value.trim();
  }

  private String location() {
    String namespace = take("namespace", "");
    if (namespace.isEmpty()) {
      throw new IllegalArgumentException(
          "plugin-config has no namespace. Next: set it to a directory or an s3:// URL. To go on"
              + " from the default of localfile, that is /tmp/seatunnel/checkpoint, and from that"
              + " of hdfs, /seatunnel/checkpoint");
    }

    String type = take("storage.type", "local");
    String fileSystem = take("fs.defaultFS", "file:/");
    if (type.equalsIgnoreCase("s3")) {
      String bucket = take("s3.bucket", "").replaceFirst("^s3[an]?://", "");
      if (bucket.isEmpty() || !namespace.startsWith("/")) {
        throw new IllegalArgumentException(
            "storage.type s3 needs s3.bucket, and a namespace that starts with a slash. Next: set"
                + " both, or remove storage.type and give an s3:// URL as the namespace");
      }
      return "s3://" + bucket.split("/", -1)[0] + namespace;
    }
    if (!type.matches("(?i)local|hdfs") || !fileSystem.startsWith("file:")) {
      throw new IllegalArgumentException(
          "plugin-config names a file system that is neither a disk nor S3. Next: stop each job"
              + " with a savepoint, copy the namespace to one of those, and name only that");
    }
    return namespace.replaceFirst("^s3[an]://", "s3://");
  }

  private int retain() {
    String count = take("onceward.retain", RETAIN);
    if (!count.matches("[1-9][0-9]{0,3}")) {
      throw new IllegalArgumentException(
          "onceward.retain is \"" + count + "\". Next: give a number from 1 to 9999");
    }
    return Integer.parseInt(count);
  }

  private void readS3a() {
    for (String[] names : S3A) {
      String value = take(names[0], "");
      if (!value.isEmpty()) {
        s3.put(names[1], value);
      }
    }

    String scheme =
        take("fs.s3a.connection.ssl.enabled", "true").equalsIgnoreCase("false") ? "http" : "https";
    String endpoint = take("fs.s3a.endpoint", "");
    if (!endpoint.isEmpty()) {
      s3.put("endpoint_url", endpoint.contains("://") ? endpoint : scheme + "://" + endpoint);
    }
    if (take("fs.s3a.path.style.access", "true").equalsIgnoreCase("false")) {
      s3.put("virtual_hosted", "true");
    }

    // The standard chain of credentials finds what these would.
    String provider = unread.getOrDefault("fs.s3a.aws.credentials.provider", "");
    if (provider.matches(
        ".*\\.(SimpleAWS|TemporaryAWS|InstanceProfile|DefaultAWS)Credentials\\w+")) {
      unread.remove("fs.s3a.aws.credentials.provider");
    }
  }

  private void readOurS3() {
    for (Iterator<Map.Entry<String, String>> all = unread.entrySet().iterator(); all.hasNext(); ) {
      Map.Entry<String, String> setting = all.next();
      if (setting.getKey().startsWith(S3)) {
        s3.put(setting.getKey().substring(S3.length()).replace('-', '_'), setting.getValue());
        all.remove();
      }
    }
  }
}
