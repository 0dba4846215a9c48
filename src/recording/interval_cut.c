#include "recording/interval_cut.h"

#include "model/events.h"

#define SAMPLES_BY_CHANCE 2

struct cut {
	struct interval *interval;
	int64_t from_ns, to_ns;
	// The same, but a side that is not cut has no limit, since a few rows fall just outside.
	int64_t first_ns, end_ns;
	ARRAY(bool *) is_kept; // for each table, by row
};

// What the samples say of a thread or a process.
struct activity {
	double samples, kept_samples;
	int64_t program_id; // of the last that is kept
};

#define NUMBERS(table, name) (interval_column(table, name)->numbers.items)

static bool *kept_rows(const struct cut *cut, const struct interval_table *table)
{
	return cut->is_kept.items[table - cut->interval->tables.items];
}

static void set_cell(struct interval_table *table, const char *name, size_t row, struct value value)
{
	int index = schema_find_column(table->schema, name);
	if (index >= 0) {
		table->columns.items[index].numbers.items[row] = value.integer;
		table->columns.items[index].types.items[row] = value.type;
	}
}

static int64_t scale(int64_t number, double share)
{
	return (int64_t)((double)clamp(number, 0, ROW_NUMBER_LIMIT) * share);
}

// Of the tables whose rows happen at one moment.
static void cut_moments(struct cut *cut, struct interval_table *table, const char *column)
{
	const int64_t *times = NUMBERS(table, column);
	for (size_t row = 0; row < table->rows; row++)
		kept_rows(cut, table)[row] =
			times[row] >= cut->first_ns && times[row] < cut->end_ns;
}

static void cut_waits(struct cut *cut)
{
	struct interval_table *table = interval_table(cut->interval, "wait");
	int64_t *starts = NUMBERS(table, "start_ns"), *durations = NUMBERS(table, "duration_ns"),
		*weights = NUMBERS(table, "weight_ns");
	for (size_t row = 0; row < table->rows; row++) {
		int64_t start = clamp(starts[row], -ROW_NUMBER_LIMIT, ROW_NUMBER_LIMIT),
			end = start + clamp(durations[row], 0, ROW_NUMBER_LIMIT);
		int64_t first = clamp(start, cut->first_ns, cut->end_ns),
			last = clamp(end, cut->first_ns, cut->end_ns);
		if (!(kept_rows(cut, table)[row] = first < last))
			continue;
		weights[row] = scale(weights[row], (double)(last - first) / (double)(end - start));
		starts[row] = first;
		durations[row] = last - first;
		if (last < end)
			set_cell(table, "still_open", row, INTEGER(true));
	}
}

// As at the start of an interval, a process keeps the exec that it was running at the first cut.
static void keep_earlier_execs(struct cut *cut, size_t process_count)
{
	struct interval_table *table = interval_table(cut->interval, "exec");
	const int64_t *processes = NUMBERS(table, "process_id"), *times = NUMBERS(table, "time_ns");
	OWNED(free) bool *has_one = memory_zeroed(process_count + 1, sizeof(bool));
	for (size_t row = table->rows; row-- > 0;) {
		if (times[row] < cut->first_ns && !has_one[processes[row]]) {
			kept_rows(cut, table)[row] = has_one[processes[row]] = true;
			set_cell(table, "is_earlier", row, INTEGER(true));
		}
	}
}

// A process is named for its last program, which may have begun after the second cut.
static void undo_later_execs(struct cut *cut, const struct activity *activities)
{
	struct interval_table *execs = interval_table(cut->interval, "exec");
	const int64_t *processes = NUMBERS(execs, "process_id"), *times = NUMBERS(execs, "time_ns");
	for (size_t row = 0; row < execs->rows; row++)
		if (times[row] >= cut->end_ns && processes[row] &&
		    activities[processes[row]].program_id)
			set_cell(interval_table(cut->interval, "process"), "name_id",
				 (size_t)processes[row] - 1,
				 INTEGER(activities[processes[row]].program_id));
}

// Both arrays are by id.
static void find_activity(const struct cut *cut, struct activity *threads,
			  struct activity *processes)
{
	const struct interval_table *samples = interval_table(cut->interval, "sample");
	const int64_t *thread_ids = NUMBERS(samples, "thread_id"),
		      *programs = NUMBERS(samples, "program_id"),
		      *process_ids = NUMBERS(interval_table(cut->interval, "thread"), "process_id");
	for (size_t row = 0; row < samples->rows; row++) {
		int64_t thread = thread_ids[row];
		struct activity *both[] = { &threads[thread],
					    &processes[thread ? process_ids[thread - 1] : 0] };
		for (size_t i = 0; i < COUNT_OF(both); i++) {
			both[i]->samples++;
			if (kept_rows(cut, samples)[row]) {
				both[i]->kept_samples++;
				both[i]->program_id = programs[row];
			}
		}
	}
}

// A few samples say little, so a task is taken to have worked evenly unless they disagree.
static double choose_share(const struct activity *activity, double share_of_life)
{
	double excess = activity->kept_samples - share_of_life * activity->samples;
	return excess > SAMPLES_BY_CHANCE || excess < -SAMPLES_BY_CHANCE
		       ? activity->kept_samples / activity->samples
		       : share_of_life;
}

// Of threads or processes.
static void cut_tasks(struct cut *cut, struct interval_table *table,
		      const struct activity *activities)
{
	const int64_t *starts = NUMBERS(table, "start_ns");
	const struct interval_column *ends = interval_column(table, "end_ns");
	int64_t duration = interval_duration_ns(cut->interval);
	for (size_t row = 0; row < table->rows; row++) {
		bool has_ended = ends->types.items[row] != VALUE_NULL;
		int64_t start = clamp(starts[row], 0, duration),
			end = has_ended ? clamp(ends->numbers.items[row], start, duration)
					: duration;
		int64_t inside = clamp(end, cut->from_ns, cut->to_ns) -
				 clamp(start, cut->from_ns, cut->to_ns);
		kept_rows(cut, table)[row] = start < cut->end_ns && end >= cut->first_ns;

		double share = start >= cut->first_ns && end < cut->end_ns
				       ? 1
				       : choose_share(&activities[row + 1],
						      (double)inside / (double)(end - start ?: 1));
		for (size_t i = 0; i < table->columns.count; i++) {
			int64_t *number = &table->columns.items[i].numbers.items[row];
			if (table->schema->columns.items[i].combination == COMBINE_SUMMED &&
			    table->columns.items[i].types.items[row] == VALUE_INTEGER)
				*number = scale(*number, share);
		}

		if (start < cut->first_ns)
			set_cell(table, "origin", row, INTEGER(ORIGIN_EARLIER));
		if (has_ended && end >= cut->end_ns) {
			set_cell(table, "end_ns", row, store_id(0));
			set_cell(table, "wait_status", row, store_id(0));
			set_cell(table, "oom_killed", row, INTEGER(false));
		}
	}
}

// A row that is kept holds on to the tasks that it names, such as a thread that is sampled just
// after its exit.
static void keep_named_tasks(struct cut *cut, const struct interval_table *table,
			     const struct interval_table *tasks)
{
	for (size_t i = 0; i < table->columns.count; i++) {
		if (table->schema->columns.items[i].references !=
		    tasks - cut->interval->tables.items)
			continue;
		const int64_t *ids = table->columns.items[i].numbers.items;
		for (size_t row = 0; row < table->rows; row++)
			if (ids[row] && kept_rows(cut, table)[row])
				kept_rows(cut, tasks)[ids[row] - 1] = true;
	}
}

// Removes the rows that are not kept, and those that belong to them, as their first column says.
// Other references to them become NULL. `new_ids` is by table and old id.
static void rewrite_table(struct cut *cut, size_t position, uint32_t **new_ids)
{
	struct interval_table *table = &cut->interval->tables.items[position];
	int owner = table->schema->columns.items[0].references;
	size_t count = 0;
	new_ids[position] = memory_zeroed(table->rows + 1, sizeof(uint32_t));
	for (size_t row = 0; row < table->rows; row++) {
		int64_t first = table->columns.items[0].numbers.items[row];
		if (!kept_rows(cut, table)[row] ||
		    (owner != NO_TABLE && first && !new_ids[owner][first]))
			continue;
		new_ids[position][row + 1] = (uint32_t)count + 1;
		for (size_t i = 0; i < table->columns.count; i++) {
			const struct schema_column *schema = &table->schema->columns.items[i];
			struct interval_column *column = &table->columns.items[i];
			int64_t number = column->numbers.items[row];
			uint8_t type = column->types.items[row];
			if (schema->references != NO_TABLE) {
				number = new_ids[schema->references][number];
				type = number ? VALUE_INTEGER : VALUE_NULL;
			} else if (schema->is_time && type == VALUE_INTEGER) {
				number = (int64_t)((uint64_t)number - (uint64_t)cut->from_ns);
			}
			column->numbers.items[count] =
				table->schema->has_id && i == 0 ? (int64_t)count + 1 : number;
			column->types.items[count] = type;
		}
		count++;
	}
	interval_table_resize(table, count);
}

static void add_to_setting(struct interval *interval, const char *key, int64_t amount)
{
	int64_t *number = interval_find_setting(interval, key);
	if (number)
		*number = (int64_t)((uint64_t)*number + (uint64_t)amount);
}

static void choose_rows(struct cut *cut)
{
	struct interval *interval = cut->interval;
	struct interval_table *threads = interval_table(interval, "thread"),
			      *processes = interval_table(interval, "process");
	array_each(table, interval->tables)
		if (schema_find_column(table->schema, "time_ns") >= 0)
			cut_moments(cut, table, "time_ns");
	cut_moments(cut, interval_table(interval, "call"), "start_ns");
	cut_waits(cut);

	OWNED(free)
	struct activity *of_threads = memory_zeroed(threads->rows + 1, sizeof(*of_threads));
	OWNED(free)
	struct activity *of_processes = memory_zeroed(processes->rows + 1, sizeof(*of_processes));
	find_activity(cut, of_threads, of_processes);
	cut_tasks(cut, threads, of_threads);
	cut_tasks(cut, processes, of_processes);
	array_each(table, interval->tables)
		keep_named_tasks(cut, table, threads);
	keep_named_tasks(cut, threads, processes);
	keep_earlier_execs(cut, processes->rows);
	undo_later_execs(cut, of_processes);
}

void interval_cut(struct interval *interval, int64_t from_ns, int64_t to_ns)
{
	int64_t duration_ns = interval_duration_ns(interval);
	struct cut cut = { .interval = interval,
			   .from_ns = from_ns,
			   .to_ns = to_ns,
			   .first_ns = from_ns ?: INT64_MIN,
			   .end_ns = to_ns < duration_ns ? to_ns : INT64_MAX };
	array_each(table, interval->tables)
		array_push(&cut.is_kept,
			   memset(memory_resize(NULL, table->rows + 1), true, table->rows));
	choose_rows(&cut);

	OWNED(free) uint32_t **new_ids = memory_zeroed(interval->tables.count, sizeof(*new_ids));
	for (size_t i = 0; i < interval->tables.count; i++)
		rewrite_table(&cut, i, new_ids);
	for (size_t i = 0; i < interval->tables.count; i++) {
		free(new_ids[i]);
		free(cut.is_kept.items[i]);
	}
	array_free(&cut.is_kept);
	add_to_setting(interval, "start_unix_ns", from_ns);
	add_to_setting(interval, "start_monotonic_ns", from_ns);
	add_to_setting(interval, "duration_ns", to_ns - from_ns - duration_ns);
}
