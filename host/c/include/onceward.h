// onceward: files that survive crashes and appear exactly once. This header is generated from host/c/src.
//
// These rules hold for every call that does not say otherwise.
//
// Errors. A call that can fail returns NULL on success, or an error that you own: onceward_error_free. A null
// argument, or an object that has ended, gives the code "bad-argument". After a failure every result is NULL,
// empty, false or zero.
//
// Ownership. Arguments are borrowed for the call alone. You own each object and each onceward_bytes that a call
// gives, and pass it once to the `_free` function of its type. Those take NULL too. No object needs another to
// stay alive, so free them in any order. Freeing never publishes, and is as harmless as a crash.
//
// Threads. Calls block, and any thread with 1 MiB of stack may make them. Each type says whether threads can share
// it. If they cannot, a call that meets another fails and changes nothing. Free an object only once no call is
// using it. The child of a fork must neither use nor free what its parent made. No signal handler is set.
//
// Text ends in a NUL, and is UTF-8 unless it is a path. Bytes are a pointer and a size, and the pointer may be NULL
// if the size is 0. `options` is a JSON object, or NULL for the defaults; its times are in seconds. A `report` is
// a JSON text, and may be NULL if you do not want it.

#ifndef ONCEWARD_H
#define ONCEWARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A regular file or an object.
#define ONCEWARD_ENTRY_OBJECT 0

// A directory or a common prefix.
#define ONCEWARD_ENTRY_DIRECTORY 1

// A link, a device or anything else. It is never read, replaced or deleted.
#define ONCEWARD_ENTRY_OTHER 2

// What to do about an error. Each value is the command's exit code for it.
typedef enum {
  // Fix the call or the input.
  ONCEWARD_KIND_INVALID = 2,
  // Try again as it is.
  ONCEWARD_KIND_UNAVAILABLE = 3,
  // Fix the storage, then try again. Nothing is lost.
  ONCEWARD_KIND_REFUSED = 4,
  // Trying again cannot help: repair it, restore the bytes or roll back.
  ONCEWARD_KIND_DAMAGED = 5,
  // The target holds other bytes.
  ONCEWARD_KIND_CONFLICT = 6,
  // A newer writer has taken over: stop.
  ONCEWARD_KIND_FENCED = 7,
  // Choose how to settle it.
  ONCEWARD_KIND_INDETERMINATE = 8,
} onceward_kind;

// A token that ends calls. Threads can share it.
typedef struct onceward_cancel onceward_cancel;

// A saved checkpoint: a job's state, its blobs, and the handles of its open streams. Threads can share it.
typedef struct onceward_checkpoint onceward_checkpoint;

// Works on one store, and names everything from that store's root, as in "day=1/report.csv". The root itself is "".
// Threads can share it.
typedef struct onceward_client onceward_client;

// A checkpoint being put together. After a failure it can only be freed. One thread uses it at a time.
typedef struct onceward_draft onceward_draft;

// The one writer of a directory of checkpoints. Once another takes over, every call is "fenced". One thread uses it at
// a time. Its streams and its draft may be on other threads.
typedef struct onceward_job onceward_job;

// The bytes of a state or a blob. One thread uses it at a time.
typedef struct onceward_reader onceward_reader;

// Collects a callback's answer, and copies all that it is given. It belongs to that one call, and its thread.
typedef struct onceward_reply onceward_reply;

// Takes records, and publishes them in numbered files, each record once. Opening it again fences this one. One thread
// uses it at a time.
//
// An argument that is refused changes nothing. After any other failure, open the sink again, and go on from the
// position that it then gives.
typedef struct onceward_sink onceward_sink;

// Opens files and clients by their paths or URLs: "data/report.csv", "file:///data/report.csv" or
// "s3://bucket/report.csv". It keeps the connections to each bucket, so make one. Threads can share it.
typedef struct onceward_stores onceward_stores;

// A file being written. Nothing is durable before it is persisted, and nothing is visible before it is committed.
// One thread uses it at a time.
typedef struct onceward_stream onceward_stream;

// Bytes that a call gives you: a handle, a position or a text. A NUL follows them, which `size` does not count.
// `data` is NULL if there are none, which is not the same as a size of 0.
typedef struct {
  char *data;
  size_t size;
} onceward_bytes;

// Why a call failed. Read it from any thread, and change nothing in it. No text is NULL, and all go when it is freed.
typedef struct {
  onceward_kind kind;
  // What happened, such as "target-differs". Later versions may add codes.
  const char *code;
  // The path or URL that it is about. It may be empty.
  const char *object;
  // One line for people, with the object, the cause and the remedy.
  const char *message;
  // The next step, alone.
  const char *remedy;
  // Whether there is a length or a checksum that was `expected`, and one that was `found`.
  bool has_values;
  uint64_t expected;
  uint64_t found;
  // What your store gave to onceward_reply_failure, if that led to this error. Otherwise 0.
  int64_t store_number;
} onceward_error;

// What a callback returns: ONCEWARD_OK, or the ONCEWARD_FAULT_ that fits.
typedef int32_t onceward_fault;

// What a store like a disk adds. Nothing here is durable until it is synced.
typedef struct {
  // Creates an empty file, and sets `file` to any number of yours. EXISTS if the name is taken.
  onceward_fault (*create)(void *context, const char *name, uint64_t *file, onceward_reply *reply);
  // Adds all the bytes at the end.
  onceward_fault (*append)(void *context,
                           uint64_t file,
                           const void *data,
                           size_t size,
                           onceward_reply *reply);
  // Makes the file's bytes durable. Never try again after a failure: a second sync can succeed with the data gone.
  onceward_fault (*sync)(void *context, uint64_t file, onceward_reply *reply);
  // Releases the file, without a sync.
  void (*close)(void *context, uint64_t file);
  // Makes durable the bytes of a file that someone else wrote.
  onceward_fault (*sync_existing)(void *context, const char *name, onceward_reply *reply);
  // Makes durable the names directly in a directory.
  onceward_fault (*sync_directory)(void *context, const char *directory, onceward_reply *reply);
  // Gives a file another name in one step. If `version` is "", `to` must be free, or it is EXISTS. Otherwise `to` must
  // have that version, or it is CHANGED. A store that cannot overwrite says UNSUPPORTED to that.
  onceward_fault (*rename)(void *context,
                           const char *from,
                           const char *to,
                           const char *version,
                           onceward_reply *reply);
  // Removes a directory if it is empty, and else does nothing. It may be NULL.
  void (*remove_empty_directory)(void *context, const char *directory);
} onceward_append_table;

// What a store like a bucket adds. Whatever succeeds here is durable, except an open upload.
//
// A `version` is a condition, which is checked in one step with the write. NULL is none. With "" the name must be
// free, or it is EXISTS. With any other it must have that version, or it is CHANGED. A `token` that is not "" is stored
// with the object, and `stat` gives it back.
typedef struct {
  // Bytes in each part that is sent, bytes in the largest part, and parts in an upload. Each is S3's if it is 0.
  uint32_t part_size;
  uint64_t max_part_size;
  uint32_t max_parts;
  // Writes a whole object.
  onceward_fault (*send)(void *context,
                         const char *name,
                         const void *data,
                         size_t size,
                         const char *token,
                         const char *version,
                         onceward_reply *reply);
  // Opens an upload, and gives its id with onceward_reply_text.
  onceward_fault (*begin)(void *context, const char *name, const char *token, onceward_reply *reply);
  // Uploads a part, numbered from 1. It gives a tag that differs for other bytes, with onceward_reply_text.
  onceward_fault (*send_part)(void *context,
                              const char *name,
                              const char *upload,
                              uint32_t number,
                              const void *data,
                              size_t size,
                              onceward_reply *reply);
  // The same, from a range of the object `source`, which must have `version` unless that is NULL.
  onceward_fault (*copy_part)(void *context,
                              const char *name,
                              const char *upload,
                              uint32_t number,
                              const char *source,
                              const char *version,
                              uint64_t offset,
                              uint64_t length,
                              onceward_reply *reply);
  // Makes the object from the parts with these tags, in one step. CHANGED if a part has another tag by now, and
  // NOT_FOUND if the upload is gone.
  onceward_fault (*complete)(void *context,
                             const char *name,
                             const char *upload,
                             const char *const *tags,
                             size_t count,
                             const char *version,
                             onceward_reply *reply);
  // Drops an upload and its parts. One that is gone already is a success.
  onceward_fault (*abort)(void *context, const char *name, const char *upload, onceward_reply *reply);
  // Calls onceward_reply_part for each part of an upload. NOT_FOUND if the upload is gone.
  onceward_fault (*parts)(void *context, const char *name, const char *upload, onceward_reply *reply);
  // Calls onceward_reply_upload for each open upload of exactly this name.
  onceward_fault (*uploads)(void *context, const char *name, onceward_reply *reply);
} onceward_multipart_table;

// A store of your own. It moves bytes and decides nothing. Test it with onceward_client_conformance.
//
// Names are UTF-8 and relative to the root, with "/" between their parts. The root is "". Directories come into being
// as objects need them. Each call must see what all finished calls have done, those of other processes too.
//
// A callback gets `context` first. Its other arguments are borrowed for the call. It runs on the thread that called
// the library, so on several at once if threads share the client. It must return, and must call nothing of the
// library but the `onceward_reply_` functions. None may be NULL unless it says so.
typedef struct {
  void *context;
  // Where the root is, for messages. It may be NULL.
  const char *location;
  // Creates an object, whole or not at all, and returns once it would survive a power cut. EXISTS if the name is
  // taken. Name a temporary object "<name>.<16 hex digits>.tmp", so that cleanup knows a leftover.
  onceward_fault (*put)(void *context,
                        const char *name,
                        const void *data,
                        size_t size,
                        onceward_reply *reply);
  // Fills the buffer from `offset`, unless the object ends first, and sets `count`. NOT_FOUND if there is no object.
  onceward_fault (*read)(void *context,
                         const char *name,
                         uint64_t offset,
                         void *buffer,
                         size_t capacity,
                         size_t *count,
                         onceward_reply *reply);
  // Describes a name with onceward_reply_entry, without following a link. NOT_FOUND if it is free.
  onceward_fault (*stat)(void *context, const char *name, onceward_reply *reply);
  // Calls onceward_reply_entry for each entry directly in `directory` whose own name starts with `prefix`, in any
  // order. A missing directory is empty.
  onceward_fault (*list)(void *context, const char *directory, const char *prefix, onceward_reply *reply);
  // Deletes one object. A name that is free already is a success.
  onceward_fault (*remove)(void *context, const char *name, onceward_reply *reply);
  // To hold streams, a store has one of these two. With neither it can read and verify checkpoints.
  const onceward_append_table *append;
  const onceward_multipart_table *multipart;
  // Called last, once the client and all that came from it are freed. It may be NULL.
  void (*release)(void *context);
} onceward_store_table;

// Puts up to `capacity` bytes in the buffer, and returns their count: 0 at the end, and -1 after a failure. It runs
// on the caller's thread, and must not call the library on the same job.
typedef int64_t (*onceward_source)(void *context, void *buffer, size_t capacity);

// Receives a message, which is borrowed for the call. Takeovers and recoveries are no warnings. Retries, outages
// and failed cleanups are.
typedef void (*onceward_listener)(void *context, bool is_warning, const char *message);

// Receives an entry of a sink's ledger, which is borrowed for the call. It runs on the caller's thread.
typedef void (*onceward_entry_visitor)(void *context, const char *key, const void *value, size_t size);

// What your store knows about a name. Leave at zero what it does not know.
typedef struct {
  // Its own name, without its directory. Only a listing needs it.
  const char *name;
  // One of ONCEWARD_ENTRY_.
  int32_t kind;
  uint64_t size;
  // When it last changed, in milliseconds since 1970.
  uint64_t modified_ms;
  // A tag that changes whenever the bytes do. Overwriting needs it.
  const char *version;
  // The token that the object was published with. A listing may leave it out.
  const char *token;
} onceward_entry;

// It succeeded.
#define ONCEWARD_OK 0

// The object or upload does not exist.
#define ONCEWARD_FAULT_NOT_FOUND 1

// The name is taken.
#define ONCEWARD_FAULT_EXISTS 2

// The object is not the version that was asked for.
#define ONCEWARD_FAULT_CHANGED 3

// No space or quota is left.
#define ONCEWARD_FAULT_NO_SPACE 4

// Permission is lacking.
#define ONCEWARD_FAULT_DENIED 5

// The store takes no writes.
#define ONCEWARD_FAULT_READ_ONLY 6

// Nothing happened, and a later try may work.
#define ONCEWARD_FAULT_TRANSIENT 7

// A write may have taken effect, or may still.
#define ONCEWARD_FAULT_OUTCOME_UNKNOWN 8

// The name or the store's settings can never work.
#define ONCEWARD_FAULT_INVALID 9

// The store cannot do this.
#define ONCEWARD_FAULT_UNSUPPORTED 10

// Any other failure. A number that is not listed means this too.
#define ONCEWARD_FAULT_FAILED 11

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". It is never freed.
const char *onceward_version(void);

// Frees the bytes and sets `data` to NULL, so it may be called twice.
void onceward_bytes_free(onceward_bytes *bytes);

// A new token. This cannot fail.
onceward_cancel *onceward_cancel_new(void);

// Ties the calls that this thread makes from now on to a token, or with NULL to none. The token may be freed while
// it is attached.
void onceward_cancel_attach(const onceward_cancel *cancel);

// From now on, the token's calls fail with "interrupted" in place of using or waiting for a store. That is as
// harmless as a crash. Any thread may call this, and so may a signal handler.
void onceward_cancel_trigger(const onceward_cancel *cancel);

// Frees a token.
void onceward_cancel_free(onceward_cancel *cancel);

// Loads the checkpoint `id` of a directory, and fences nobody. With a NULL `id` it gives the latest, or NULL if there
// is none. onceward_client_status lists the ids.
onceward_error *onceward_checkpoints_load(const onceward_client *client,
                                          const char *directory,
                                          const char *id,
                                          onceward_checkpoint **checkpoint);

// Takes a directory over, and deletes one checkpoint. The report lists what could not be deleted.
onceward_error *onceward_checkpoints_delete(const onceward_client *client,
                                            const char *directory,
                                            const char *id,
                                            onceward_bytes *report);

// Takes a directory over, publishes what is pending, and deletes all its checkpoints. The report lists what could
// not be published or deleted.
onceward_error *onceward_checkpoints_delete_all(const onceward_client *client,
                                                const char *directory,
                                                onceward_bytes *report);

// Copies the checkpoint `id`, or with NULL the latest, into a new savepoint, which may be in another store. The
// report is its id.
onceward_error *onceward_checkpoints_savepoint(const onceward_client *client,
                                               const char *directory,
                                               const char *id,
                                               const onceward_client *to_client,
                                               const char *to_directory,
                                               onceward_bytes *report);

// Takes a directory over, and saves as its latest a copy of a savepoint, or of another directory's checkpoint `id`
// or else latest. With `claim`, the original is deleted afterwards. The report is as from onceward_draft_save.
onceward_error *onceward_checkpoints_restore(const onceward_client *client,
                                             const char *directory,
                                             const onceward_client *from_client,
                                             const char *from_directory,
                                             const char *id,
                                             bool claim,
                                             onceward_bytes *report);

// Reports what a rollback to `id`, or with NULL to the newest sound checkpoint before the latest, would repeat. It
// changes nothing.
onceward_error *onceward_checkpoints_plan_rollback(const onceward_client *client,
                                                   const char *directory,
                                                   const char *id,
                                                   onceward_bytes *report);

// Takes a directory over, and carries out such a `plan`. The report lists what could not be deleted.
onceward_error *onceward_checkpoints_roll_back(const onceward_client *client,
                                               const char *directory,
                                               const char *plan,
                                               onceward_bytes *report);

// Reports a checkpoint's `id`, the size of each of its `blobs` by name, and the number of its `streams`.
onceward_error *onceward_checkpoint_describe(const onceward_checkpoint *checkpoint, onceward_bytes *report);

// How many open streams a checkpoint has; 0 for NULL.
size_t onceward_checkpoint_stream_count(const onceward_checkpoint *checkpoint);

// The handle of one of them. They are counted from 0, in the order in which they were added.
onceward_error *onceward_checkpoint_stream(const onceward_checkpoint *checkpoint,
                                           size_t index,
                                           onceward_bytes *handle);

// Opens one of a checkpoint's blobs, or with a NULL `blob` its state.
onceward_error *onceward_checkpoint_read(const onceward_checkpoint *checkpoint,
                                         const char *blob,
                                         onceward_reader **reader);

// Frees it.
void onceward_checkpoint_free(onceward_checkpoint *checkpoint);

// Fills the buffer. `count` is less than `capacity` only at the end. Damage shows as an error no later than the last
// byte, so trust none before that.
onceward_error *onceward_reader_read(const onceward_reader *reader,
                                     void *buffer,
                                     size_t capacity,
                                     size_t *count);

// Frees it.
void onceward_reader_free(onceward_reader *reader);

// The client for a store of your own. The tables and the location are copied. If this fails, `release` is not called.
onceward_error *onceward_client_new(const onceward_store_table *store,
                                    onceward_client **client);

// Starts a stream to `target`. Whether another file has that name is judged at the commit.
//
// Options: overwrite (the commit replaces the file that is there now), staging (a directory, in place of .onceward
// beside the target) and defer_checksums (a recovery checks lengths, and leaves the bytes to the commit).
onceward_error *onceward_client_open(const onceward_client *client,
                                     const char *target,
                                     const char *options,
                                     onceward_stream **stream);

// Checks the bytes that a handle covers, and goes on after them. It changes no stored byte, so it can be repeated,
// also from an older handle. It fails with "published" once the stream is committed.
//
// Options: defer_checksums, and resume_at (an earlier offset to go on from).
onceward_error *onceward_client_recover(const onceward_client *client,
                                        const void *handle,
                                        size_t size,
                                        const char *options,
                                        onceward_stream **stream);

// Publishes the bytes that a handle covers. It can be repeated after any failure or crash. `is_new`, which may be
// NULL, says whether this call published them.
onceward_error *onceward_client_commit(const onceward_client *client,
                                       const void *handle,
                                       size_t size,
                                       bool *is_new);

// Deletes all that a handle's stream has staged. A published file stays.
onceward_error *onceward_client_discard(const onceward_client *client, const void *handle, size_t size);

// Frees it. What it has opened goes on working.
void onceward_client_free(onceward_client *client);

// Frees an error.
void onceward_error_free(onceward_error *error);

// Fences the directory's writer, and publishes what it left pending. `latest` is NULL if there is no checkpoint.
// Otherwise move your source to the position in its state, and recover each of its streams.
//
// Options: retain (how many checkpoints are kept), and assume_published (it settles "gone" and "unconfirmed").
onceward_error *onceward_checkpoints_take_over(const onceward_client *client,
                                               const char *directory,
                                               const char *options,
                                               onceward_job **job,
                                               onceward_checkpoint **latest);

// As onceward_client_open, for a stream that the job's checkpoints publish. Cleanup spares it until it is freed.
// After that it lives on only if the next draft to be begun gets its handle.
onceward_error *onceward_job_open(const onceward_job *job,
                                  const char *target,
                                  const char *options,
                                  onceward_stream **stream);

// As onceward_client_recover, for one of a checkpoint's streams, on the same terms.
onceward_error *onceward_job_recover(const onceward_job *job,
                                     const void *handle,
                                     size_t size,
                                     const char *options,
                                     onceward_stream **stream);

// Starts a checkpoint. The draft before it must have been saved or freed.
onceward_error *onceward_job_begin(const onceward_job *job, onceward_draft **draft);

// Stops retaining one checkpoint. The report lists what could not be deleted.
onceward_error *onceward_job_delete(const onceward_job *job, const char *id, onceward_bytes *report);

// Ends the job, also if it fails. It publishes what is pending, and deletes the streams that no checkpoint has. With
// `delete_checkpoints` it deletes those too. The report lists what could not be deleted.
onceward_error *onceward_job_finish(const onceward_job *job,
                                    bool delete_checkpoints,
                                    onceward_bytes *report);

// Frees it. Its checkpoints stay.
void onceward_job_free(onceward_job *job);

// Adds bytes to the state, which may be of any size.
onceward_error *onceward_draft_write(const onceward_draft *draft, const void *data, size_t size);

// Writes a blob: bytes that later checkpoints can share by their name. It reads `source` to its end.
onceward_error *onceward_draft_add_blob(const onceward_draft *draft,
                                        const char *name,
                                        onceward_source source,
                                        void *context);

// Includes the blob of this name from the newest checkpoint that has one, and does not write it again. If none has,
// `is_shared` is false and the draft lacks the blob.
onceward_error *onceward_draft_share_blob(const onceward_draft *draft,
                                          const char *name,
                                          bool *is_shared);

// Includes a persisted stream, which goes on after this checkpoint.
onceward_error *onceward_draft_add_stream(const onceward_draft *draft, const void *handle, size_t size);

// Includes a sealed stream, which is published once this checkpoint is saved.
onceward_error *onceward_draft_add_file(const onceward_draft *draft, const void *handle, size_t size);

// Saves the checkpoint, publishes its files, and ends the draft. After a failure the checkpoint is whole or absent,
// and the job can go on: give the next draft these files again. The report has the `id`, and the `cleanup_failures`.
onceward_error *onceward_draft_save(const onceward_draft *draft,
                                    onceward_bytes *report);

// Frees it. One that was not saved deletes the blobs that it has written, which may block.
void onceward_draft_free(onceward_draft *draft);

// Sets the one listener of this process, or with NULL none, as at the start. It is called from any thread, also
// from several at once and from the library's own, and must not call the library. One that is replaced may still be
// in a call, so keep its `context` alive.
void onceward_log_to(onceward_listener listener,
                     void *context);

// Reports what is durable, pending and published at a file or a directory, as `onceward status --json` does.
//
// Options: staging, and state (the directory of a sink's state, if that is kept apart).
onceward_error *onceward_client_status(const onceward_client *client,
                                       const char *location,
                                       const char *options,
                                       onceward_bytes *report);

// Checks all that is stored at a location, and writes nothing. Damage is no error: it makes `is_sound` false, and
// is one of the report's `findings`.
//
// Options: those of onceward_client_status, and details.
onceward_error *onceward_client_verify(const onceward_client *client,
                                       const char *location,
                                       const char *options,
                                       bool *is_sound,
                                       onceward_bytes *report);

// Deletes what is provably ours and dead. What cannot be deleted is no error, but one of the report's `failures`.
//
// Options: staging and dry_run. With older_than or lineage it also gives up unfinished streams: all that have been
// idle so long, or that one.
onceward_error *onceward_client_gc(const onceward_client *client,
                                   const char *location,
                                   const char *options,
                                   onceward_bytes *report);

// Tries every rule that a store must keep, in a new directory below `directory`, which it then removes. A broken
// rule is no error: it makes `is_sound` false, and is one of the report's `checks`.
onceward_error *onceward_client_conformance(const onceward_client *client,
                                            const char *directory,
                                            bool *is_sound,
                                            onceward_bytes *report);

// Takes the sink in a directory over, publishes what it left pending, and resumes its open files. Move your source
// to `position`, whose `data` is NULL before the first checkpoint. The state is beside the files, unless
// `state_client` is not NULL: then it is below its `state_directory`.
//
// Options: name (it lets sinks share a directory), suffix, header (text that starts each file), compression ("gzip"
// or "zstd"), roll_size (in bytes), roll_age, roll_idle, max_open, assume_published, and restore (the last checkpoint
// that your coordinator completed).
onceward_error *onceward_sink_open(const onceward_client *client,
                                   const char *directory,
                                   const char *options,
                                   const onceward_client *state_client,
                                   const char *state_directory,
                                   onceward_sink **sink,
                                   onceward_bytes *position);

// Adds one record of up to 16 MiB, with its line ending if it is to have one. `partition` is a directory below the
// sink's, such as "dt=2030-01-31/level=info", or NULL for none.
onceward_error *onceward_sink_write(const onceward_sink *sink,
                                    const char *partition,
                                    const void *record,
                                    size_t size);

// Adds `count` records that lie side by side, each up to the next of `ends`. None is empty.
onceward_error *onceward_sink_write_batch(const onceward_sink *sink,
                                          const char *partition,
                                          const void *records,
                                          size_t size,
                                          const uint32_t *ends,
                                          size_t count);

// Sets the header for the records that follow. If it is another, they start new files.
onceward_error *onceward_sink_set_header(const onceward_sink *sink, const void *header, size_t size);

// Ends every open file. The next checkpoint publishes them.
onceward_error *onceward_sink_roll(const onceward_sink *sink);

// Whether so many files have rolled that a checkpoint should not wait for its time. False for a sink that cannot be
// used.
bool onceward_sink_wants_checkpoint(const onceward_sink *sink);

// Makes all records so far durable together with `position`, and publishes the files that have rolled. Call it on a
// timer, also while the source is idle. The report has the files that were `published`, and the `watermark`.
onceward_error *onceward_sink_checkpoint(const onceward_sink *sink,
                                         const void *position,
                                         size_t size,
                                         onceward_bytes *report);

// As onceward_sink_checkpoint, but it publishes every file. It ends the sink, also if its position is refused.
onceward_error *onceward_sink_finish(const onceward_sink *sink,
                                     const void *position,
                                     size_t size,
                                     onceward_bytes *report);

// For your own coordinator: makes all records so far durable as checkpoint `number`, and publishes nothing. Numbers
// rise, from 1 or more. After a crash, the option `restore` says what became of it.
onceward_error *onceward_sink_prepare(const onceward_sink *sink,
                                      uint64_t number,
                                      const void *position,
                                      size_t size);

// Publishes the files of a prepared checkpoint, and of those before it. The report is as from onceward_sink_checkpoint.
onceward_error *onceward_sink_commit(const onceward_sink *sink,
                                     uint64_t number,
                                     onceward_bytes *report);

// Forgets a prepared checkpoint that will never complete. Its records belong to the next one.
onceward_error *onceward_sink_abort(const onceward_sink *sink, uint64_t number);

// Fails with "fenced" if another writer has opened the sink. It also works after a failure, so ask it before you open
// the sink again, which would fence that writer.
onceward_error *onceward_sink_check(const onceward_sink *sink);

// Starts a file that you write whole, for a format with a footer. It gets the next number and `suffix`, and neither
// header nor compression. Freeing the stream before it is added gives the file up.
onceward_error *onceward_sink_begin_file(const onceward_sink *sink,
                                         const char *partition,
                                         const char *suffix,
                                         onceward_stream **stream);

// Takes such a file, which the next checkpoint publishes. That ends its stream, which you still free.
onceward_error *onceward_sink_add_file(const onceward_sink *sink, const onceward_stream *stream);

// Sets an entry of the sink's ledger, which holds what is too large for a position. A NULL `value` removes it. The
// next checkpoint saves that, and writes no entry that has not changed.
onceward_error *onceward_sink_set_entry(const onceward_sink *sink,
                                        const char *key,
                                        const void *value,
                                        size_t size);

// Visits the entries that the sink was opened with, in the order of their keys. Call it once, before the first
// checkpoint.
onceward_error *onceward_sink_read_entries(const onceward_sink *sink,
                                           onceward_entry_visitor visit,
                                           void *context);

// Ends the sink, and leaves its open files to the next run. It fails with "unsaved" if it has taken records since the
// last checkpoint, which are then dropped. You still free it.
onceward_error *onceward_sink_close(const onceward_sink *sink);

// Frees it. The records since the last checkpoint are dropped, as in a crash.
void onceward_sink_free(onceward_sink *sink);

// Makes "key=value", one part of a partition. The value may be any bytes, and is escaped so that it cannot leave its
// directory. What is not UTF-8 in it becomes U+FFFD.
onceward_error *onceward_partition_name(const char *key,
                                        const void *value,
                                        size_t size,
                                        onceward_bytes *name);

// Fails with "bad-name" for a partition that a sink would refuse.
onceward_error *onceward_partition_check(const char *partition);

// Explains the fault that the callback will return. The message reaches users, so it holds no secret. The number, such
// as `errno`, becomes the error's `store_number`.
void onceward_reply_failure(onceward_reply *reply,
                            const char *message,
                            int64_t number);

// Gives the answer of `stat`, or one entry of `list`.
void onceward_reply_entry(onceward_reply *reply, const onceward_entry *entry);

// Gives the id of a new upload, or the tag of a new part.
void onceward_reply_text(onceward_reply *reply, const char *text);

// Gives one part of an upload.
void onceward_reply_part(onceward_reply *reply, uint32_t number, const char *tag);

// Gives one open upload, and when it began: in milliseconds since 1970, or 0 if that is not known.
void onceward_reply_upload(onceward_reply *reply, const char *id, uint64_t began_ms);

// The options are for S3: endpoint_url, region, virtual_hosted, key, secret, token, ca_bundle, sse, sse_kms_key_id,
// storage_class, content_type, single_writer, retry_for, stall_timeout, bwlimit, part_size and concurrency. What is
// not set comes from the standard AWS variables and files.
onceward_error *onceward_stores_new(const char *options,
                                    onceward_stores **stores);

// The client for all below a directory or a prefix. It creates nothing yet, and sends no request.
onceward_error *onceward_stores_client(const onceward_stores *stores,
                                       const char *url,
                                       onceward_client **client);

// As onceward_client_open, for the file at `url`.
onceward_error *onceward_stores_open(const onceward_stores *stores,
                                     const char *url,
                                     const char *options,
                                     onceward_stream **stream);

// As onceward_client_recover, for the file at `url`.
onceward_error *onceward_stores_recover(const onceward_stores *stores,
                                        const char *url,
                                        const void *handle,
                                        size_t size,
                                        const char *options,
                                        onceward_stream **stream);

// As onceward_client_commit, for the file at `url`.
onceward_error *onceward_stores_commit(const onceward_stores *stores,
                                       const char *url,
                                       const void *handle,
                                       size_t size,
                                       bool *is_new);

// As onceward_client_discard, for the file at `url`.
onceward_error *onceward_stores_discard(const onceward_stores *stores,
                                        const char *url,
                                        const void *handle,
                                        size_t size);

// Frees it. What it has opened goes on working.
void onceward_stores_free(onceward_stores *stores);

// Adds all the bytes. Small writes are gathered, so a failure of the store may show in a later call. After one,
// recover from the last handle.
onceward_error *onceward_stream_write(const onceward_stream *stream,
                                      const void *data,
                                      size_t size);

// How many bytes a stream that is not sealed holds, durable or not.
onceward_error *onceward_stream_position(const onceward_stream *stream, uint64_t *position);

// Makes all bytes so far durable, and gives the handle that resumes from here. Keep it with your source position.
onceward_error *onceward_stream_persist(const onceward_stream *stream,
                                        onceward_bytes *handle);

// Persists the stream, which then takes no more bytes. The handle can only be committed. A failure ends the stream.
onceward_error *onceward_stream_seal(const onceward_stream *stream,
                                     onceward_bytes *handle);

// Publishes the stream. It can be called again after a failure. `is_new`, which may be NULL, says whether this call
// published it. A job's or a sink's stream is refused, since a checkpoint publishes that.
onceward_error *onceward_stream_commit(const onceward_stream *stream,
                                       bool *is_new);

// Ends the stream, and deletes all that it has staged. Its handles no longer work.
onceward_error *onceward_stream_discard(const onceward_stream *stream);

// Frees it. That publishes nothing, and what was persisted stays.
void onceward_stream_free(onceward_stream *stream);

// Checks a handle, and reports its `target`, its `length` and more. It reaches no store.
onceward_error *onceward_handle_describe(const void *handle, size_t size, onceward_bytes *report);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ONCEWARD_H */
