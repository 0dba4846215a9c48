// The interpreted functions that the kernel has described, by their digests. A stack from the
// kernel gives only a digest and a bytecode position for each frame. This module turns those into a
// function, file and line, and numbers the result in script_frames.h.
#pragma once

#include "bpf/script_records.h"
#include "runtime/script_frames.h"

#include <stddef.h>

struct script_codes;

struct script_codes *script_codes_create(struct script_frames *frames);
void script_codes_destroy(struct script_codes *codes);

void script_codes_add(struct script_codes *codes, const struct script_code_record *record,
		      size_t size);

// Returns the frame of an entry as a stack holds it, or 0 if it is not to be shown.
uint64_t script_codes_frame(struct script_codes *codes, struct script_entry entry);

// If the functions take too much memory, forgets the older generation and returns true. The kernel
// must then describe every function again.
bool script_codes_trim(struct script_codes *codes);
