// The library's own stores.
#include "check.h"
#include <pthread.h>
#include <signal.h>

static onceward_client *shared;

static void *write_a_file(void *name) {
  onceward_stream *stream;
  OK(onceward_client_open(shared, name, NULL, &stream));
  OK(onceward_stream_write(stream, BYTES("bytes")));
  OK(onceward_stream_commit(stream, NULL));
  onceward_stream_free(stream);
  return NULL;
}

static void *run_all(void *client) {
  test_streams(client);
  test_checkpoints(client);
  test_sinks(client);
  return NULL;
}

static void test_a_file_by_its_url(const char *root) {
  char *url;
  CHECK(asprintf(&url, "%sby/url", root) > 0);
  onceward_stores *stores;
  onceward_stream *stream;
  onceward_bytes handle;
  bool is_new;
  OK(onceward_stores_new(NULL, &stores));
  OK(onceward_stores_open(stores, url, NULL, &stream));
  OK(onceward_stream_write(stream, BYTES("abcdef")));
  OK(onceward_stream_persist(stream, &handle));
  onceward_stream_free(stream);

  OK(onceward_stores_recover(stores, url, handle.data, handle.size, "{\"resume_at\": 4}", &stream));
  onceward_bytes_free(&handle);
  OK(onceward_stream_seal(stream, &handle));
  OK(onceward_stores_commit(stores, url, handle.data, handle.size, &is_new));
  OK(onceward_stores_discard(stores, url, handle.data, handle.size));
  CHECK(is_new && published_size(shared, "by/url") == 4);
  onceward_stores_free(stores);
  onceward_stream_free(stream);
  onceward_bytes_free(&handle);
  free(url);
}

void test_by_url(const char *url) {
  struct sigaction before[NSIG] = {0}, after;
  for (int number = 1; number < SIGSYS; number++) {
    sigaction(number, NULL, &before[number]);
  }

  // The header promises that this much stack is enough.
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 20);
  pthread_t threads[4];
  char names[][2] = {"0", "1", "2", "3"};
  shared = client_at(url);
  for (int i = 0; i < 4; i++) {
    CHECK(pthread_create(&threads[i], &small, i ? write_a_file : run_all,
                         i ? (void *)names[i] : shared) == 0);
  }
  for (int i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
    CHECK(i == 0 || published_size(shared, names[i]) == 5);
  }
  pthread_attr_destroy(&small);
  test_a_file_by_its_url(url);
  onceward_client_free(shared);

  for (int number = 1; number < SIGSYS; number++) {
    sigaction(number, NULL, &after);
    CHECK(after.sa_handler == before[number].sa_handler);
  }
}

void test_large(const char *url) {
  static char block[1 << 20];
  onceward_client *client = client_at(url);
  onceward_stream *stream;
  OK(onceward_client_open(client, "large", NULL, &stream));
  for (int i = 0; i < 20; i++) {
    OK(onceward_stream_write(stream, block, sizeof block));
  }
  OK(onceward_stream_commit(stream, NULL));
  CHECK(published_size(client, "large") == 20 << 20);
  onceward_stream_free(stream);
  onceward_client_free(client);
}

static void cancel_at_a_warning(void *token, bool is_warning, const char *message) {
  if (is_warning && *message) {
    onceward_cancel_trigger(token);
  }
}

// The server refuses every request, and the client would try forever.
void test_outage(const char *url) {
  static onceward_cancel *token;
  token = onceward_cancel_new();
  onceward_log_to(cancel_at_a_warning, token);
  onceward_cancel_attach(token);
  onceward_client *client = client_at(url);
  FAILS(onceward_client_status(client, "file", NULL, NULL), "interrupted");
  onceward_client_free(client);
}
