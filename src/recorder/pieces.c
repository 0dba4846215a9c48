#include "recorder/pieces.h"

#include <errno.h>

#include "base/clock.h"
#include "recorder/details_progress.h"
#include "recording/frame_details.h"
#include "recording/merge.h"
#include "recording/split_waits.h"

#define PIECE_NAME "a piece of the kept stretch"

void piece_objects_free(struct piece_object_array *objects)
{
	array_each(each, *objects)
		object_release(each->object);
	array_free(objects);
}

void kept_piece_deinit(struct kept_piece *piece)
{
	sqlite3_free(piece->image);
	piece_objects_free(&piece->objects);
	array_free(&piece->counters);
}

static struct ember_error *load(const struct kept_piece *piece, struct interval *interval)
{
	sqlite3 *database;
	int64_t size = (int64_t)piece->size;
	if (sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
			    NULL) != SQLITE_OK ||
	    sqlite3_deserialize(database, "main", piece->image, size, size,
				SQLITE_DESERIALIZE_READONLY) != SQLITE_OK) {
		sqlite3_close_v2(database);
		return error_new(ENOMEM, "cannot read " PIECE_NAME ": out of memory");
	}
	OWNED(reader_close) struct reader *reader = NULL;
	TRY(reader_adopt(database, PIECE_NAME, &reader));
	text_pool_destroy(TAKE(interval->texts));
	return interval_read(interval, reader, PIECE_NAME);
}

DEFINE_MAP(
	object_map, struct object_entry {
		uint32_t key; // the row
		struct piece_object value;
	});

// Files with one path and no build ID share a row, though a job may have rebuilt the file between.
static void note_object(struct object_map *objects, uint32_t row, struct object *object)
{
	struct piece_object *known = &map_obtain(objects, row)->value;
	known->is_ambiguous |= known->object && !object->build_id &&
			       known->object->fingerprint != object->fingerprint;
	// The latest is the likeliest to be readable still.
	object_release(known->object);
	known->object = object_hold(object);
	known->row = row;
}

struct ember_error *pieces_merge(struct kept_piece_array pieces, struct store *store,
				 struct trigger_rows *trigger,
				 struct piece_object_array *ret_objects)
{
	OWNED(interval_destroy) struct interval *interval = interval_create();
	OWNED(merger_destroy) struct merger *merger = merger_create_in(store);
	struct object_map objects = { 0 };
	struct ember_error *error = NULL;
	// The wall clock may have been set meanwhile, so it is read only once.
	int64_t boot_unix_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
	array_each(piece, pieces) {
		if ((error = load(piece, interval)))
			break;
		sqlite3_free(TAKE(piece->image));
		*interval_find_setting(interval, "start_unix_ns") = boot_unix_ns + piece->start_ns;
		merger_add(merger, interval);
		array_each(each, piece->objects)
			note_object(&objects, merger_new_id(merger, "object", each->row),
				    each->object);
		if (piece->has_trigger)
			*trigger = (struct trigger_rows){
				merger_new_id(merger, "thread", trigger->thread),
				merger_new_id(merger, "call", trigger->call)
			};
	}
	merger_hand_back(merger);
	split_waits_join(store);
	map_each(entry, objects)
		array_push(ret_objects, entry->value);
	map_free(&objects);
	return error;
}

DEFINE_MAP(frames_map, PAIR(uint32_t, struct stored_frame_array));

static void note_frame(void *context, const struct query_row *row)
{
	struct frames_map *frames = context;
	array_push(&map_obtain(frames, (uint32_t)row_number(row, 1))->value,
		   stored_frame_of_row(row));
}

static void write_object(struct store *store, const struct piece_object *each,
			 struct stored_frame_array frames, struct debuginfod *client)
{
	OWNED(ember_error_destroy)
	struct ember_error *error =
		each->is_ambiguous
			? error_new(
				  ESTALE,
				  "it was replaced during the recording, and has no build ID, so its lines are left out")
			: frame_details_write(store, each->object, frames, client);
	const char *problem = each->object->problem ?: error ? ember_error_message(error) : NULL;
	if (problem)
		STORE(store, "UPDATE object SET problem = ? WHERE id = ?", TEXT(problem),
		      INTEGER(each->row));
}

void pieces_write_details(struct store *store, struct piece_object_array objects,
			  ember_progress_callback *callback, void *context)
{
	struct details_progress progress = { .callback = callback,
					     .context = context,
					     .total = objects.count };
	OWNED(debuginfod_destroy) struct debuginfod *client = details_begin(&progress, store);
	struct frames_map frames = { 0 };
	store_each(store, STORED_FRAMES_QUERY, note_frame, &frames);
	for (; progress.done < objects.count; progress.done++) {
		const struct piece_object *each = &objects.items[progress.done];
		progress.path = each->object->path;
		if (!details_go_on(&progress))
			break;
		write_object(store, each, map_get(&frames, each->row), client);
	}
	map_each(entry, frames)
		array_free(&entry->value);
	map_free(&frames);
}
