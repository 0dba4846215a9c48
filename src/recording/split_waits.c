#include "recording/split_waits.h"

// A part that was still open at its end, with all the parts before it.
struct open_part {
	struct part_end {
		int64_t thread, time_ns;
	} key;
	int64_t id, start_ns, weight_ns;
};

struct joining {
	MAP(struct open_part) open;
	ARRAY(struct open_part) grown; // rows that have taken in an earlier part
	ARRAY(int64_t) spent; // the ids of those parts
};

// The last part is the one that stays, since it knows who ended the wait.
static void see_wait(void *context, const struct query_row *row)
{
	struct joining *joining = context;
	struct part_end start = { row_integer(row, 1), row_integer(row, 2) };
	struct open_part part = { .key = { start.thread, start.time_ns + row_integer(row, 3) },
				  .id = row_integer(row, 0),
				  .start_ns = start.time_ns,
				  .weight_ns = row_integer(row, 4) };
	struct open_part before = map_entry(&joining->open, start);
	if (before.id) {
		part.start_ns = before.start_ns;
		part.weight_ns += before.weight_ns;
		map_remove(&joining->open, start);
		array_push(&joining->grown, part);
		array_push(&joining->spent, before.id);
	}
	if (row_integer(row, 5))
		map_put(&joining->open, part);
}

static int greatest_first(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

void split_waits_join(struct store *store)
{
	struct joining joining = { 0 };
	store_each(
		store,
		"SELECT id, thread_id, start_ns, duration_ns, weight_ns, still_open FROM wait ORDER BY id",
		see_wait, &joining);
	array_each(part, joining.grown)
		STORE(store,
		      "UPDATE wait SET start_ns = ?, duration_ns = ?, weight_ns = ? WHERE id = ?",
		      INTEGER(part->start_ns), INTEGER(part->key.time_ns - part->start_ns),
		      INTEGER(part->weight_ns), INTEGER(part->id));

	// Ids must have no gaps, so the last row moves into each.
	array_sort(&joining.spent, greatest_first);
	array_each(id, joining.spent) {
		STORE(store, "DELETE FROM wait WHERE id = ?", INTEGER(*id));
		STORE(store,
		      "UPDATE wait SET id = ?1 WHERE id = (SELECT max(id) FROM wait) AND id > ?1",
		      INTEGER(*id));
	}
	map_free(&joining.open);
	array_free(&joining.grown);
	array_free(&joining.spent);
}
