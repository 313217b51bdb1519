// Stores that are tables of callbacks: sound ones, and ones with a flaw.
#include "check.h"
#include "memory.h"
#include <errno.h>

static onceward_client *client_on(onceward_store_table table) {
  onceward_client *client;
  OK(onceward_client_new(&table, &client));
  return client;
}

static void test_sound_and_unsound(onceward_store_table (*make)(memory *)) {
  memory store = {0};
  onceward_client *client = client_on(make(&store));
  onceward_bytes report;
  bool is_sound;
  OK(onceward_client_conformance(client, "", &is_sound, &report));
  CHECK(says(&report, is_sound ? "checks" : "it is sound") && !store.objects);
  test_streams(client);
  test_checkpoints(client);
  test_sinks(client);

  store.ignores_conditions = true;
  OK(onceward_client_conformance(client, "", &is_sound, NULL));
  CHECK(!is_sound);
  onceward_client_free(client);
  CHECK(store.is_released);
}

static void test_a_failure_and_damage(void) {
  memory store = {0};
  onceward_client *client = client_on(memory_disk(&store));
  onceward_stream *stream, *recovered;
  onceward_bytes handle, later;
  OK(onceward_client_open(client, "file", NULL, &stream));
  OK(onceward_stream_write(stream, BYTES("bytes")));
  OK(onceward_stream_persist(stream, &handle));

  store.append_fault = ONCEWARD_FAULT_NO_SPACE;
  OK(onceward_stream_write(stream, BYTES("more")));
  onceward_error *error = onceward_stream_persist(stream, &later);
  CHECK(error->kind == ONCEWARD_KIND_REFUSED && error->store_number == ENOSPC && !later.data);
  CHECK(strstr(error->message, "the card is full") && strstr(error->object, "memory:"));
  FAILS(error, "no-space");
  store.append_fault = ONCEWARD_OK;
  FAILS(onceward_stream_commit(stream, NULL), "poisoned");

  store.objects->size = 2;
  error = onceward_client_recover(client, handle.data, handle.size, NULL, &recovered);
  CHECK(error->kind == ONCEWARD_KIND_DAMAGED && !recovered);
  CHECK(error->has_values && error->expected == 5 && error->found == 2);
  FAILS(error, "wrong-length");

  onceward_client_free(client);
  CHECK(!store.is_released);
  onceward_stream_free(stream);
  CHECK(store.is_released);
  onceward_bytes_free(&handle);
}

static onceward_fault say_nothing(void *store, const char *name, onceward_reply *reply) {
  (void)store, (void)name, (void)reply;
  return ONCEWARD_OK;
}

static onceward_fault say_nonsense(void *store, const char *name, onceward_reply *reply) {
  (void)store, (void)name;
  onceward_reply_failure(reply, "\xff", 0);
  return -77;
}

static onceward_fault give_null(void *store, const char *name, onceward_reply *reply) {
  (void)store, (void)name;
  onceward_reply_entry(reply, NULL);
  return ONCEWARD_OK;
}

static void test_flawed_callbacks(void) {
  onceward_fault (*flawed[])(void *, const char *, onceward_reply *) = {say_nothing, say_nonsense,
                                                                        give_null};
  for (int i = 0; i < 3; i++) {
    memory store = {0};
    onceward_store_table table = memory_disk(&store);
    table.stat = flawed[i];
    onceward_client *client = client_on(table);
    FAILS(onceward_client_status(client, "file", NULL, NULL), "store-failed");
    onceward_client_free(client);
  }

  memory store = {0};
  onceward_client *client;
  onceward_store_table table = memory_disk(&store);
  onceward_append_table lacking = *table.append;
  lacking.rename = NULL;
  table.multipart = memory_bucket(&store).multipart;
  FAILS(onceward_client_new(&table, &client), "bad-argument");
  table.multipart = NULL;
  table.append = &lacking;
  onceward_error *error = onceward_client_new(&table, &client);
  CHECK(strstr(error->message, "`rename`") && !store.is_released);
  FAILS(error, "bad-argument");
}

static void test_a_token(void) {
  memory store = {0};
  onceward_client *client = client_on(memory_disk(&store));
  onceward_cancel *token = onceward_cancel_new();
  onceward_stream *stream;
  onceward_cancel_attach(token);
  OK(onceward_client_status(client, "file", NULL, NULL));
  onceward_cancel_trigger(token);
  onceward_cancel_free(token);
  FAILS(onceward_client_open(client, "file", NULL, &stream), "interrupted");
  CHECK(!store.objects);
  onceward_cancel_attach(NULL);
  OK(onceward_client_status(client, "file", NULL, NULL));
  onceward_client_free(client);
}

void test_callbacks(const char *url) {
  (void)url;
  test_sound_and_unsound(memory_disk);
  test_sound_and_unsound(memory_bucket);
  test_a_failure_and_damage();
  test_flawed_callbacks();
  test_a_token();
}
