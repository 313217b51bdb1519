// Writes a file for each line of input: who, path, record size, records, records between persists.
#include <onceward.h>
#include <stdio.h>
#include <stdlib.h>

static void check(onceward_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", error->message);
    exit(1);
  }
}

int main(void) {
  static char path[4096], record[1 << 20];
  size_t size, count, persist_every;
  for (size_t i = 0; i < sizeof record; i++) {
    record[i] = (char)rand();
  }
  onceward_stores *stores;
  check(onceward_stores_new(NULL, &stores));

  while (scanf("%*s %4095[^\t] %zu %zu %zu", path, &size, &count, &persist_every) == 4 &&
         size <= sizeof record) {
    onceward_stream *stream;
    check(onceward_stores_open(stores, path, NULL, &stream));
    for (size_t written = 1; written <= count; written++) {
      check(onceward_stream_write(stream, record, size));
      if (written % persist_every == 0 || written == count) {
        onceward_bytes handle;
        check(onceward_stream_persist(stream, &handle));
        onceward_bytes_free(&handle);
      }
    }
    check(onceward_stream_commit(stream, NULL));
    onceward_stream_free(stream);
    puts("ok ");
    fflush(stdout);
  }
  onceward_stores_free(stores);
  return 0;
}
