#include "_cgo_export.h"

// The functions of Go take a context as a number, since its collector must not meet a handle as a pointer.
#define CALLBACK(function) ((void *)(function))

static __thread uintptr_t current;

uintptr_t bridge_current(void) { return current; }

void bridge_enter(uintptr_t call, const onceward_cancel *token) {
  current = call;
  onceward_cancel_attach(token);
}

onceward_error *bridge_client_new(uintptr_t store, const char *location, bridge_abilities abilities,
                                  onceward_client **client) {
  onceward_append_table append = {.create = CALLBACK(oncewardCreate),
                                  .append = CALLBACK(oncewardAppend),
                                  .sync = CALLBACK(oncewardSync),
                                  .close = CALLBACK(oncewardClose),
                                  .sync_existing = CALLBACK(oncewardSyncExisting),
                                  .sync_directory = CALLBACK(oncewardSyncDirectory),
                                  .rename = CALLBACK(oncewardRename),
                                  .remove_empty_directory = CALLBACK(oncewardRemoveEmptyDirectory)};
  onceward_multipart_table multipart = {.part_size = abilities.part_size,
                                        .max_part_size = abilities.max_part_size,
                                        .max_parts = abilities.max_parts,
                                        .send = CALLBACK(oncewardSend),
                                        .begin = CALLBACK(oncewardBegin),
                                        .send_part = CALLBACK(oncewardSendPart),
                                        .copy_part = CALLBACK(oncewardCopyPart),
                                        .complete = CALLBACK(oncewardComplete),
                                        .abort = CALLBACK(oncewardAbort),
                                        .parts = CALLBACK(oncewardParts),
                                        .uploads = CALLBACK(oncewardUploads)};
  onceward_store_table table = {.context = (void *)store,
                                .location = location,
                                .put = CALLBACK(oncewardPut),
                                .read = CALLBACK(oncewardRead),
                                .stat = CALLBACK(oncewardStat),
                                .list = CALLBACK(oncewardList),
                                .remove = CALLBACK(oncewardDelete),
                                .append = abilities.appends ? &append : NULL,
                                .multipart = abilities.uploads ? &multipart : NULL,
                                .release = CALLBACK(oncewardRelease)};
  return onceward_client_new(&table, client);
}

onceward_error *bridge_add_blob(const onceward_draft *draft, const char *name, uintptr_t source) {
  return onceward_draft_add_blob(draft, name, CALLBACK(oncewardReadSource), (void *)source);
}

onceward_error *bridge_read_entries(const onceward_sink *sink, uintptr_t entries) {
  return onceward_sink_read_entries(sink, CALLBACK(oncewardVisitEntry), (void *)entries);
}

void bridge_listen(void) { onceward_log_to(CALLBACK(oncewardLog), NULL); }
