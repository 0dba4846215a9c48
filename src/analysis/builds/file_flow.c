#include "analysis/builds/file_flow.h"

#include "base/memory.h"

DEFINE_MAP(
	pair_set, struct { uint64_t key; });

// Keeps one conflict for each pair of jobs.
static void add_conflict(const struct file_history *history, struct pair_set *seen,
			 struct file_flow *flow, struct conflict conflict)
{
	const struct step *steps = history->steps->all.items;
	size_t known = seen->count;
	// Tools that keep a cache there let any job fill it.
	if (steps[conflict.reader].is_job && steps[conflict.writer].is_job &&
	    known <= CONFLICT_LIMIT &&
	    !strstr(history->log->paths.items[conflict.path], "/.cache/") &&
	    map_intern(seen, (uint64_t)conflict.reader << 32 | conflict.writer) == known)
		array_push(&flow->conflicts, conflict);
}

// If the writer had ended when the reader began, the reader needs it. If it had not, but had
// renamed the file into place, the reader needs that much of it; Cargo starts crates so. Otherwise
// the reader was only lucky. That is a race, unless it is Cargo's compiler, which opens files that
// it may not need.
static void judge_read(const struct file_history *history, const struct file_read *read,
		       uint32_t path, struct pair_set *linked, struct pair_set *conflicting,
		       struct file_flow *flow)
{
	const struct step *writer = &history->steps->all.items[read->writer],
			  *reader = &history->steps->all.items[read->step];
	bool is_early = writer->end_ns > reader->start_ns;
	bool was_placed = read->placed_ns > writer->start_ns && read->placed_ns <= reader->start_ns;
	if (is_early && !was_placed && (!read->placed_ns || reader->has_simple_tool))
		add_conflict(history, conflicting, flow,
			     (struct conflict){ read->step, read->writer, path });
	if (is_early && !was_placed)
		return;
	size_t known = linked->count,
	       position = map_intern(linked, (uint64_t)read->writer << 32 | read->step);
	struct dependency dependency = { .writer = read->writer,
					 .reader = read->step,
					 .path = path,
					 .early_ns = is_early ? read->placed_ns : 0 };
	if (position == known)
		array_push(&flow->dependencies, dependency);
	else if (is_early && dependency.early_ns > flow->dependencies.items[position].early_ns)
		flow->dependencies.items[position] = dependency;
}

static void judge_reads(const struct file_history *history, struct pair_set *linked,
			struct pair_set *conflicting, struct file_flow *flow)
{
	OWNED(free)
	uint32_t *last_input = memory_zeroed(history->steps->all.count, sizeof(uint32_t));
	for (uint32_t path = 1; path < history->log->paths.count; path++) {
		uint32_t at = history->paths[path].last_read;
		if (!at || path_is_in_cache(history->log->paths.items[path]))
			continue;
		for (; at; at = history->reads.items[at].earlier) {
			const struct file_read *read = &history->reads.items[at];
			if (read->writer && !history->files.items[read->file].is_shared)
				judge_read(history, read, path, linked, conflicting, flow);
			if (read->writer || history->paths[path].maker ||
			    last_input[read->step] == path ||
			    history->steps->all.items[read->step].role != ROLE_STEP)
				continue;
			last_input[read->step] = path;
			array_push(&flow->inputs, (struct input_read){ path, read->step });
		}
	}
}

struct file_flow file_flow_find(const struct file_history *history)
{
	struct file_flow flow = { 0 };
	struct pair_set linked = { 0 }, conflicting = { 0 };
	judge_reads(history, &linked, &conflicting, &flow);
	array_each(overwrite, history->overwrites) {
		struct conflict conflict = overwrite->conflict;
		if (!history->files.items[overwrite->file].is_shared &&
		    !path_is_in_cache(history->log->paths.items[conflict.path]) &&
		    !map_has(&linked, (uint64_t)conflict.reader << 32 | conflict.writer))
			add_conflict(history, &conflicting, &flow, conflict);
	}
	map_free(&linked);
	map_free(&conflicting);
	return flow;
}

void file_flow_deinit(struct file_flow *flow)
{
	array_free(&flow->dependencies);
	array_free(&flow->conflicts);
	array_free(&flow->inputs);
}
