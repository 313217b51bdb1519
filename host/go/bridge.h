// What Go cannot say itself: a value for each thread, and pointers to its own functions.
#pragma once
#include <onceward.h>

// The call that this thread is in, or 0.
uintptr_t bridge_current(void);
void bridge_enter(uintptr_t call, const onceward_cancel *token);

typedef struct {
  bool appends, uploads;
  uint32_t part_size, max_parts;
  uint64_t max_part_size;
} bridge_abilities;

onceward_error *bridge_client_new(uintptr_t store, const char *location, bridge_abilities abilities,
                                  onceward_client **client);
onceward_error *bridge_add_blob(const onceward_draft *draft, const char *name, uintptr_t source);
onceward_error *bridge_read_entries(const onceward_sink *sink, uintptr_t entries);
void bridge_listen(void);
