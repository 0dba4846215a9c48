// The pieces that a flight recorder keeps, and how they become one recording.
#pragma once

#include "model/counters.h"
#include "object/object.h"
#include "recorder/trigger.h"

// A row of the `object` table, and the file that it stands for, which is held.
struct piece_object {
	uint32_t row;
	struct object *object;
	bool is_ambiguous; // the row stands for a file with other contents too
};
DEFINE_ARRAY(piece_object_array, struct piece_object);

void piece_objects_free(struct piece_object_array *objects);

struct kept_piece {
	int64_t start_ns, end_ns;
	void *image; // the bytes of a recording, for sqlite3_free()
	size_t size;
	struct piece_object_array objects;
	struct cpu_counters_array counters;
	bool has_trigger;
};
DEFINE_ARRAY(kept_piece_array, struct kept_piece);

void kept_piece_deinit(struct kept_piece *piece);

// Adds successive pieces to an empty store, and frees their images as it goes. `trigger` has rows
// of the piece that has it, and gets those of the store. So do the objects.
struct ember_error *pieces_merge(struct kept_piece_array pieces, struct store *store,
				 struct trigger_rows *trigger,
				 struct piece_object_array *ret_objects);

// Then gives their frames lines and inlined calls. `progress` may be NULL.
void pieces_write_details(struct store *store, struct piece_object_array objects,
			  ember_progress_callback *progress, void *context);
