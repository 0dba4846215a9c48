// Turns the bytes that a call's record brought from the kernel into JSON, or into text for people.
// The probe says which fetch holds each item, and of what type it is.
//
// The bytes came from the traced program, so nothing in them is trusted to be printable or to be
// UTF-8.
#pragma once

#include <stdio.h>

#include "probe/probe.h"

// What each fetch of one call gave, or NULL.
struct call_values {
	const struct fetched *fetched[FETCH_LIMIT];
};

// The result points into `record`.
void values_read(const struct call_record *record, struct call_values *ret);

// The bytes of a fetch, or NULL if it gave none.
const void *values_bytes(const struct call_values *values, int fetch, size_t *ret_size);

// {"KEY":VALUE,…}
void values_write_json(const struct probe *probe, const struct call_values *values, FILE *out);

// Writes `before` and an array of the keys whose strings were cut, if there are any.
void values_write_cut(const struct probe *probe, const struct call_values *values,
		      const char *before, FILE *out);

// KEY=VALUE KEY=VALUE, all of it printable
void values_write_text(const struct probe *probe, const struct call_values *values, FILE *out);
