// Null arguments, bad ones, and calls on objects that have ended.
#include "check.h"

#define REFUSED(call) FAILS((call), "bad-argument")

static void test_null_objects(void) {
  onceward_stores *stores;
  onceward_client *client;
  onceward_stream *stream;
  onceward_job *job;
  onceward_checkpoint *checkpoint;
  onceward_draft *draft;
  onceward_reader *reader;
  onceward_sink *sink;
  onceward_bytes bytes;
  uint64_t position;
  size_t count;
  bool flag;

  REFUSED(onceward_stores_new(NULL, NULL));
  REFUSED(onceward_stores_new("{\"no such\": 1}", &stores));
  REFUSED(onceward_stores_client(NULL, ".", &client));
  REFUSED(onceward_stores_open(NULL, "a", NULL, &stream));
  REFUSED(onceward_stores_recover(NULL, "a", "", 0, NULL, &stream));
  REFUSED(onceward_stores_commit(NULL, "a", "", 0, NULL));
  REFUSED(onceward_stores_discard(NULL, "a", "", 0));
  REFUSED(onceward_client_new(NULL, &client));
  REFUSED(onceward_client_new(&(onceward_store_table){0}, &client));
  REFUSED(onceward_client_open(NULL, "a", NULL, &stream));
  REFUSED(onceward_client_recover(NULL, "", 0, NULL, &stream));
  REFUSED(onceward_client_commit(NULL, "", 0, NULL));
  REFUSED(onceward_client_discard(NULL, "", 0));
  REFUSED(onceward_client_status(NULL, "", NULL, NULL));
  REFUSED(onceward_client_verify(NULL, "", NULL, NULL, NULL));
  REFUSED(onceward_client_gc(NULL, "", NULL, NULL));
  REFUSED(onceward_client_conformance(NULL, "", NULL, NULL));
  REFUSED(onceward_stream_write(NULL, "", 0));
  REFUSED(onceward_stream_position(NULL, &position));
  REFUSED(onceward_stream_persist(NULL, &bytes));
  REFUSED(onceward_stream_seal(NULL, &bytes));
  REFUSED(onceward_stream_commit(NULL, NULL));
  REFUSED(onceward_stream_discard(NULL));
  REFUSED(onceward_handle_describe(NULL, 1, NULL));
  REFUSED(onceward_checkpoints_take_over(NULL, "", NULL, &job, &checkpoint));
  REFUSED(onceward_checkpoints_load(NULL, "", NULL, &checkpoint));
  REFUSED(onceward_checkpoints_delete(NULL, "", NULL, NULL));
  REFUSED(onceward_checkpoints_delete_all(NULL, "", NULL));
  REFUSED(onceward_checkpoints_savepoint(NULL, "", NULL, NULL, "", NULL));
  REFUSED(onceward_checkpoints_restore(NULL, "", NULL, "", NULL, false, NULL));
  REFUSED(onceward_checkpoints_plan_rollback(NULL, "", NULL, NULL));
  REFUSED(onceward_checkpoints_roll_back(NULL, "", NULL, NULL));
  REFUSED(onceward_checkpoint_describe(NULL, NULL));
  REFUSED(onceward_checkpoint_stream(NULL, 0, &bytes));
  REFUSED(onceward_checkpoint_read(NULL, NULL, &reader));
  REFUSED(onceward_reader_read(NULL, NULL, 0, &count));
  REFUSED(onceward_job_open(NULL, "a", NULL, &stream));
  REFUSED(onceward_job_recover(NULL, "", 0, NULL, &stream));
  REFUSED(onceward_job_begin(NULL, &draft));
  REFUSED(onceward_job_delete(NULL, NULL, NULL));
  REFUSED(onceward_job_finish(NULL, false, NULL));
  REFUSED(onceward_draft_write(NULL, "", 0));
  REFUSED(onceward_draft_add_blob(NULL, "a", NULL, NULL));
  REFUSED(onceward_draft_share_blob(NULL, "a", &flag));
  REFUSED(onceward_draft_add_stream(NULL, "", 0));
  REFUSED(onceward_draft_add_file(NULL, "", 0));
  REFUSED(onceward_draft_save(NULL, NULL));
  REFUSED(onceward_sink_open(NULL, "", NULL, NULL, NULL, &sink, &bytes));
  REFUSED(onceward_sink_write(NULL, NULL, "", 0));
  REFUSED(onceward_sink_write_batch(NULL, NULL, "", 0, NULL, 0));
  REFUSED(onceward_sink_set_header(NULL, "", 0));
  REFUSED(onceward_sink_roll(NULL));
  REFUSED(onceward_sink_checkpoint(NULL, "", 0, NULL));
  REFUSED(onceward_sink_finish(NULL, "", 0, NULL));
  REFUSED(onceward_sink_prepare(NULL, 1, "", 0));
  REFUSED(onceward_sink_commit(NULL, 1, NULL));
  REFUSED(onceward_sink_abort(NULL, 1));
  REFUSED(onceward_sink_check(NULL));
  REFUSED(onceward_sink_begin_file(NULL, NULL, "", &stream));
  REFUSED(onceward_sink_add_file(NULL, NULL));
  REFUSED(onceward_sink_set_entry(NULL, "a", NULL, 0));
  REFUSED(onceward_sink_read_entries(NULL, NULL, NULL));
  REFUSED(onceward_sink_close(NULL));
  REFUSED(onceward_partition_name(NULL, "", 0, &bytes));
  CHECK(!onceward_sink_wants_checkpoint(NULL) && onceward_checkpoint_stream_count(NULL) == 0);
  CHECK(!stores && !client && !stream && !job && !checkpoint && !draft && !reader && !sink);

  onceward_bytes_free(&bytes);
  onceward_bytes_free(NULL);
  onceward_error_free(NULL);
  onceward_cancel_trigger(NULL);
  onceward_cancel_free(NULL);
  onceward_stores_free(NULL);
  onceward_client_free(NULL);
  onceward_stream_free(NULL);
  onceward_checkpoint_free(NULL);
  onceward_reader_free(NULL);
  onceward_job_free(NULL);
  onceward_draft_free(NULL);
  onceward_sink_free(NULL);
  onceward_log_to(NULL, NULL);
  onceward_reply_failure(NULL, NULL, 0);
  onceward_reply_entry(NULL, NULL);
  onceward_reply_text(NULL, NULL);
  onceward_reply_part(NULL, 0, NULL);
  onceward_reply_upload(NULL, NULL, 0);
}

static void test_a_stream(const onceward_client *client) {
  onceward_stream *stream;
  onceward_bytes handle;
  REFUSED(onceward_client_open(client, NULL, NULL, &stream));
  REFUSED(onceward_client_open(client, "\xff", NULL, &stream));
  REFUSED(onceward_client_open(client, "a", NULL, NULL));
  REFUSED(onceward_client_open(client, "a", "{", &stream));
  REFUSED(onceward_client_open(client, "a", "{\"overwrite\": 1}", &stream));
  REFUSED(onceward_client_open(client, "a", "[true]", &stream));
  FAILS(onceward_client_open(client, "../a", NULL, &stream), "bad-name");
  FAILS(onceward_client_recover(client, BYTES("no handle"), NULL, &stream), "handle-foreign");

  OK(onceward_client_open(client, "a", NULL, &stream));
  REFUSED(onceward_stream_write(stream, NULL, 1));
  REFUSED(onceward_stream_write(stream, "", (size_t)-1));
  REFUSED(onceward_stream_seal(stream, NULL));
  OK(onceward_stream_write(stream, NULL, 0));
  OK(onceward_stream_write(stream, BYTES("ab")));
  OK(onceward_stream_seal(stream, &handle));
  onceward_bytes_free(&handle);
  onceward_bytes_free(&handle);
  REFUSED(onceward_stream_write(stream, BYTES("c")));
  OK(onceward_stream_commit(stream, NULL));
  REFUSED(onceward_stream_persist(stream, &handle));
  OK(onceward_stream_discard(stream));
  CHECK(published_size(client, "a") == 2);
  onceward_stream_free(stream);
}

static int64_t call_back_in(void *draft, void *buffer, size_t capacity) {
  (void)buffer;
  REFUSED(onceward_draft_save(draft, NULL));
  return (int64_t)capacity + 1;
}

static void test_a_job(const onceward_client *client) {
  onceward_job *job;
  onceward_checkpoint *latest;
  onceward_draft *draft, *second;
  onceward_reader *reader;
  onceward_bytes handle;
  REFUSED(onceward_checkpoints_take_over(client, "job", NULL, &job, NULL));
  OK(onceward_checkpoints_take_over(client, "job", NULL, &job, &latest));
  OK(onceward_job_begin(job, &draft));
  REFUSED(onceward_job_begin(job, &second));
  FAILS(onceward_draft_add_blob(draft, "blob", call_back_in, draft), "input-failed");
  FAILS(onceward_draft_save(draft, NULL), "input-failed");
  REFUSED(onceward_draft_write(draft, BYTES("a")));
  onceward_draft_free(draft);

  OK(onceward_job_begin(job, &draft));
  onceward_job_free(job);
  OK(onceward_draft_save(draft, NULL));
  onceward_draft_free(draft);

  OK(onceward_checkpoints_take_over(client, "job", NULL, &job, &latest));
  REFUSED(onceward_checkpoint_stream(latest, 0, &handle));
  FAILS(onceward_checkpoint_read(latest, "blob", &reader), "not-found");
  REFUSED(onceward_job_delete(job, "no id", NULL));
  OK(onceward_job_finish(job, true, NULL));
  REFUSED(onceward_job_begin(job, &draft));
  onceward_job_free(job);
  onceward_checkpoint_free(latest);
}

static void test_a_sink(const onceward_client *client) {
  onceward_sink *sink, *other;
  onceward_stream *whole, *plain;
  onceward_bytes bytes;
  const uint32_t beyond[] = {9, 2};
  REFUSED(onceward_sink_open(client, "out", NULL, NULL, "state", &sink, &bytes));
  OK(onceward_sink_open(client, "out", NULL, NULL, NULL, &sink, &bytes));
  OK(onceward_sink_open(client, "other", NULL, client, "state", &other, &bytes));
  FAILS(onceward_sink_write(sink, "../up", BYTES("a\n")), "bad-name");
  FAILS(onceward_partition_check(".hidden"), "bad-name");
  REFUSED(onceward_sink_write_batch(sink, NULL, BYTES("a\n"), beyond, 2));
  REFUSED(onceward_sink_write_batch(sink, NULL, BYTES("a\n"), NULL, 1));
  REFUSED(onceward_sink_finish(sink, NULL, 1, NULL));

  OK(onceward_sink_begin_file(sink, NULL, "", &whole));
  OK(onceward_client_open(client, "plain", NULL, &plain));
  REFUSED(onceward_stream_seal(whole, &bytes));
  REFUSED(onceward_stream_commit(whole, NULL));
  REFUSED(onceward_sink_add_file(other, whole));
  REFUSED(onceward_sink_add_file(sink, plain));
  OK(onceward_stream_commit(plain, NULL));
  OK(onceward_stream_write(whole, BYTES("abc")));
  OK(onceward_sink_add_file(sink, whole));
  REFUSED(onceward_sink_add_file(sink, whole));

  OK(onceward_sink_finish(sink, NULL, 0, NULL));
  CHECK(published_size(client, "out/part-00000000000000000001") == 3);
  REFUSED(onceward_sink_write(sink, NULL, BYTES("a\n")));
  onceward_sink_free(sink);
  onceward_sink_free(other);
  onceward_stream_free(whole);
  onceward_stream_free(plain);
}

void test_misuse(const char *url) {
  test_null_objects();
  onceward_client *client = client_at(url);
  test_a_stream(client);
  test_a_job(client);
  test_a_sink(client);
  onceward_client_free(client);
}
