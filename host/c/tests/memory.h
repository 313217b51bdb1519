// Two stores in memory, for one thread: one like a disk, and one like a bucket.
#ifndef MEMORY_H
#define MEMORY_H

#include <onceward.h>

typedef struct object {
  struct object *next;
  char *name, *token, *bytes;
  size_t size;
  char version[24];
  // Not 0 for an open upload, and for its parts, which have a number too.
  unsigned upload, part;
} object;

typedef struct {
  object *objects;
  unsigned last_number;
  // With these the tests spoil it.
  onceward_fault append_fault;
  bool ignores_conditions;
  bool is_released;
} memory;

onceward_store_table memory_disk(memory *store);
onceward_store_table memory_bucket(memory *store);

#endif
