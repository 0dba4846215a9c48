#include "analysis/call_weights.h"

#include "analysis/profile.h"
#include "base/memory.h"

// A call that lies in more than this many others is not looked for in the rest.
#define OVERLAP_LIMIT 64

static bool add_item(void *context, const struct query_row *row)
{
	array_push((struct text_array *)context, string_copy(row_text(row, 0)));
	return true;
}

struct ember_error *call_items_find(struct reader *reader, struct text_array *ret)
{
	// Every call of a probe has the same keys, but any may be null.
	return reader_each(
		reader,
		"SELECT DISTINCT key FROM (SELECT items FROM call WHERE id IN "
		"(SELECT iif(latest, max(id), min(id)) FROM call, (SELECT 0 AS latest UNION SELECT 1) "
		"WHERE outcome_id IS NOT NULL GROUP BY probe_id, latest) AND json_valid(items)), json_each(items) "
		"WHERE type IN ('integer', 'real', 'null') LIMIT 1024",
		add_item, ret);
}

void call_items_free(struct text_array *items)
{
	array_each(item, *items)
		free((char *)*item);
	array_free(items);
}

static bool read_call_stacks(void *context, const struct query_row *row)
{
	*(struct call_stacks *)context =
		(struct call_stacks){ row_number(row, 0), row_number(row, 1), row_number(row, 2),
				      row_number(row, 3), row_number(row, 4) };
	return true;
}

struct ember_error *call_stacks_find(struct reader *reader, struct call_stacks *ret)
{
	return reader_each(
		reader,
		"SELECT EXISTS (SELECT 1 FROM probe), EXISTS (SELECT 1 FROM call), "
		"EXISTS (SELECT 1 FROM call WHERE outcome_id IS NOT NULL), "
		"EXISTS (SELECT 1 FROM call WHERE outcome_id IS NOT NULL AND duration_ns IS NOT NULL), "
		"NOT EXISTS (SELECT 1 FROM probe WHERE name GLOB 'usdt:*' OR name GLOB '*+[0-9]*]')",
		read_call_stacks, ret);
}

struct open_call {
	int64_t id, thread, end_ns;
	uint32_t stack;
};

struct nester {
	struct profile *profile;
	ARRAY(struct open_call) open; // of one thread, in the order that they began
};

static bool is_in_kernel(const struct profile *profile, uint32_t stack)
{
	uint32_t object = profile->frames.items[profile->stacks.items[stack].frame].object;
	return stack && profile->objects.items[object].kind == CODE_KERNEL;
}

// Times alone do not tell, since goroutines take turns on a thread.
static bool is_inside(const struct profile *profile, const struct open_call *inner,
		      const struct open_call *outer)
{
	if (inner->end_ns > outer->end_ns)
		return false;
	// One that the other jumped to ends with it, and the kernel keeps a thread to itself.
	if (inner->end_ns == outer->end_ns || is_in_kernel(profile, outer->stack))
		return true;
	uint32_t caller = profile->stacks.items[outer->stack].parent, depth = 0;
	uint32_t stack = inner->stack;
	for (; stack > caller; stack = profile->stacks.items[stack].parent)
		depth++;
	return stack == caller && depth > 1;
}

static bool nest_call(void *context, const struct query_row *row)
{
	struct nester *nester = context;
	int64_t start_ns = row_number(row, 2), duration_ns = row_number(row, 3);
	struct open_call call = { row_number(row, 0), row_number(row, 1), start_ns + duration_ns,
				  (uint32_t)row_number(row, 4) };
	if (call.stack >= nester->profile->stacks.count)
		return false;
	while (nester->open.count && (array_last(&nester->open).thread != call.thread ||
				      array_last(&nester->open).end_ns <= start_ns))
		(void)array_pop(&nester->open);

	for (size_t i = 1; i <= nester->open.count && i <= OVERLAP_LIMIT; i++) {
		const struct open_call *outer = &nester->open.items[nester->open.count - i];
		if (is_inside(nester->profile, &call, outer)) {
			uint64_t *nested_ns =
				&map_obtain(&nester->profile->nested_ns, outer->id)->value;
			*nested_ns += (uint64_t)duration_ns;
			break;
		}
	}
	array_push(&nester->open, call);
	return true;
}

struct ember_error *call_nesting_load(struct reader *reader, struct profile *profile)
{
	struct nester nester = { .profile = profile };
	struct ember_error *error =
		reader_each(reader,
			    "SELECT id, thread_id, start_ns, duration_ns, stack_id FROM call "
			    "WHERE outcome_id IS NOT NULL AND duration_ns >= 0 "
			    "ORDER BY thread_id, start_ns, duration_ns DESC, id",
			    nest_call, &nester);
	array_free(&nester.open);
	return error;
}
