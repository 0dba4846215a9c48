#include "analysis/timeline.h"

#include "analysis/waker_stacks.h"
#include "base/memory.h"
#include "base/text_pool.h"

struct loader {
	struct timeline *timeline;
	const struct selection *selection;
	const struct profile *profile;
};

static bool load_thread(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	const struct process_tree *tree = loader->selection->tree;
	int64_t process = row_number(row, 1),
		start = clamp(row_number(row, 4), 0, tree->duration_ns);
	if ((size_t)row_number(row, 0) != loader->timeline->threads.count || process < 1 ||
	    (size_t)process >= tree->nodes.count)
		return false;
	bool has_ended = row_type(row, 5) != SQLITE_NULL;
	struct timeline_thread thread = {
		(uint32_t)process, (uint32_t)row_number(row, 2),
		text_pool_add(&loader->timeline->texts, row_text(row, 3)), start,
		has_ended ? clamp(row_number(row, 5), start, tree->duration_ns) : tree->duration_ns
	};
	array_push(&loader->timeline->threads, thread);
	return true;
}

static bool load_sample(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct timeline *timeline = loader->timeline;
	struct profile_key key = { (uint32_t)row_number(row, SAMPLE_PROGRAM),
				   (uint32_t)row_number(row, SAMPLE_STACK),
				   (uint32_t)row_number(row, SAMPLE_OUTCOME) };
	int64_t thread = row_number(row, SAMPLE_THREAD), time = row_number(row, SAMPLE_TIME);
	uint64_t weight;
	// A call in an interrupt may have no thread.
	if (!profile_weigh(loader->profile, row, &weight) ||
	    (!thread && loader->profile->metric.call_weight))
		return true;
	if (thread < 1 || (size_t)thread >= timeline->threads.count ||
	    key.program >= loader->profile->strings.count)
		return false;
	if (!selection_has_sample(loader->selection, timeline->threads.items[thread].process,
				  loader->profile->strings.items[key.program], time))
		return true;

	if (loader->profile->metric.has_wakers) {
		struct waker_key waker;
		if (!waker_of_row(loader->profile, row, &waker))
			return false;
		key.stack = waker_stack_find(loader->profile, key.stack, waker);
	}
	ptrdiff_t entry = map_position(&loader->profile->entries, key);
	struct timeline_sample sample = { clamp(time, 0, ROW_NUMBER_LIMIT),
					  (uint64_t)clamp((int64_t)weight, 0, ROW_NUMBER_LIMIT),
					  (uint32_t)thread, (uint32_t)entry,
					  (uint32_t)row_number(row, SAMPLE_CPU) };
	array_push(&timeline->samples, sample);
	return entry >= 0;
}

static bool load_call(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct timeline *timeline = loader->timeline;
	int64_t thread = row_number(row, 2), stack = row_number(row, 3),
		start = clamp(row_number(row, 0), 0, ROW_NUMBER_LIMIT);
	if ((uint64_t)thread >= timeline->threads.count ||
	    (uint64_t)stack >= loader->profile->recorded_stacks ||
	    (uint64_t)row_number(row, 9) >= loader->profile->outcomes.count)
		return false;
	if (!selection_has_sample(loader->selection, timeline->threads.items[thread].process,
				  row_text(row, 6), start))
		return true;

	const char *unfinished = row_text(row, 7), *cut = row_text(row, 8);
	OWNED(free)
	char *note = string_format("%s%s%s%s", unfinished, *unfinished && *cut ? "; " : "",
				   *cut ? "cut: " : "", cut);
	struct timeline_call call = { start,
				      NO_DURATION,
				      (uint32_t)thread,
				      (uint32_t)stack,
				      (uint32_t)row_number(row, 9),
				      text_pool_add(&timeline->texts, row_text(row, 6)),
				      text_pool_add(&timeline->texts, row_text(row, 4)),
				      text_pool_add(&timeline->texts, row_text(row, 5)),
				      text_pool_add(&timeline->texts, note) };
	// In a flight recording, a call may have begun before the start.
	if (row_type(row, 1) != SQLITE_NULL)
		call.duration_ns =
			clamp(row_number(row, 0) + row_number(row, 1) - start, 0, ROW_NUMBER_LIMIT);
	else if (strcmp(unfinished, "still_open") == 0)
		call.duration_ns =
			clamp(timeline->threads.items[thread].end_ns - start, 0, ROW_NUMBER_LIMIT);
	array_push(&timeline->calls, call);
	return true;
}

static int compare_samples(const void *left, const void *right)
{
	const struct timeline_sample *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->cpu, b->cpu);
}

// A call comes before those inside it.
static int compare_calls(const void *left, const void *right)
{
	const struct timeline_call *a = left, *b = right;
	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->thread, b->thread);
}

struct ember_error *timeline_load_samples(struct reader *reader, const struct selection *selection,
					  const struct profile *profile, struct timeline **ret)
{
	OWNED(timeline_destroy) struct timeline *timeline = NEW(struct timeline);
	struct loader loader = { timeline, selection, profile };
	array_push(&timeline->threads, (struct timeline_thread){ .name = "" });
	TRY(reader_each(
		reader,
		"SELECT id, process_id, tid, name, start_ns, end_ns FROM threads ORDER BY id",
		load_thread, &loader));
	struct sample_filter filter = selection_filter(selection);
	OWNED(free) char *query = profile_query(profile, &filter);
	TRY(reader_each(reader, query, load_sample, &loader));
	array_sort(&timeline->samples, compare_samples);
	*ret = TAKE(timeline);
	return NULL;
}

struct ember_error *timeline_load(struct reader *reader, const struct selection *selection,
				  const struct profile *profile, struct timeline **ret)
{
	OWNED(timeline_destroy) struct timeline *timeline = NULL;
	TRY(timeline_load_samples(reader, selection, profile, &timeline));
	struct loader loader = { timeline, selection, profile };
	OWNED(free) char *condition = thread_condition(selection->thread);
	OWNED(free)
	char *query = string_format(
		"SELECT start_ns, duration_ns, thread_id, stack_id, probe, items, program, unfinished, cut, "
		"(SELECT outcome_id FROM call WHERE id = e.id) FROM probe_events e WHERE %s",
		condition);
	TRY(reader_each(reader, query, load_call, &loader));
	TRY(trigger_mark_load(reader, &timeline->trigger));
	if (timeline->trigger.time_ns < selection->from_ns ||
	    timeline->trigger.time_ns > selection->to_ns)
		free(TAKE(timeline->trigger.kind));
	array_sort(&timeline->calls, compare_calls);
	*ret = TAKE(timeline);
	return NULL;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	array_free(&timeline->threads);
	array_free(&timeline->samples);
	array_free(&timeline->calls);
	trigger_mark_deinit(&timeline->trigger);
	text_pool_destroy(timeline->texts);
	free(timeline);
}
