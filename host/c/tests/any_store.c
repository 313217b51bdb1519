// Streams, checkpoints and sinks, on whichever store.
#include "check.h"

void test_streams(const onceward_client *client) {
  onceward_stream *stream;
  onceward_bytes handle, sealed, report;
  OK(onceward_client_open(client, "a/file", NULL, &stream));
  OK(onceward_stream_write(stream, BYTES("one")));
  OK(onceward_stream_persist(stream, &handle));
  OK(onceward_stream_write(stream, BYTES(" lost")));
  onceward_stream_free(stream);
  CHECK(published_size(client, "a/file") == -1);
  OK(onceward_handle_describe(handle.data, handle.size, &report));
  CHECK(says(&report, "\"target\":\"a/file\",\"length\":3"));

  uint64_t position;
  bool is_new, is_sound;
  OK(onceward_client_recover(client, handle.data, handle.size, NULL, &stream));
  OK(onceward_stream_position(stream, &position));
  CHECK(position == 3);
  OK(onceward_stream_write(stream, BYTES(" two")));
  OK(onceward_stream_seal(stream, &sealed));
  OK(onceward_client_verify(client, "a", NULL, &is_sound, NULL));
  CHECK(is_sound);
  OK(onceward_stream_commit(stream, &is_new));
  CHECK(is_new && published_size(client, "a/file") == 7);
  OK(onceward_client_commit(client, sealed.data, sealed.size, &is_new));
  CHECK(!is_new);
  onceward_stream_free(stream);
  onceward_bytes_free(&handle);
  onceward_bytes_free(&sealed);

  OK(onceward_client_open(client, "a/file", NULL, &stream));
  OK(onceward_stream_write(stream, BYTES("other")));
  onceward_error *error = onceward_stream_commit(stream, NULL);
  CHECK(error->kind == ONCEWARD_KIND_CONFLICT && strstr(error->object, "a/file"));
  FAILS(error, "target-differs");
  OK(onceward_stream_discard(stream));
  onceward_stream_free(stream);

  OK(onceward_client_open(client, "a/file", "{\"overwrite\": true}", &stream));
  OK(onceward_stream_write(stream, BYTES("other")));
  OK(onceward_stream_commit(stream, NULL));
  CHECK(published_size(client, "a/file") == 5);
  onceward_stream_free(stream);

  OK(onceward_client_open(client, "b/left", NULL, &stream));
  OK(onceward_stream_write(stream, BYTES("four")));
  OK(onceward_stream_persist(stream, &handle));
  onceward_stream_free(stream);
  OK(onceward_client_gc(client, "b", NULL, &report));
  CHECK(says(&report, "\"freed_bytes\":0"));
  OK(onceward_client_gc(client, "b", "{\"older_than\": 0}", &report));
  CHECK(says(&report, "\"freed_bytes\":4"));
  FAILS(onceward_client_recover(client, handle.data, handle.size, NULL, &stream), "missing");
  OK(onceward_client_discard(client, handle.data, handle.size));
  onceward_bytes_free(&handle);
}

// Gives as many bytes of 'x' as the context says.
static int64_t give_letters(void *context, void *buffer, size_t capacity) {
  size_t *left = context;
  size_t count = *left < capacity ? *left : capacity;
  memset(buffer, 'x', count);
  *left -= count;
  return (int64_t)count;
}

static void check_reads(const onceward_checkpoint *checkpoint, const char *blob, size_t size) {
  static char buffer[70000];
  onceward_reader *reader;
  size_t count, total = 0;
  OK(onceward_checkpoint_read(checkpoint, blob, &reader));
  do {
    OK(onceward_reader_read(reader, buffer, sizeof buffer, &count));
    CHECK(count == 0 || (buffer[0] == 'x' && buffer[count - 1] == 'x'));
    total += count;
  } while (count == sizeof buffer);
  CHECK(total == size);
  onceward_reader_free(reader);
}

void test_checkpoints(const onceward_client *client) {
  onceward_job *job, *successor;
  onceward_checkpoint *latest;
  onceward_draft *draft;
  onceward_bytes report;
  size_t left = 300000;
  OK(onceward_checkpoints_take_over(client, "job", "{\"retain\": 3}", &job, &latest));
  CHECK(!latest);
  OK(onceward_job_begin(job, &draft));
  OK(onceward_draft_write(draft, BYTES("x")));
  OK(onceward_draft_add_blob(draft, "table", give_letters, &left));
  OK(onceward_draft_save(draft, NULL));
  onceward_draft_free(draft);

  bool is_shared;
  OK(onceward_job_begin(job, &draft));
  OK(onceward_draft_write(draft, BYTES("xx")));
  OK(onceward_draft_share_blob(draft, "other", &is_shared));
  CHECK(!is_shared);
  OK(onceward_draft_share_blob(draft, "table", &is_shared));
  CHECK(is_shared);
  OK(onceward_draft_save(draft, NULL));
  onceward_draft_free(draft);

  OK(onceward_checkpoints_take_over(client, "job", NULL, &successor, &latest));
  check_reads(latest, NULL, 2);
  check_reads(latest, "table", 300000);
  OK(onceward_checkpoint_describe(latest, &report));
  CHECK(says(&report, "\"blobs\":{\"table\":300000}"));
  FAILS(onceward_job_finish(job, false, NULL), "fenced");
  OK(onceward_job_finish(successor, false, NULL));
  onceward_checkpoint_free(latest);
  onceward_job_free(job);
  onceward_job_free(successor);

  onceward_bytes plan;
  OK(onceward_checkpoints_savepoint(client, "job", NULL, client, "saved", NULL));
  OK(onceward_checkpoints_plan_rollback(client, "job", NULL, &plan));
  OK(onceward_checkpoints_roll_back(client, "job", plan.data, NULL));
  OK(onceward_checkpoints_load(client, "job", NULL, &latest));
  check_reads(latest, NULL, 1);
  onceward_checkpoint_free(latest);
  onceward_bytes_free(&plan);

  OK(onceward_checkpoints_delete_all(client, "job", NULL));
  OK(onceward_checkpoints_load(client, "job", NULL, &latest));
  CHECK(!latest);
  OK(onceward_checkpoints_restore(client, "job", client, "saved", NULL, false, NULL));
  OK(onceward_checkpoints_load(client, "job", NULL, &latest));
  check_reads(latest, NULL, 2);
  onceward_checkpoint_free(latest);
}

static void count_entry(void *context, const char *key, const void *value, size_t size) {
  CHECK(strcmp(key, "kept") == 0 && size == 5 && memcmp(value, "value", 5) == 0);
  ++*(int *)context;
}

void test_sinks(const onceward_client *client) {
  const char *options = "{\"suffix\": \".csv\", \"header\": \"id\\n\"}";
  onceward_sink *sink, *successor;
  onceward_bytes position, report, partition;
  OK(onceward_partition_name("host", BYTES("../a\0b"), &partition));
  CHECK(strcmp(partition.data, "host=..%2Fa%00b") == 0);

  OK(onceward_sink_open(client, "out", options, NULL, NULL, &sink, &position));
  CHECK(!position.data);
  OK(onceward_sink_write(sink, partition.data, BYTES("1\n")));
  OK(onceward_sink_set_entry(sink, "kept", BYTES("value")));
  OK(onceward_sink_set_entry(sink, "removed", BYTES("value")));
  OK(onceward_sink_set_entry(sink, "removed", NULL, 0));
  OK(onceward_sink_checkpoint(sink, NULL, 0, NULL));
  OK(onceward_sink_write(sink, partition.data, BYTES("lost\n")));
  OK(onceward_sink_check(sink));

  int entries = 0;
  OK(onceward_sink_open(client, "out", options, NULL, NULL, &successor, &position));
  CHECK(position.data && position.size == 0);
  onceward_bytes_free(&position);
  OK(onceward_sink_read_entries(successor, count_entry, &entries));
  CHECK(entries == 1);
  FAILS(onceward_sink_check(sink), "fenced");
  FAILS(onceward_sink_close(sink), "unsaved");
  onceward_sink_free(sink);
  sink = successor;

  const uint32_t ends[] = {2, 5};
  onceward_stream *whole;
  OK(onceward_sink_write_batch(sink, partition.data, BYTES("2\n30\n"), ends, 2));
  OK(onceward_sink_begin_file(sink, NULL, ".bin", &whole));
  OK(onceward_stream_write(whole, BYTES("footer")));
  OK(onceward_sink_add_file(sink, whole));
  onceward_stream_free(whole);
  OK(onceward_sink_roll(sink));
  OK(onceward_sink_prepare(sink, 1, BYTES("first")));
  OK(onceward_sink_abort(sink, 1));
  OK(onceward_sink_prepare(sink, 2, BYTES("second")));
  OK(onceward_sink_commit(sink, 2, &report));
  CHECK(says(&report, "out/host=..%2Fa%00b/part-00000000000000000001.csv\",\"bytes\":10}"));
  CHECK(published_size(client, "out/part-00000000000000000002.bin") == 6);

  OK(onceward_sink_set_header(sink, BYTES("name\n")));
  OK(onceward_sink_write(sink, NULL, BYTES("a\n")));
  CHECK(!onceward_sink_wants_checkpoint(sink));
  OK(onceward_sink_finish(sink, BYTES("end"), NULL));
  CHECK(published_size(client, "out/part-00000000000000000003.csv") == 7);
  onceward_sink_free(sink);
  onceward_bytes_free(&partition);
}
