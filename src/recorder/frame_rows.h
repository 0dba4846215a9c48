// The rows of a recording's `object` and `frame` tables, for the writers of each kind of frame.
// They all take their ids from the counters here.
#pragma once

#include "recording/store.h"
#include "symbols/demangle.h"
#include "unwind/outcome.h"

// Generated code without names is added up in pieces of this size.
#define UNNAMED_CODE_SIZE UINT64_C(4096)

struct frame_rows {
	struct store *store;
	uint32_t last_object, last_frame;
};

static inline void frame_rows_write_object(struct frame_rows *rows, uint32_t row, const char *kind,
					   const char *path, const char *build_id,
					   const char *problem)
{
	STORE_REPLACING(rows->store, "object", { "id", INTEGER(row) }, { "kind", TEXT(kind) },
			{ "name", TEXT(basename(path)) }, { "path", TEXT(path) },
			{ "build_id", TEXT(build_id) }, { "problem", TEXT(problem) });
}

static inline void frame_rows_write_code(struct frame_rows *rows, uint32_t id, uint32_t object_row,
					 uint64_t offset, bool is_return, struct value address,
					 const char *symbol)
{
	OWNED(free) char *name = symbol ? demangle(symbol) : NULL;
	STORE_QUEUED(rows->store, "frame", { "id", INTEGER(id) },
		     { "object_id", INTEGER(object_row) }, { "file_offset", INTEGER(offset) },
		     { "is_return", INTEGER(is_return) }, { "address", address },
		     { "function_id", store_string(rows->store, name) });
}

// For code that is in no file. Any of its function, file and line may be missing.
static inline void frame_rows_write_source(struct frame_rows *rows, uint32_t id, uint32_t object,
					   uint64_t frame, const char *function, const char *file,
					   int line)
{
	STORE_REPLACING(rows->store, "frame", { "id", INTEGER(id) },
			{ "object_id", INTEGER(object) },
			{ "file_offset", INTEGER(frame & ~FRAME_EXACT) },
			{ "is_return", INTEGER(!(frame & FRAME_EXACT)) },
			{ "function_offset", INTEGER(frame & ~FRAME_EXACT & -UNNAMED_CODE_SIZE) },
			{ "function_id", store_string(rows->store, function) },
			{ "file_id", store_string(rows->store, file) },
			{ "line", store_id((uint32_t)line) });
}
