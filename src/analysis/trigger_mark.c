#include "analysis/trigger_mark.h"

#include "base/memory.h"

static bool load_mark(void *context, const struct query_row *row)
{
	struct trigger_mark *mark = context;
	if (mark->kind)
		return false;
	*mark = (struct trigger_mark){
		.kind = string_copy(row_text(row, 0)),
		.description = string_copy(row_text(row, 1)),
		.time_ns = clamp(row_number(row, 2), 0, ROW_NUMBER_LIMIT),
		.process = row_number(row, 3),
		.thread = row_number(row, 4),
		.call = row_number(row, 5),
		.items = *row_text(row, 6) ? string_copy(row_text(row, 6)) : NULL,
		.duration_ns = row_type(row, 7) == SQLITE_NULL ? -1 : row_number(row, 7),
	};
	return true;
}

struct ember_error *trigger_mark_load(struct reader *reader, struct trigger_mark *ret)
{
	*ret = (struct trigger_mark){ 0 };
	if (!reader_info(reader, "trigger"))
		return NULL;
	return reader_each(
		reader,
		"SELECT kind, description, time_ns, process_id, t.thread_id, probe_event_id, items, duration_ns "
		"FROM triggers t LEFT JOIN call ON call.id = probe_event_id",
		load_mark, ret);
}

void trigger_mark_deinit(struct trigger_mark *mark)
{
	free(mark->kind);
	free(mark->description);
	free(mark->items);
}
