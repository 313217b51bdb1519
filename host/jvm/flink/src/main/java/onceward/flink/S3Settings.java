package onceward.flink;

import static org.apache.flink.configuration.ConfigOptions.key;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.IllegalConfigurationException;

/** Flink's settings for one bucket, as the options of onceward's own S3 client. */
final class S3Settings {
  static final String OWN_PREFIX = "onceward.s3.";

  private static final ConfigOption<List<String>> IGNORE =
      key(OWN_PREFIX + "ignore").stringType().asList().defaultValues();

  /** They change who writes, by which way, or who can read. Passing one over would be wrong. */
  private static final Pattern UNSUPPORTED =
      Pattern.compile(
          "assumed?\\.role\\.arn|iam\\.role|delegation\\.token\\.binding|custom\\.signers"
              + "|signing\\.algorithm|signer\\.(type|class)|s3\\.client\\.factory\\.impl"
              + "|security\\.credential\\.provider\\.path|proxy\\.host|accesspoint\\.arn"
              + "|acl\\.default|upload\\.acl\\.type|requester\\.pays\\.enabled|create\\.header\\..*"
              + "|encryption\\.context|encryption\\.materials\\.provider|kms\\.key\\.id");

  /** With keys given, these providers use them. */
  private static final Pattern USES_KEYS =
      Pattern.compile(
          "(org\\.apache\\.hadoop\\.fs\\.s3a\\.)?(Simple|Temporary)AWSCredentialsProvider");

  /** These look where our own client does. */
  private static final Pattern STANDARD_CHAIN =
      Pattern.compile(
          "(com\\.amazonaws\\.auth\\.)?DefaultAWSCredentialsProviderChain"
              + "|(software\\.amazon\\.awssdk\\.auth\\.credentials\\.)?DefaultCredentialsProvider");

  /** Each line has the name that is used here, and then its others. */
  private static final String[][] ALIASES = {
    {"endpoint", "endpoint.value"},
    {"region", "endpoint.region"},
    {"ssl.enabled", "connection.ssl.enabled"},
    {"storage.class", "create.storage.class"},
    {"credentials.provider", "aws.credentials.provider"},
    {"encryption.algorithm", "server.side.encryption.algorithm", "sse.type"},
    {"encryption.key", "server.side.encryption.key", "sse.kms.key.id"},
  };

  private static final Pattern DELEGATION_TOKENS =
      Pattern.compile("security\\.delegation\\.token\\.provider\\.s3[^.]*\\.access.key");

  private static final String CREDENTIALS =
      "It takes s3.access-key and s3.secret-key, or else the standard AWS variables, files, web"
          + " identity and instance role";

  private static final String BUCKET = "bucket.";

  private static final class Setting {
    final String key;
    final String value;

    Setting(String key, String value) {
      this.key = key;
      this.value = value;
    }
  }

  private final Configuration configuration;

  /** By their names without a prefix. */
  private final Map<String, Setting> flinks = new TreeMap<>();

  /** {@code prefixes} are those that Flink's own plugin reads. */
  S3Settings(Configuration configuration, List<String> prefixes) {
    this.configuration = configuration.clone();
    List<String> ignored = configuration.get(IGNORE);
    for (Map.Entry<String, String> entry : configuration.toMap().entrySet()) {
      String key = entry.getKey();
      String value = configuration.getString(key, "").trim();
      if (ignored.contains(key) || value.isEmpty()) {
        continue;
      }
      if (DELEGATION_TOKENS.matcher(key).matches()) {
        throw unsupported(
            key, "Flink's delegation tokens do not reach its S3 client. " + CREDENTIALS);
      }
      for (String prefix : prefixes) {
        if (key.startsWith(prefix)) {
          add(key.substring(prefix.length()), new Setting(key, value));
        }
      }
    }
  }

  private void add(String name, Setting setting) {
    Setting other = flinks.put(name, setting);
    if (other != null && !other.value.equals(setting.value)) {
      throw differing(other, setting);
    }
  }

  /**
   * Returns a name for each bucket that has settings of its own, and the empty one for all others.
   */
  Set<String> buckets() {
    Set<String> buckets = new TreeSet<>();
    buckets.add("");
    for (String name : flinks.keySet()) {
      // A bucket's name may have dots, so each of them may be its end.
      int end = name.startsWith(BUCKET) ? name.indexOf('.', BUCKET.length()) : -1;
      for (; end > 0; end = name.indexOf('.', end + 1)) {
        buckets.add(name.substring(BUCKET.length(), end));
      }
    }
    return buckets;
  }

  /** Returns the options for a bucket. It refuses a setting that they cannot honour. */
  Map<String, String> optionsFor(String bucket) {
    Map<String, Setting> settings = spelledAlike("");
    settings.putAll(spelledAlike(BUCKET + bucket + "."));
    for (Map.Entry<String, Setting> entry : settings.entrySet()) {
      boolean isOff = entry.getValue().value.matches("(?i)false|private");
      if (UNSUPPORTED.matcher(entry.getKey()).matches() && !isOff) {
        throw unsupported(entry.getValue().key, "its S3 client has no such setting");
      }
    }

    Map<String, String> options = new HashMap<>();
    copy(options, "key", settings.get("access.key"));
    copy(options, "secret", settings.get("secret.key"));
    copy(options, "token", settings.get("session.token"));
    copy(options, "region", settings.get("region"));
    addEndpoint(options, settings);
    addEncryption(options, settings);
    Setting storageClass = settings.get("storage.class");
    if (storageClass != null) {
      options.put("storage_class", storageClass.value.toUpperCase(Locale.ROOT));
    }
    checkProviders(options, settings.get("credentials.provider"));

    for (String key : configuration.keySet()) {
      if (key.startsWith(OWN_PREFIX) && !key.equals(IGNORE.key())) {
        String name = key.substring(OWN_PREFIX.length()).replace('-', '_');
        options.put(name, configuration.getString(key, ""));
      }
    }
    return options;
  }

  /** Flink's plugins take both {@code access-key} and {@code access.key}. */
  private Map<String, Setting> spelledAlike(String prefix) {
    Map<String, Setting> settings = new HashMap<>();
    for (Map.Entry<String, Setting> entry : flinks.entrySet()) {
      if (!entry.getKey().startsWith(prefix)) {
        continue;
      }
      String name = usualName(entry.getKey().substring(prefix.length()));
      Setting other = settings.put(name, entry.getValue());
      if (other != null && !other.value.equals(entry.getValue().value)) {
        throw differing(other, entry.getValue());
      }
    }
    return settings;
  }

  private static String usualName(String spelled) {
    String name = spelled.replace('-', '.');
    for (String[] aliases : ALIASES) {
      if (Arrays.asList(aliases).contains(name)) {
        return aliases[0];
      }
    }
    return name;
  }

  private static void copy(Map<String, String> options, String name, Setting setting) {
    if (setting != null) {
      options.put(name, setting.value);
    }
  }

  private static void addEndpoint(Map<String, String> options, Map<String, Setting> settings) {
    Setting endpoint = settings.get("endpoint");
    if (endpoint == null || endpoint.value.matches("(https://)?s3\\.amazonaws\\.com/?")) {
      return;
    }
    Setting tls = settings.get("ssl.enabled");
    String scheme = tls != null && tls.value.equalsIgnoreCase("false") ? "http://" : "https://";
    options.put(
        "endpoint_url", endpoint.value.contains("://") ? endpoint.value : scheme + endpoint.value);

    Setting pathStyle = settings.get("path.style.access");
    boolean isByPath = pathStyle != null && pathStyle.value.equalsIgnoreCase("true");
    options.put("virtual_hosted", String.valueOf(!isByPath));
  }

  private static void addEncryption(Map<String, String> options, Map<String, Setting> settings) {
    Setting method = settings.get("encryption.algorithm");
    Setting enabled = settings.get("sse.enabled");
    if (enabled != null && enabled.value.equalsIgnoreCase("true") && method == null) {
      options.put("sse", "AES256");
    }
    if (method == null) {
      return;
    }

    Setting key = settings.get("encryption.key");
    switch (method.value.toUpperCase(Locale.ROOT)) {
      case "NONE":
        break;
      case "AES256":
      case "SSE-S3":
      case "S3":
        options.put("sse", "AES256");
        break;
      case "SSE-KMS":
      case "AWS:KMS":
      case "KMS":
        options.put("sse", "aws:kms");
        copy(options, "sse_kms_key_id", key);
        break;
      case "DSSE-KMS":
        options.put("sse", "aws:kms:dsse");
        copy(options, "sse_kms_key_id", key);
        break;
      default:
        throw unsupported(
            method.key, "it has only encryption by the server, with the server's keys");
    }
  }

  /**
   * Only the first provider counts, since Flink's plugin stops at the first that has credentials.
   */
  private static void checkProviders(Map<String, String> options, Setting providers) {
    if (providers == null) {
      return;
    }
    String provider = providers.value.split(",", 2)[0].trim();
    if (STANDARD_CHAIN.matcher(provider).matches()) {
      options.keySet().removeAll(Arrays.asList("key", "secret", "token"));
    } else if (!USES_KEYS.matcher(provider).matches() || !options.containsKey("key")) {
      throw unsupported(providers.key, "its S3 client is not Java's. " + CREDENTIALS);
    }
  }

  // No message repeats a value, since some are secret.

  private static IllegalConfigurationException unsupported(String key, String why) {
    return new IllegalConfigurationException(
        "onceward cannot honour "
            + key
            + ": "
            + why
            + ". Next: remove that setting. If"
            + " onceward may write without it, list its name in "
            + IGNORE.key());
  }

  private static IllegalConfigurationException differing(Setting one, Setting other) {
    return new IllegalConfigurationException(
        "onceward cannot tell which of "
            + one.key
            + " and "
            + other.key
            + " Flink uses, and they"
            + " differ. Next: remove one");
  }
}
