package onceward.tests.library;

import java.io.IOException;
import java.util.Map;
import java.util.UUID;
import onceward.Stores;

/** The directory and the bucket that tests/suite/jvm.rs has prepared. */
final class Places {
  private Places() {}

  static Stores stores() throws IOException {
    return stores(System.getProperty("site.endpoint"));
  }

  static Stores stores(String endpoint) throws IOException {
    return new Stores(
        Map.of(
            "endpoint_url",
            endpoint,
            "region",
            "us-east-1",
            "key",
            System.getProperty("site.key"),
            "secret",
            System.getProperty("site.secret"),
            "retry_for",
            "forever"));
  }

  /** Returns a new directory's name, on {@code disk} or on {@code s3}. */
  static String fresh(String store) {
    return System.getProperty("site." + store) + "/" + UUID.randomUUID();
  }
}
