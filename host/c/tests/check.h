// What the tests share.
#ifndef CHECK_H
#define CHECK_H

#include <onceward.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check_that((condition), #condition, __FILE__, __LINE__)
#define OK(call) check_code((call), NULL, __FILE__, __LINE__)
#define FAILS(call, code) check_code((call), (code), __FILE__, __LINE__)

// A string literal as two arguments.
#define BYTES(literal) (literal), (sizeof(literal) - 1)

void check_that(bool holds, const char *condition, const char *file, int line);

// Frees the error, which must have this code, or be NULL if that is.
void check_code(onceward_error *error, const char *code, const char *file, int line);

// Whether the report has these words. It is freed.
bool says(onceward_bytes *report, const char *words);

// The size of a published file, or -1.
long published_size(const onceward_client *client, const char *name);

onceward_client *client_at(const char *url);

// What holds on every store.
void test_streams(const onceward_client *client);
void test_checkpoints(const onceward_client *client);
void test_sinks(const onceward_client *client);

// Each takes the URL of an empty directory.
void test_by_url(const char *url);
void test_large(const char *url);
void test_outage(const char *url);
void test_callbacks(const char *url);
void test_misuse(const char *url);

#endif
