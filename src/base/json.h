// Helpers for Jansson, the JSON library, which refuses strings that are not UTF-8. Paths and
// arguments may be any bytes, so these escape what is invalid.
#pragma once

#include <jansson.h>

#include "base/cleanup.h"

DEFINE_OWNED(json_t *, json_decref)

// For json_pack()'s "I".
#define NUMBER(value) ((json_int_t)(value))

// A string with its invalid bytes escaped, or null for NULL.
json_t *json_text(const char *bytes);
json_t *json_texts(char *const *strings, size_t count);

// Writes what json_text() gives.
void json_write_text(const char *bytes, FILE *out);
