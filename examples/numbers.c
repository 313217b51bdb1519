// Writes each number once, into files of 250, however often it is killed.
#include <onceward.h>
#include <stdio.h>
#include <stdlib.h>

static void check(onceward_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", error->message);
    exit((int)error->kind);
  }
}

// Gives the next number, and the file that was open at the checkpoint.
static int restore(onceward_job *job, onceward_checkpoint *latest, onceward_stream **file) {
  char state[16] = {0};
  size_t count;
  onceward_reader *reader;
  check(onceward_checkpoint_read(latest, NULL, &reader));
  check(onceward_reader_read(reader, state, sizeof state - 1, &count));
  onceward_reader_free(reader);

  if (onceward_checkpoint_stream_count(latest) > 0) {
    onceward_bytes handle;
    check(onceward_checkpoint_stream(latest, 0, &handle));
    check(onceward_job_recover(job, handle.data, handle.size, NULL, file));
    onceward_bytes_free(&handle);
  }
  return atoi(state);
}

// Saves the next number together with the file, and publishes that if it is full.
static void save(onceward_job *job, int next, onceward_stream *file, bool is_full) {
  char state[16];
  onceward_bytes handle;
  onceward_draft *draft;
  check(onceward_job_begin(job, &draft));
  check(onceward_draft_write(draft, state, (size_t)sprintf(state, "%d", next)));
  if (is_full) {
    check(onceward_stream_seal(file, &handle));
    check(onceward_draft_add_file(draft, handle.data, handle.size));
  } else {
    check(onceward_stream_persist(file, &handle));
    check(onceward_draft_add_stream(draft, handle.data, handle.size));
  }
  check(onceward_draft_save(draft, NULL));
  onceward_draft_free(draft);
  onceward_bytes_free(&handle);
}

int main(int count, char **arguments) {
  onceward_stores *stores;
  onceward_client *client;
  onceward_job *job;
  onceward_checkpoint *latest;
  check(onceward_stores_new(NULL, &stores));
  check(onceward_stores_client(stores, count > 1 ? arguments[1] : ".", &client));
  check(onceward_checkpoints_take_over(client, "state", NULL, &job, &latest));

  onceward_stream *file = NULL;
  int next = latest ? restore(job, latest, &file) : 0;
  while (next < 1020) {
    char text[32];
    if (!file) {
      sprintf(text, "out/from-%04d.txt", next);
      check(onceward_job_open(job, text, NULL, &file));
    }
    for (int end = next + 10; next < end; next++) {
      check(onceward_stream_write(file, text, (size_t)sprintf(text, "%d\n", next)));
    }

    bool is_full = next % 250 == 0 || next == 1020;
    save(job, next, file, is_full);
    if (is_full) {
      onceward_stream_free(file);
      file = NULL;
    }
  }

  check(onceward_job_finish(job, false, NULL));
  onceward_checkpoint_free(latest);
  onceward_job_free(job);
  onceward_client_free(client);
  onceward_stores_free(stores);
  return 0;
}
