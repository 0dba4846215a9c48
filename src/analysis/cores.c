#include "analysis/cores.h"

#include "analysis/quotas.h"
#include "base/clock.h"
#include "base/memory.h"

#define INTERVAL_LIMIT 1200
// An interval is long enough for this many samples on a busy core.
#define SAMPLES_FOR_EACH_INTERVAL 10
// Cores count as idle while less than this share of them is in use, so one busy core out of two is
// idle.
#define IDLE_SHARE 0.6
// Shorter stretches than this part of the whole are not worth naming.
#define SHORTEST_STRETCH 0.01
// Under a quota, work comes in a burst for each period, which is nearly always this long.
#define QUOTA_PERIOD (100 * MILLISECOND)
#define STRETCH_LIMIT 20

struct sample_counter {
	const struct selection *selection;
	struct core_use *use;
};

static size_t interval_of(const struct core_use *use, int64_t time_ns)
{
	size_t index = time_ns < use->start_ns
			       ? 0
			       : (size_t)((time_ns - use->start_ns) / use->interval_ns);
	return index < use->cores.count ? index : use->cores.count - 1;
}

static bool count_sample(void *context, const struct query_row *row)
{
	const struct sample_counter *counter = context;
	struct core_use *use = counter->use;
	int64_t time_ns = row_number(row, 0);
	if (selection_has_sample(counter->selection, row_number(row, 1), row_text(row, 2), time_ns))
		use->cores.items[interval_of(use, time_ns)] +=
			(double)row_number(row, 3) / (double)use->interval_ns;
	return true;
}

static struct ember_error *count_samples(struct reader *reader, const struct selection *selection,
					 const struct source *clock, struct core_use *use)
{
	// Looking up each sample's process and program takes most of the time.
	OWNED(free)
	char *sql =
		selection_is_everything(selection)
			? string_format(
				  "SELECT time_ns, 0, NULL, weight FROM sample WHERE source_id = %u",
				  clock->id)
			: string_copy(
				  "SELECT time_ns, process_id, program, weight FROM samples WHERE event = '" CLOCK_SOURCE_NAME
				  "'");
	return reader_each(reader, sql, count_sample, &(struct sample_counter){ selection, use });
}

static int64_t overlap(const struct process_node *process, int64_t start_ns, int64_t end_ns)
{
	int64_t length = (process->end_ns < end_ns ? process->end_ns : end_ns) -
			 (process->start_ns > start_ns ? process->start_ns : start_ns);
	return length > 0 ? length : 0;
}

static void spread_cpu_time(const struct process_tree *tree, struct core_use *use)
{
	// The intervals that a process covers fully go into a difference array, so a long process
	// costs no more than a short one.
	OWNED(free) double *changes = memory_zeroed(use->cores.count, sizeof(double));
	array_each(process, tree->nodes) {
		if (!process->is_selected || !process_wall_ns(process))
			continue;
		double level = (double)process->cpu_ns / (double)process_wall_ns(process);
		size_t first = interval_of(use, process->start_ns),
		       last = interval_of(use, process->end_ns);
		for (size_t i = first; i <= last; i += last > first ? last - first : 1) {
			int64_t start = use->start_ns + (int64_t)i * use->interval_ns;
			use->cores.items[i] +=
				level * (double)overlap(process, start, start + use->interval_ns) /
				(double)use->interval_ns;
		}
		if (last > first) {
			changes[first + 1] += level;
			changes[last] -= level;
		}
	}
	double level = 0;
	for (size_t i = 0; i < use->cores.count; i++) {
		level += changes[i];
		use->cores.items[i] += level > 0 ? level : 0;
	}
}

// A parent is not counted while its children run, since it is probably waiting for them.
static void name_running(const struct process_tree *tree, struct idle_stretch *stretch)
{
	int64_t best[STRETCH_PROCESS_COUNT] = { 0 }, length = stretch->end_ns - stretch->start_ns;
	uint32_t innermost = 0; // the deepest parent that lasts through nearly all of the stretch
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		const struct process_node *process = &tree->nodes.items[id];
		int64_t alone = process->is_selected
					? overlap(process, stretch->start_ns, stretch->end_ns)
					: 0;
		if (alone > length / 10 * 9 && process->child_count &&
		    (!innermost || process->parent == innermost))
			innermost = id;
		for (uint32_t i = 0; i < process->child_count && alone > 0; i++)
			alone -= overlap(&tree->nodes.items[process_children(tree, id)[i]],
					 stretch->start_ns, stretch->end_ns);
		// A daemon that sleeps through the whole recording explains nothing.
		if (process->began_earlier && process->cpu_ns < alone / 10)
			alone = process->cpu_ns;

		uint32_t candidate = id;
		for (size_t rank = 0; rank < STRETCH_PROCESS_COUNT; rank++) {
			if (alone > best[rank]) {
				SWAP(alone, best[rank]);
				SWAP(candidate, stretch->running[rank]);
			}
		}
	}
	for (size_t rank = 1; rank < STRETCH_PROCESS_COUNT; rank++)
		if (best[rank] < best[0] / 10)
			stretch->running[rank] = 0;
	// No one process stands out among many short ones, so name what runs them all.
	stretch->is_parent = best[0] < length / 4 && innermost;
	if (stretch->is_parent)
		memcpy(stretch->running, (uint32_t[STRETCH_PROCESS_COUNT]){ innermost },
		       sizeof(stretch->running));
}

static int longest_first(const void *left, const void *right)
{
	const struct idle_stretch *a = left, *b = right;
	return COMPARE(b->end_ns - b->start_ns, a->end_ns - a->start_ns)
		       ?: COMPARE(a->start_ns, b->start_ns);
}

static void find_stretches(const struct process_tree *tree, size_t limit, struct core_use *use)
{
	size_t count = use->cores.count;
	for (size_t first = 0, end; first < count; first = end + 1) {
		double sum = 0;
		for (end = first;
		     end < count && use->cores.items[end] < IDLE_SHARE * use->available; end++)
			sum += use->cores.items[end];
		if (end > first && (double)(end - first) >= SHORTEST_STRETCH * (double)count)
			array_push(
				&use->stretches,
				(struct idle_stretch){
					.start_ns =
						use->start_ns + (int64_t)first * use->interval_ns,
					.end_ns = use->start_ns + (int64_t)end * use->interval_ns,
					.cores = sum / (double)(end - first) });
	}
	array_sort(&use->stretches, longest_first);
	limit = limit < STRETCH_LIMIT ? limit : STRETCH_LIMIT;
	if (use->stretches.count > limit)
		array_resize(&use->stretches, limit);
	array_each(stretch, use->stretches)
		name_running(tree, stretch);
}

// Divides the time in which any selected process was alive into intervals.
static void choose_intervals(const struct selection *selection, int64_t shortest_ns,
			     struct core_use *use)
{
	use->span_ns = selection_span(selection, &use->start_ns);
	int64_t count = clamp(use->span_ns / shortest_ns, 1, INTERVAL_LIMIT);
	use->interval_ns = use->span_ns >= count ? use->span_ns / count : 1;
	while (count--)
		array_push(&use->cores, 0);
}

struct ember_error *core_use_find(struct reader *reader, const struct selection *selection,
				  size_t stretch_limit, struct core_use *ret)
{
	// Only the clock, in both modes, measures CPU time.
	const struct source *clock = metric_find_source(reader, CLOCK_SOURCE_NAME);
	int64_t period = !clock			? 0
			 : clock->frequency > 0 ? SECOND / clock->frequency
						: clock->period;
	ret->is_estimate = period <= 0 || strcmp(clock->name, CLOCK_SOURCE_NAME) != 0;
	ret->available = cores_available(selection->tree);
	ret->is_quota = ret->available < (double)selection->tree->cpus;
	int64_t shortest_ns = ret->is_estimate ? MILLISECOND : SAMPLES_FOR_EACH_INTERVAL * period;
	choose_intervals(selection,
			 ret->is_quota && shortest_ns < QUOTA_PERIOD ? QUOTA_PERIOD : shortest_ns,
			 ret);
	if (ret->is_estimate)
		spread_cpu_time(selection->tree, ret);
	else
		TRY(count_samples(reader, selection, clock, ret));

	array_each(cores, ret->cores)
		ret->average += *cores / (double)ret->cores.count;
	find_stretches(selection->tree, stretch_limit, ret);
	return NULL;
}

void core_use_deinit(struct core_use *use)
{
	array_free(&use->cores);
	array_free(&use->stretches);
}
