package onceward.flink;

import static org.apache.flink.configuration.ConfigOptions.key;

import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import onceward.internal.Native;
import onceward.internal.NativeLibrary;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.IllegalConfigurationException;
import org.apache.flink.configuration.MemorySize;

/** The plugin's own settings, in Flink's configuration. */
final class Settings {
  private static final ConfigOption<Boolean> ASSUME_PUBLISHED = flag("onceward.assume-published");
  private static final ConfigOption<Boolean> CONTINUE_IN_SIBLING =
      flag("onceward.continue-in-sibling");
  private static final ConfigOption<Boolean> REPLACE_EXISTING = flag("onceward.replace-existing");
  private static final ConfigOption<Boolean> PASS_THROUGH = flag("onceward.pass-through");
  private static final ConfigOption<MemorySize> MEMORY =
      key("onceward.memory").memoryType().defaultValue(MemorySize.ofMebiBytes(128));
  private static final ConfigOption<List<String>> OUTPUTS =
      key("onceward.outputs").stringType().asList().defaultValues();
  private static final ConfigOption<String> LIBRARY_PATH = text(NativeLibrary.PATH);
  private static final ConfigOption<String> LIBRARY_DIRECTORY = text(NativeLibrary.DIRECTORY);

  private static final List<ConfigOption<?>> ALL =
      Arrays.asList(
          ASSUME_PUBLISHED,
          CONTINUE_IN_SIBLING,
          REPLACE_EXISTING,
          PASS_THROUGH,
          MEMORY,
          OUTPUTS,
          LIBRARY_PATH,
          LIBRARY_DIRECTORY);

  private final Configuration configuration;

  /** Checks the settings, and loads the native library. What is wrong stops Flink's start. */
  Settings(Configuration configuration) {
    this.configuration = configuration.clone();
    List<String> known = ALL.stream().map(ConfigOption::key).collect(Collectors.toList());
    for (String name : configuration.keySet()) {
      boolean isOurs = name.toLowerCase(Locale.ROOT).startsWith("onceward.");
      if (isOurs && !known.contains(name) && !name.startsWith(S3Settings.OWN_PREFIX)) {
        throw new IllegalConfigurationException(
            "onceward has no setting "
                + name
                + ". It has "
                + String.join(", ", known)
                + " and "
                + S3Settings.OWN_PREFIX
                + "*");
      }
    }
    ALL.forEach(configuration::get);

    try {
      NativeLibrary.load(orProperty(LIBRARY_PATH), orProperty(LIBRARY_DIRECTORY));
    } catch (IOException failure) {
      throw new IllegalConfigurationException(failure.getMessage(), failure);
    }
    check(Collections.emptyMap());
  }

  private static ConfigOption<Boolean> flag(String name) {
    return key(name).booleanType().defaultValue(false);
  }

  private static ConfigOption<String> text(String name) {
    return key(name).stringType().noDefaultValue();
  }

  private String orProperty(ConfigOption<String> option) {
    return configuration.getOptional(option).orElse(System.getProperty(option.key()));
  }

  boolean isPassThrough() {
    return configuration.get(PASS_THROUGH);
  }

  /** Returns the settings that are on, and that an operator means to take back. */
  List<String> exceptions() {
    return Arrays.asList(ASSUME_PUBLISHED, CONTINUE_IN_SIBLING, REPLACE_EXISTING).stream()
        .filter(configuration::get)
        .map(ConfigOption::key)
        .collect(Collectors.toList());
  }

  /** Refuses what the native writer would, without a request. */
  void check(Map<String, String> storeOptions) {
    try {
      Native.close(newWriter(storeOptions));
    } catch (IOException failure) {
      throw new IllegalConfigurationException(
          "onceward cannot work with its settings: " + failure.getMessage(), failure);
    }
  }

  /** Returns the id of a native writer. */
  long newWriter(Map<String, String> storeOptions) throws IOException {
    Map<String, String> options = new HashMap<>(storeOptions);
    // Flink's own default. Smaller parts let more files share the memory.
    options.putIfAbsent("part_size", "5MiB");
    return Native.flinkWriter(
        configuration.get(ASSUME_PUBLISHED),
        configuration.get(CONTINUE_IN_SIBLING),
        configuration.get(REPLACE_EXISTING),
        configuration.get(MEMORY).getBytes(),
        configuration.get(OUTPUTS).stream().map(Locations::ofSetting).toArray(String[]::new),
        Native.pairs(options));
  }
}
