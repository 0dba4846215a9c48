// Adds to stored frames what takes long to find: lines, inlined calls, and names from debuginfod.
#pragma once

#include "base/array.h"
#include "model/file_names.h"
#include "object/debuginfod.h"
#include "recording/store.h"

struct stored_frame {
	uint32_t id;
	uint64_t address; // link-time, inside the frame's instruction
	bool is_named;
	bool is_bare; // it gets no inlined calls
};
DEFINE_ARRAY(stored_frame_array, struct stored_frame);

// A recording's frames that have addresses. The second column is the id of the frame's object.
#define STORED_FRAMES_QUERY                                                                 \
	"SELECT id, object_id, address, function_id IS NOT NULL, id IN ("                   \
	"SELECT caller.frame_id FROM stack s JOIN stack caller ON caller.id = s.parent_id " \
	"JOIN frames f ON f.id = s.frame_id WHERE kind = 'interpreted') "                   \
	"FROM frame WHERE address IS NOT NULL"

static inline struct stored_frame stored_frame_of_row(const struct query_row *row)
{
	return (struct stored_frame){ (uint32_t)row_integer(row, 0), (uint64_t)row_integer(row, 2),
				      row_integer(row, 3) != 0, row_integer(row, 4) != 0 };
}

// Names a frame that has no name yet. `symbol` may be NULL.
void frame_name_write(struct store *store, struct stored_frame *frame, const char *symbol);

// Names every frame that has no name yet, from the object's symbol tables.
void frame_names_write(struct store *store, struct object *object,
		       struct stored_frame_array frames);

// A stripped file's unwind rules still say where its functions begin, which lets the frames of one
// function be counted together.
void frame_offsets_write(struct store *store, struct file_names *names,
			 struct stored_frame_array frames);

// `client` may be NULL. An error says why the object's frames lack details,
// and does no harm to the recording.
struct ember_error *frame_details_write(struct store *store, struct object *object,
					struct stored_frame_array frames,
					struct debuginfod *client);
