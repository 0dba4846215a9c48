#include "analysis/memory_use.h"

#include "base/heap.h"
#include "base/memory.h"

// No process has more, and sums of it cannot overflow.
#define BYTES_LIMIT (INT64_C(1) << 44)
#define TOTAL_LIMIT (INT64_C(1) << 60)

// Of events at the same time, these come in this order.
enum event_kind {
	PROCESS_BEGINS,
	PROCESS_IS_READ,
	PROCESS_ENDS,
};

struct memory_event {
	int64_t time_ns, anonymous_bytes, file_bytes;
	uint32_t process;
	enum event_kind kind;
};

struct footprint {
	int64_t anonymous, inherited, own; // as of its latest reading
	int64_t highest; // of all its readings
	uint32_t heir; // the fork of it that lives on longest after it, or 0
	bool has_events;
};

struct loader {
	const struct process_tree *tree;
	ARRAY(struct memory_event) events;
	struct footprint *footprints;
};

static void loader_deinit(struct loader *loader)
{
	array_free(&loader->events);
	free(loader->footprints);
}

static void add_life(struct loader *loader, uint32_t id)
{
	const struct process_node *node = &loader->tree->nodes.items[id];
	if (loader->footprints[id].has_events)
		return;
	loader->footprints[id].has_events = true;
	array_push(&loader->events,
		   (struct memory_event){ node->start_ns, 0, 0, id, PROCESS_BEGINS });
	array_push(&loader->events, (struct memory_event){ node->end_ns, 0, 0, id, PROCESS_ENDS });
}

// What a fork shared with its parent is its own once the parent has gone, as when a daemon starts.
static void find_heirs(struct loader *loader)
{
	const struct process_node *nodes = loader->tree->nodes.items;
	for (uint32_t id = 1; id < loader->tree->nodes.count; id++) {
		uint32_t parent = nodes[id].parent, *heir = &loader->footprints[parent].heir;
		if (!nodes[id].has_exec && loader->footprints[parent].has_events &&
		    nodes[id].start_ns <= nodes[parent].end_ns &&
		    nodes[id].end_ns > nodes[*heir ?: parent].end_ns) {
			*heir = id;
			add_life(loader, id);
		}
	}
}

static void add_reading(struct loader *loader, uint32_t id, int64_t time_ns,
			int64_t anonymous_bytes, int64_t file_bytes)
{
	const struct process_node *node = &loader->tree->nodes.items[id];
	struct footprint *footprint = &loader->footprints[id];
	struct memory_event event = { clamp(time_ns, node->start_ns, node->end_ns),
				      clamp(anonymous_bytes, 0, BYTES_LIMIT),
				      clamp(file_bytes, 0, BYTES_LIMIT), id, PROCESS_IS_READ };
	array_push(&loader->events, event);
	if (event.anonymous_bytes + event.file_bytes > footprint->highest)
		footprint->highest = event.anonymous_bytes + event.file_bytes;
	add_life(loader, id);
}

static bool load_reading(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	uint64_t id = (uint64_t)row_number(row, 0);
	if (!id || id >= loader->tree->nodes.count)
		return false;
	add_reading(loader, (uint32_t)id, row_number(row, 1), row_number(row, 2),
		    row_number(row, 3));
	return true;
}

static int earliest_first(const void *left, const void *right)
{
	const struct memory_event *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->process, b->process);
}

static void apply_event(struct loader *loader, const struct memory_event *event,
			struct memory_use *use)
{
	const struct process_node *node = &loader->tree->nodes.items[event->process];
	struct footprint *footprint = &loader->footprints[event->process];
	if (event->kind == PROCESS_BEGINS) {
		footprint->anonymous = footprint->inherited =
			loader->footprints[node->parent].anonymous;
		return;
	}
	bool is_copy = !node->has_exec || (!use->is_estimate && event->time_ns < node->exec_ns);
	int64_t own = clamp(event->anonymous_bytes - (is_copy ? footprint->inherited : 0), 0,
			    BYTES_LIMIT);
	// Readings may miss the very top, but the kernel knows how high that was.
	int64_t shared = event->file_bytes;
	if (event->anonymous_bytes + event->file_bytes == footprint->highest)
		shared =
			clamp(process_own_peak(node) - event->anonymous_bytes, shared, BYTES_LIMIT);
	array_push(&use->changes, (struct memory_change){ event->time_ns, own - footprint->own,
							  shared, event->process });
	footprint->own = own;
	footprint->anonymous = event->anonymous_bytes;
	if (event->kind == PROCESS_ENDS && footprint->heir) {
		struct footprint *heir = &loader->footprints[footprint->heir];
		array_push(&use->changes,
			   (struct memory_change){ event->time_ns, heir->anonymous - heir->own, 0,
						   footprint->heir });
		heir->own = heir->anonymous;
		heir->inherited = 0;
	}
}

struct ember_error *memory_use_load(struct reader *reader, const struct process_tree *tree,
				    struct memory_use *ret)
{
	if (reader_info(reader, "scope"))
		return NULL;
	CLEANUP(loader_deinit)
	struct loader loader = { .tree = tree,
				 .footprints = memory_zeroed(tree->nodes.count,
							     sizeof(struct footprint)) };
	TRY(reader_each(
		reader,
		"SELECT process_id, time_ns, anonymous_bytes, file_bytes FROM memory_readings",
		load_reading, &loader));
	ret->is_estimate = !loader.events.count;
	for (uint32_t id = 1; ret->is_estimate && id < tree->nodes.count; id++)
		if (process_own_peak(&tree->nodes.items[id]))
			add_reading(&loader, id, 0, tree->nodes.items[id].max_rss_bytes, 0);

	find_heirs(&loader);
	array_sort(&loader.events, earliest_first);
	array_each(event, loader.events)
		apply_event(&loader, event, ret);
	return NULL;
}

void memory_use_deinit(struct memory_use *use)
{
	array_free(&use->changes);
}

static int largest_first(const void *left, const void *right, void *context)
{
	const int64_t *bytes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(bytes[b], bytes[a]) ?: COMPARE(a, b);
}

struct memory_peak memory_peak_find(const struct memory_use *use, const struct selection *selection)
{
	const struct process_tree *tree = selection->tree;
	struct memory_peak peak = { 0 };
	size_t applied = 0; // changes, at the peak
	int64_t total = 0;
	for (size_t i = 0; i < use->changes.count; i++) {
		const struct memory_change *change = &use->changes.items[i];
		if (change->time_ns > selection->to_ns)
			break;
		if (!tree->nodes.items[change->process].is_selected)
			continue;
		total = clamp(total + change->growth, 0, TOTAL_LIMIT);
		// Of what came before the selected time, only the last state counts.
		if (change->time_ns < selection->from_ns ||
		    total + change->shared_bytes > peak.bytes) {
			peak.bytes = total + change->shared_bytes;
			peak.time_ns = clamp(change->time_ns, selection->from_ns, selection->to_ns);
			applied = i + 1;
		}
	}

	OWNED(free) int64_t *bytes = memory_zeroed(tree->nodes.count, sizeof(*bytes));
	for (size_t i = 0; i < applied; i++)
		bytes[use->changes.items[i].process] += use->changes.items[i].growth;
	for (uint32_t id = 1; id < tree->nodes.count; id++)
		if (tree->nodes.items[id].is_selected &&
		    (bytes[id] || (applied && id == use->changes.items[applied - 1].process)))
			array_push(&peak.processes, id);
	if (peak.processes.count)
		qsort_r(peak.processes.items, peak.processes.count, sizeof(uint32_t), largest_first,
			bytes);
	return peak;
}

void memory_peak_deinit(struct memory_peak *peak)
{
	array_free(&peak->processes);
}

// Of several levels at one time the highest stands for that time, and the last follows at once.
static void add_level(struct memory_level_array *levels, struct memory_level *latest,
		      struct memory_level level)
{
	if (levels->count && level.time_ns == array_last(levels).time_ns) {
		if (level.bytes > array_last(levels).bytes)
			array_last(levels).bytes = level.bytes;
	} else {
		if (levels->count && latest->bytes != array_last(levels).bytes &&
		    latest->time_ns + 1 < level.time_ns)
			array_push(levels,
				   (struct memory_level){ latest->time_ns + 1, latest->bytes });
		array_push(levels, level);
	}
	*latest = level;
}

static void thin_levels(struct memory_level_array *levels, size_t limit)
{
	struct memory_level *items = levels->items;
	int64_t start_ns = items[0].time_ns;
	// Each stretch keeps up to three levels, and the very first is kept too.
	int64_t stretch_ns =
		(array_last(levels).time_ns - start_ns) / (int64_t)((limit - 1) / 3) + 1;
	size_t kept = 1;
	for (size_t first = 1, end; first < levels->count; first = end) {
		int64_t stretch = (items[first].time_ns - start_ns) / stretch_ns;
		size_t highest = first, lowest = first;
		for (end = first;
		     end < levels->count && (items[end].time_ns - start_ns) / stretch_ns == stretch;
		     end++) {
			highest = items[end].bytes > items[highest].bytes ? end : highest;
			lowest = items[end].bytes < items[lowest].bytes ? end : lowest;
		}
		for (size_t i = first; i < end; i++)
			if (i == highest || i == lowest || i + 1 == end)
				items[kept++] = items[i];
	}
	array_resize(levels, kept);
}

// The most that any process now has in pages of files. The heap has changes, with the largest of
// those first, and one counts only while it is the latest of its process.
static int64_t most_shared(const struct memory_use *use, struct heap *sharers,
			   const uint32_t *latest_change)
{
	while (sharers->count) {
		uint32_t at = heap_least(sharers).value;
		if (latest_change[use->changes.items[at].process] == at)
			return use->changes.items[at].shared_bytes;
		heap_pop(sharers);
	}
	return 0;
}

// The peak counts the pages of files of the process that has just changed. Between peaks that would
// make false dips whenever a small process changed, so here the largest counts, up to the peak.
struct memory_level_array memory_levels_find(const struct memory_use *use,
					     const struct selection *selection,
					     const struct memory_peak *peak, size_t limit)
{
	const struct process_tree *tree = selection->tree;
	OWNED(free) uint32_t *latest_change = memory_zeroed(tree->nodes.count, sizeof(uint32_t));
	OWNED_ARRAY struct heap sharers = { 0 };
	struct memory_level_array levels = { 0 };
	struct memory_level latest = { 0 };
	int64_t total = 0;
	for (uint32_t at = 0; at < use->changes.count; at++) {
		const struct memory_change *change = &use->changes.items[at];
		if (change->time_ns > selection->to_ns)
			break;
		if (!tree->nodes.items[change->process].is_selected)
			continue;
		total = clamp(total + change->growth, 0, TOTAL_LIMIT);
		latest_change[change->process] = at;
		heap_push(&sharers, -change->shared_bytes, at);
		// Of what came before the selected time, only the last state counts.
		if (change->time_ns < selection->from_ns)
			array_resize(&levels, 0);
		struct memory_level level = {
			clamp(change->time_ns, selection->from_ns, selection->to_ns),
			clamp(total + most_shared(use, &sharers, latest_change), 0, peak->bytes),
		};
		add_level(&levels, &latest, level);
	}
	if (levels.count && latest.bytes != array_last(&levels).bytes)
		array_push(&levels, (struct memory_level){ latest.time_ns + 1, latest.bytes });
	if (levels.count > limit)
		thin_levels(&levels, limit);
	return levels;
}

int64_t *memory_peaks_of_groups(const struct memory_use *use, const uint32_t *group_of_process,
				struct u32_array parents)
{
	OWNED(free) int64_t *totals = memory_zeroed(parents.count, sizeof(*totals));
	int64_t *peaks = memory_zeroed(parents.count, sizeof(*peaks));
	array_each(change, use->changes) {
		for (uint32_t group = group_of_process[change->process]; group;
		     group = parents.items[group]) {
			totals[group] = clamp(totals[group] + change->growth, 0, TOTAL_LIMIT);
			if (totals[group] + change->shared_bytes > peaks[group])
				peaks[group] = totals[group] + change->shared_bytes;
		}
	}
	return peaks;
}
