// Runs one group of tests: c-tests GROUP URL
#include "check.h"

void check_that(bool holds, const char *condition, const char *file, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
  }
}

void check_code(onceward_error *error, const char *code, const char *file, int line) {
  bool is_expected = error && code ? strcmp(error->code, code) == 0 : !error && !code;
  if (!is_expected) {
    fprintf(stderr, "%s:%d: expected %s, and got %s: %s\n", file, line, code ? code : "success",
            error ? error->code : "success", error ? error->message : "");
    abort();
  }
  check_that(!error || strstr(error->message, error->remedy), "a remedy", file, line);
  onceward_error_free(error);
}

bool says(onceward_bytes *report, const char *words) {
  bool has_them = strstr(report->data, words);
  if (!has_them) {
    fprintf(stderr, "the report is %s\n", report->data);
  }
  onceward_bytes_free(report);
  return has_them;
}

long published_size(const onceward_client *client, const char *name) {
  onceward_bytes report;
  long size = -1;
  OK(onceward_client_status(client, name, NULL, &report));
  sscanf(report.data, "{\"published_bytes\":%ld", &size);
  onceward_bytes_free(&report);
  return size;
}

onceward_client *client_at(const char *url) {
  onceward_stores *stores;
  onceward_client *client;
  OK(onceward_stores_new("{\"retry_for\": \"forever\"}", &stores));
  OK(onceward_stores_client(stores, url, &client));
  onceward_stores_free(stores);
  return client;
}

int main(int count, char **arguments) {
  const struct {
    const char *name;
    void (*run)(const char *url);
  } groups[] = {{"url", test_by_url},
                {"large", test_large},
                {"outage", test_outage},
                {"callbacks", test_callbacks},
                {"misuse", test_misuse}};

  for (size_t i = 0; count == 3 && i < sizeof groups / sizeof *groups; i++) {
    if (strcmp(groups[i].name, arguments[1]) == 0) {
      groups[i].run(arguments[2]);
      puts("passed");
      return 0;
    }
  }
  return 2;
}
