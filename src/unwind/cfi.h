// The call-frame information (CFI) of one object, indexed by address. CFI says, for each
// instruction, how to find the caller's registers.
//
// It is read from .eh_frame, .debug_frame and Go's pclntab. Creating a `struct cfi` only indexes
// the functions. Their instructions are run when cfi_rows() is asked for a range.
#pragma once

#include "object/object.h"
#include "unwind/cfi_program.h"

struct cfi;

// Never fails: what is missing or damaged is code without CFI.
struct cfi *cfi_create(struct object *object);
void cfi_destroy(struct cfi *cfi);
DEFINE_OWNED(struct cfi *, cfi_destroy)

// Gives `sink` rows that cover the link-time addresses [start, end), in order.
void cfi_rows(const struct cfi *cfi, uint64_t start, uint64_t end, const struct row_sink *sink);

// Finds the function that holds `address`.
bool cfi_function_range(const struct cfi *cfi, uint64_t address, uint64_t *ret_start,
			uint64_t *ret_size);

// How many functions .eh_frame describes, or how many more the other sources do.
size_t cfi_function_count(const struct cfi *cfi, bool in_eh_frame);
size_t cfi_damaged_count(const struct cfi *cfi);

// The bytes of memory that `cfi` holds.
size_t cfi_memory(const struct cfi *cfi);
