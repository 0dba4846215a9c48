#include "analysis/branches.h"

#include "base/memory.h"

struct branch_counter {
	const struct profile *profile;
	const struct sample_filter *filter;
	MAP(struct hot_branch) branches;
};

static bool count_branch(void *context, const struct query_row *row)
{
	struct branch_counter *counter = context;
	int64_t from = row_number(row, 0), to = row_number(row, 1),
		frames = (int64_t)counter->profile->frames.count;
	if (from < 1 || from >= frames || to < 1 || to >= frames)
		return false;
	const struct sample_filter *filter = counter->filter;
	if (filter && !filter->keep(filter->context, row_number(row, 3), row_text(row, 4),
				    row_number(row, 5)))
		return true;

	struct branch_key key = { (uint32_t)from, (uint32_t)to };
	struct hot_branch *branch = map_obtain(&counter->branches, key);
	branch->count++;
	branch->mispredicted += !!row_number(row, 2);
	return true;
}

static int hottest_first(const void *left, const void *right)
{
	const struct hot_branch *a = left, *b = right;
	return COMPARE(b->count, a->count) ?: COMPARE(a->key.from, b->key.from) ?: COMPARE(a->key.to, b->key.to);
}

struct ember_error *hot_branches_find(struct reader *reader, const struct profile *profile,
				      const struct sample_filter *filter,
				      struct hot_branch_array *ret, uint64_t *ret_total)
{
	struct branch_counter counter = { .profile = profile, .filter = filter };
	// Waits have no branch records, so a report on waits uses those of the first event.
	const struct source *source = profile->metric.is_sampled ? &profile->metric.source
								 : metric_find_source(reader, NULL);
	OWNED(free)
	char *query = string_format(
		"SELECT from_frame_id, to_frame_id, mispredicted, process_id, program, time_ns FROM branches "
		"WHERE (SELECT source_id FROM sample WHERE id = sample_id) = %u",
		source ? source->id : 0);
	struct ember_error *error = reader_each(reader, query, count_branch, &counter);
	*ret_total = 0;
	map_each(branch, counter.branches) {
		array_push(ret, *branch);
		*ret_total += branch->count;
	}
	map_free(&counter.branches);
	array_sort(ret, hottest_first);
	return error;
}
