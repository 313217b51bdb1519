#include "memory.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static object *find_part(memory *store, const char *name, unsigned upload, unsigned part) {
  object *each = store->objects;
  while (each && (strcmp(each->name, name) || each->upload != upload || each->part != part)) {
    each = each->next;
  }
  return each;
}

static object *find(memory *store, const char *name) { return find_part(store, name, 0, 0); }

static void drop(memory *store, object *gone) {
  for (object **link = &store->objects; *link; link = &(*link)->next) {
    if (*link == gone) {
      *link = gone->next;
      free(gone->name);
      free(gone->token);
      free(gone->bytes);
      free(gone);
      return;
    }
  }
}

static void grow(memory *store, object *grown, const void *data, size_t size) {
  grown->bytes = realloc(grown->bytes, grown->size + size + 1);
  memcpy(grown->bytes + grown->size, data, size);
  grown->size += size;
  sprintf(grown->version, "v%u", ++store->last_number);
}

static object *add(memory *store, const char *name, const char *token, const void *data,
                   size_t size) {
  object *added = calloc(1, sizeof *added);
  added->next = store->objects;
  added->name = strdup(name);
  added->token = strdup(token);
  grow(store, added, data, size);
  return store->objects = added;
}

// Frees the name, if it meets the condition.
static onceward_fault make_way(memory *store, const char *name, const char *version) {
  object *there = find(store, name);
  if (version && !store->ignores_conditions) {
    if (!*version && there) {
      return ONCEWARD_FAULT_EXISTS;
    }
    if (*version && (!there || strcmp(there->version, version))) {
      return ONCEWARD_FAULT_CHANGED;
    }
  }
  drop(store, there);
  return ONCEWARD_OK;
}

static onceward_fault send_object(void *store, const char *name, const void *data, size_t size,
                                  const char *token, const char *version, onceward_reply *reply) {
  (void)reply;
  onceward_fault fault = make_way(store, name, version);
  if (!fault) {
    add(store, name, token, data, size);
  }
  return fault;
}

static onceward_fault put(void *store, const char *name, const void *data, size_t size,
                          onceward_reply *reply) {
  return send_object(store, name, data, size, "", "", reply);
}

static onceward_fault read_object(void *store, const char *name, uint64_t offset, void *buffer,
                                  size_t capacity, size_t *count, onceward_reply *reply) {
  (void)reply;
  object *found = find(store, name);
  if (!found) {
    return ONCEWARD_FAULT_NOT_FOUND;
  }
  if (offset < found->size) {
    *count = found->size - offset < capacity ? found->size - offset : capacity;
    memcpy(buffer, found->bytes + offset, *count);
  }
  return ONCEWARD_OK;
}

// An object's name below a directory, or NULL.
static const char *below(const object *each, const char *directory) {
  size_t length = strlen(directory);
  if (each->upload || strncmp(each->name, directory, length)) {
    return NULL;
  }
  return !length ? each->name : each->name[length] == '/' ? each->name + length + 1 : NULL;
}

static void describe(const object *found, const char *own, onceward_reply *reply) {
  onceward_entry entry = {.name = own, .kind = ONCEWARD_ENTRY_DIRECTORY};
  if (found) {
    entry = (onceward_entry){.name = own,
                             .size = found->size,
                             .modified_ms = 1,
                             .version = found->version,
                             .token = found->token};
  }
  onceward_reply_entry(reply, &entry);
}

static onceward_fault stat_object(void *context, const char *name, onceward_reply *reply) {
  memory *store = context;
  for (object *each = store->objects; each; each = each->next) {
    if (each == find(store, name) || below(each, name)) {
      describe(find(store, name), NULL, reply);
      return ONCEWARD_OK;
    }
  }
  return ONCEWARD_FAULT_NOT_FOUND;
}

static onceward_fault list(void *context, const char *directory, const char *prefix,
                           onceward_reply *reply) {
  for (object *each = ((memory *)context)->objects; each; each = each->next) {
    const char *rest = below(each, directory);
    if (!rest || strncmp(rest, prefix, strlen(prefix))) {
      continue;
    }
    // A directory is listed for the last of its objects.
    size_t length = strcspn(rest, "/");
    bool comes_again = false;
    for (object *later = each->next; later; later = later->next) {
      const char *other = below(later, directory);
      comes_again |= other && !strncmp(other, rest, length + 1);
    }
    if (!comes_again) {
      char *own = strndup(rest, length);
      describe(rest[length] ? NULL : each, own, reply);
      free(own);
    }
  }
  return ONCEWARD_OK;
}

static onceward_fault remove_object(void *store, const char *name, onceward_reply *reply) {
  (void)reply;
  drop(store, find(store, name));
  return ONCEWARD_OK;
}

static void release(void *context) {
  memory *store = context;
  while (store->objects) {
    drop(store, store->objects);
  }
  store->is_released = true;
}

// An open file is a copy of its name.
static onceward_fault create(void *store, const char *name, uint64_t *file, onceward_reply *reply) {
  onceward_fault fault = put(store, name, "", 0, reply);
  if (!fault) {
    *file = (uintptr_t)strdup(name);
  }
  return fault;
}

static onceward_fault append(void *context, uint64_t file, const void *data, size_t size,
                             onceward_reply *reply) {
  memory *store = context;
  if (store->append_fault) {
    onceward_reply_failure(reply, "the card is full", ENOSPC);
    return store->append_fault;
  }
  object *found = find(store, (char *)(uintptr_t)file);
  if (found) {
    grow(store, found, data, size);
  }
  return ONCEWARD_OK;
}

static onceward_fault sync_existing(void *store, const char *name, onceward_reply *reply) {
  (void)reply;
  return find(store, name) ? ONCEWARD_OK : ONCEWARD_FAULT_NOT_FOUND;
}

static onceward_fault sync_file(void *store, uint64_t file, onceward_reply *reply) {
  return sync_existing(store, (char *)(uintptr_t)file, reply);
}

static void close_file(void *store, uint64_t file) {
  (void)store;
  free((char *)(uintptr_t)file);
}

static onceward_fault sync_directory(void *store, const char *name, onceward_reply *reply) {
  (void)store, (void)name, (void)reply;
  return ONCEWARD_OK;
}

static onceward_fault rename_file(void *store, const char *from, const char *to,
                                  const char *version, onceward_reply *reply) {
  (void)reply;
  object *moved = find(store, from);
  onceward_fault fault = moved ? make_way(store, to, version) : ONCEWARD_FAULT_NOT_FOUND;
  if (!fault) {
    free(moved->name);
    moved->name = strdup(to);
  }
  return fault;
}

// An upload's id is its version.
static object *find_upload(memory *store, const char *name, const char *id) {
  return find_part(store, name, (unsigned)atoi(id + 1), 0);
}

static onceward_fault begin(void *context, const char *name, const char *token,
                            onceward_reply *reply) {
  memory *store = context;
  object *upload = add(store, name, token, "", 0);
  upload->upload = store->last_number;
  onceward_reply_text(reply, upload->version);
  return ONCEWARD_OK;
}

static onceward_fault send_part(void *store, const char *name, const char *id, uint32_t number,
                                const void *data, size_t size, onceward_reply *reply) {
  object *upload = find_upload(store, name, id);
  if (!upload) {
    return ONCEWARD_FAULT_NOT_FOUND;
  }
  drop(store, find_part(store, name, upload->upload, number));
  object *part = add(store, name, "", data, size);
  part->upload = upload->upload;
  part->part = number;
  onceward_reply_text(reply, part->version);
  return ONCEWARD_OK;
}

static onceward_fault copy_part(void *store, const char *name, const char *id, uint32_t number,
                                const char *source, const char *version, uint64_t offset,
                                uint64_t length, onceward_reply *reply) {
  object *from = find(store, source);
  if (!from) {
    return ONCEWARD_FAULT_NOT_FOUND;
  }
  if (version && strcmp(version, from->version)) {
    return ONCEWARD_FAULT_CHANGED;
  }
  return send_part(store, name, id, number, from->bytes + offset, length, reply);
}

static onceward_fault abort_upload(void *context, const char *name, const char *id,
                                   onceward_reply *reply) {
  (void)name, (void)reply;
  memory *store = context;
  for (object *each = store->objects, *next; each; each = next) {
    next = each->next;
    if (each->upload && each->upload == (unsigned)atoi(id + 1)) {
      drop(store, each);
    }
  }
  return ONCEWARD_OK;
}

static onceward_fault complete(void *store, const char *name, const char *id,
                               const char *const *tags, size_t count, const char *version,
                               onceward_reply *reply) {
  object *upload = find_upload(store, name, id);
  if (!upload) {
    return ONCEWARD_FAULT_NOT_FOUND;
  }
  for (unsigned i = 0; i < count; i++) {
    object *part = find_part(store, name, upload->upload, i + 1);
    if (!part || strcmp(part->version, tags[i])) {
      return ONCEWARD_FAULT_CHANGED;
    }
  }
  onceward_fault fault = make_way(store, name, version);
  if (fault) {
    return fault;
  }

  object *whole = add(store, name, upload->token, "", 0);
  for (unsigned i = 0; i < count; i++) {
    object *part = find_part(store, name, upload->upload, i + 1);
    grow(store, whole, part->bytes, part->size);
  }
  return abort_upload(store, name, id, reply);
}

static onceward_fault parts(void *context, const char *name, const char *id,
                            onceward_reply *reply) {
  object *upload = find_upload(context, name, id);
  if (!upload) {
    return ONCEWARD_FAULT_NOT_FOUND;
  }
  for (object *each = ((memory *)context)->objects; each; each = each->next) {
    if (each->part && each->upload == upload->upload) {
      onceward_reply_part(reply, each->part, each->version);
    }
  }
  return ONCEWARD_OK;
}

static onceward_fault uploads(void *context, const char *name, onceward_reply *reply) {
  for (object *each = ((memory *)context)->objects; each; each = each->next) {
    if (each->upload && !each->part && !strcmp(each->name, name)) {
      onceward_reply_upload(reply, each->version, 0);
    }
  }
  return ONCEWARD_OK;
}

static onceward_store_table basics(memory *store) {
  return (onceward_store_table){.context = store,
                                .location = "memory:",
                                .put = put,
                                .read = read_object,
                                .stat = stat_object,
                                .list = list,
                                .remove = remove_object,
                                .release = release};
}

onceward_store_table memory_disk(memory *store) {
  static const onceward_append_table more = {.create = create,
                                             .append = append,
                                             .sync = sync_file,
                                             .close = close_file,
                                             .sync_existing = sync_existing,
                                             .sync_directory = sync_directory,
                                             .rename = rename_file};
  onceward_store_table table = basics(store);
  table.append = &more;
  return table;
}

onceward_store_table memory_bucket(memory *store) {
  static const onceward_multipart_table more = {.part_size = 1 << 16,
                                                .send = send_object,
                                                .begin = begin,
                                                .send_part = send_part,
                                                .copy_part = copy_part,
                                                .complete = complete,
                                                .abort = abort_upload,
                                                .parts = parts,
                                                .uploads = uploads};
  onceward_store_table table = basics(store);
  table.multipart = &more;
  return table;
}
