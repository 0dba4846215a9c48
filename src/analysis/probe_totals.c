#include "analysis/probe_totals.h"

#include "base/memory.h"

struct adder {
	const struct sample_filter *filter;
	MAP(PAIR(int64_t, struct probe_total)) by_id;
};

static bool add_call(void *context, const struct query_row *row)
{
	struct adder *adder = context;
	const struct sample_filter *filter = adder->filter;
	if (filter && !filter->keep(filter->context, row_number(row, 3), row_text(row, 4),
				    row_number(row, 5)))
		return true;

	int64_t id = row_number(row, 0), duration = row_number(row, 2);
	struct probe_total total = map_get(&adder->by_id, id);
	total.name = total.name ?: string_copy(row_text(row, 1));
	total.calls++;
	total.returned += row_type(row, 2) != SQLITE_NULL;
	total.longest_ns = duration > total.longest_ns ? duration : total.longest_ns;
	bool has_overflowed = __builtin_add_overflow(total.total_ns, duration, &total.total_ns);
	map_set(&adder->by_id, id, total);
	return !has_overflowed;
}

static int longest_first(const void *left, const void *right)
{
	const struct probe_total *a = left, *b = right;
	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->calls, a->calls) ?: strcmp(a->name, b->name);
}

struct ember_error *probe_totals_find(struct reader *reader, const struct sample_filter *filter,
				      struct probe_total_array *ret)
{
	struct adder adder = { .filter = filter };
	struct ember_error *error = reader_each(
		reader,
		"SELECT probe_id, probe, duration_ns, process_id, program, time_ns FROM probe_events",
		add_call, &adder);
	map_each(entry, adder.by_id)
		array_push(ret, entry->value);
	map_free(&adder.by_id);
	array_sort(ret, longest_first);
	return error;
}

void probe_totals_free(struct probe_total_array *totals)
{
	array_each(total, *totals)
		free(total->name);
	array_free(totals);
}
