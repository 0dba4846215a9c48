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
	STORE(rows->store, "INSERT OR REPLACE INTO object VALUES (?, ?, ?, ?, ?, ?)", INTEGER(row),
	      TEXT(kind), TEXT(basename(path)), TEXT(path), TEXT(build_id), TEXT(problem));
}

static inline void frame_rows_write_code(struct frame_rows *rows, uint32_t id, uint32_t object_row,
					 uint64_t offset, bool is_return, struct value address,
					 const char *symbol)
{
	OWNED(free) char *name = symbol ? demangle(symbol) : NULL;
	STORE_NUMBERS(rows->store,
		      "frame (id, object_id, file_offset, is_return, address, function_id)",
		      INTEGER(id), INTEGER(object_row), INTEGER(offset), INTEGER(is_return),
		      address, store_string(rows->store, name));
}

// For code that is in no file. Any of its function, file and line may be missing.
static inline void frame_rows_write_source(struct frame_rows *rows, uint32_t id, uint32_t object,
					   uint64_t frame, const char *function, const char *file,
					   int line)
{
	STORE(rows->store,
	      "INSERT OR REPLACE INTO frame (id, object_id, file_offset, is_return, function_offset, function_id, file_id, line) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
	      INTEGER(id), INTEGER(object), INTEGER(frame & ~FRAME_EXACT),
	      INTEGER(!(frame & FRAME_EXACT)), INTEGER(frame & ~FRAME_EXACT & -UNNAMED_CODE_SIZE),
	      store_string(rows->store, function), store_string(rows->store, file),
	      store_id((uint32_t)line));
}
