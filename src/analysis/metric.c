#include "analysis/metric.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "analysis/call_weights.h"
#include "base/memory.h"

static char *query_samples(const struct source *source, int64_t from_ns, int64_t to_ns)
{
	(void)from_ns;
	(void)to_ns;
	return string_format(
		"SELECT program_id, stack_id, outcome_id, weight, in_kernel, recovered, thread_id, time_ns, cpu "
		"FROM sample WHERE source_id = %" PRIu32,
		source->id);
}

static char *query_waits(const struct source *source, int64_t from_ns, int64_t to_ns)
{
	(void)source;
	return string_format(
		"SELECT program_id, stack_id, outcome_id, round(weight_ns * 1e-3 * (last - first) / duration_ns), 0, 0, thread_id, first, 0, "
		"last, still_open, reason, waker_kind, waker_thread_id, waker_program_id, waker_stack_id, waker_outcome_id "
		"FROM (SELECT *, max(start_ns, %" PRId64
		") AS first, min(start_ns + duration_ns, %" PRId64
		") AS last FROM wait) WHERE first < last",
		from_ns, to_ns);
}

// How each kind of source is counted. A label or quantity that is missing is the source's name.
static const struct {
	char *(*query)(const struct source *source, int64_t from_ns, int64_t to_ns);
	const char *label, *quantity, *unit;
	bool counts_samples, is_sampled, has_wakers;
} kinds[SOURCE_KIND_COUNT] = {
	[SOURCE_CLOCK] = { .query = query_samples,
			   .quantity = "cpu",
			   .unit = "nanoseconds",
			   .counts_samples = true,
			   .is_sampled = true },
	[SOURCE_COUNTER] = { .query = query_samples, .unit = "count", .is_sampled = true },
	[SOURCE_WAITS] = { .query = query_waits,
			   .label = "microseconds blocked",
			   .quantity = "off_cpu",
			   .unit = "microseconds" },
	[SOURCE_WAKERS] = { .query = query_waits,
			    .label = "microseconds blocked",
			    .unit = "microseconds",
			    .has_wakers = true },
};

static struct metric metric_of(const struct source *source)
{
	__auto_type kind = &kinds[source->kind];
	struct metric metric = { .source = *source,
				 .rows = kind->is_sampled ? "samples" : "waits",
				 .unit = kind->unit,
				 .counts_samples = kind->counts_samples,
				 .is_sampled = kind->is_sampled,
				 .has_wakers = kind->has_wakers };
	snprintf(metric.label, sizeof(metric.label), "%s", kind->label ?: source->name);
	snprintf(metric.quantity, sizeof(metric.quantity), "%s", kind->quantity ?: source->name);
	return metric;
}

typedef bool source_test(const char *source_name, const char *wanted);

// Returns how many sources pass the test, and gives the first of them.
static size_t find_matches(const struct reader *reader, source_test *matches, const char *name,
			   const struct source **ret)
{
	size_t count = 0;
	array_each(source, reader_sources(reader))
		if (kinds[source->kind].query && matches(source->name, name) && !count++)
			*ret = source;
	return count;
}

static const struct source *first_event(const struct reader *reader)
{
	array_each(source, reader_sources(reader))
		if (source_is_event(source))
			return source;
	return NULL;
}

// "cycles" also means "cycles:u", unless there is a "cycles:k" too.
static const struct source *find_named(const struct reader *reader, const char *name)
{
	const struct source *source = NULL;
	if (find_matches(reader, source_names_count_the_same, name, &source) ||
	    (!strchr(name, ':') &&
	     find_matches(reader, source_names_share_event, name, &source) == 1))
		return source;
	return NULL;
}

const struct source *metric_find_source(const struct reader *reader, const char *name)
{
	if (!name)
		return first_event(reader);
	OWNED(free) char *wanted = source_name_normalize(name);
	return strcmp(wanted, "cpu") == 0
		       ? find_named(reader, CLOCK_SOURCE_NAME) ?: first_event(reader)
		       : find_named(reader, wanted);
}

static bool is_spelt(const char *name, const char *spelling)
{
	OWNED(free) char *normal = source_name_normalize(name ?: "");
	return strcmp(normal, spelling) == 0;
}

bool metric_names_waits(const char *name)
{
	return is_spelt(name, WAITS_SOURCE_NAME) || is_spelt(name, WAKERS_SOURCE_NAME);
}

char *metric_list_calls(struct reader *reader)
{
	struct call_stacks stacks = { 0 };
	CLEANUP(call_items_free) struct text_array items = { 0 };
	ember_error_destroy(call_stacks_find(reader, &stacks) ?: call_items_find(reader, &items));
	if (!stacks.has_stacks)
		return NULL;
	char *list = string_format("%s%s", CALLS_SOURCE_NAME,
				   stacks.has_durations ? ", " CALL_TIME_METRIC_NAME : "");
	array_each(item, items)
		string_append(&list, ", " CALL_ITEM_METRIC_PREFIX "%s", *item);
	return list;
}

static enum call_weight call_weight_named(const char *name)
{
	OWNED(free) char *normal = source_name_normalize(name ?: "");
	if (strncmp(normal, CALL_ITEM_METRIC_PREFIX, strlen(CALL_ITEM_METRIC_PREFIX)) == 0)
		return CALL_WEIGHT_ITEM;
	return !strcmp(normal, CALLS_SOURCE_NAME)	? CALL_WEIGHT_ONE
	       : !strcmp(normal, CALL_TIME_METRIC_NAME) ? CALL_WEIGHT_TIME
							: CALL_WEIGHT_NONE;
}

// Spells an item as a call's values have it: without spaces, and with a dot for an arrow. Returns
// false if it is too long, or has what no item has. So it is safe in a query.
static bool read_item(const char *typed, char ret[METRIC_ITEM_SIZE])
{
	size_t length = 0;
	for (; *typed && length + 1 < METRIC_ITEM_SIZE; typed++) {
		if (typed[0] == '-' && typed[1] == '>')
			ret[length++] = '.', typed++;
		else if (isalnum((unsigned char)*typed) || strchr("_$.[]/", *typed))
			ret[length++] = *typed;
		else if (!isspace((unsigned char)*typed))
			break;
	}
	ret[length] = '\0';
	return length && !*typed;
}

// An item in another letter case will do, if there is none in this one.
static struct ember_error *choose_item(struct reader *reader, const char *name, bool has_stacks,
				       struct metric *metric)
{
	CLEANUP(call_items_free) struct text_array items = { 0 };
	TRY(call_items_find(reader, &items));
	bool is_item = read_item(strchr(name, ':') + 1, metric->item);
	const char *found = is_item && !has_stacks ? metric->item : NULL;
	array_each(item, items)
		if (is_item && (found ? strcmp : strcasecmp)(*item, metric->item) == 0)
			found = *item;
	if (!found) {
		OWNED(free) char *choices = metric_list_calls(reader);
		return error_new(ENODATA,
				 "no call with a stack has the integer of '%s'; choose from %s",
				 name, choices ?: CALLS_SOURCE_NAME);
	}
	memmove(metric->item, found, strlen(found) + 1);
	return NULL;
}

// A recording whose probes never fired has every metric, with nothing in it.
static struct ember_error *choose_calls(struct reader *reader, const char *name,
					enum call_weight weight, struct metric *ret)
{
	struct call_stacks stacks;
	TRY(call_stacks_find(reader, &stacks));
	if (!stacks.has_probes)
		return error_new(
			ENODATA,
			"this recording has no probes; make one with record --probe SPEC:stack");
	if (stacks.has_calls && !stacks.has_stacks)
		return error_new(
			ENODATA,
			"this recording's calls have no stacks; record with stack among the items of --probe");
	if (weight == CALL_WEIGHT_TIME && stacks.has_stacks && !stacks.has_durations)
		return error_new(
			ENODATA,
			"this recording's calls have no durations; record with ret among the items of --probe");

	bool is_time = weight == CALL_WEIGHT_TIME;
	uint32_t id = (uint32_t)reader_sources(reader).count + 1;
	*ret = (struct metric){ .source = source_make(id, SOURCE_CALLS, CALLS_SOURCE_NAME),
				.unit = is_time ? "nanoseconds" : "count",
				.rows = "calls",
				.call_weight = weight,
				.ends_in_callee = stacks.ends_in_callee };
	if (weight == CALL_WEIGHT_ITEM)
		TRY(choose_item(reader, name, stacks.has_stacks, ret));
	snprintf(ret->quantity, sizeof(ret->quantity), "%s%s",
		 *ret->item ? CALL_ITEM_METRIC_PREFIX
		 : is_time  ? CALL_TIME_METRIC_NAME
			    : CALLS_SOURCE_NAME,
		 ret->item);
	snprintf(ret->label, sizeof(ret->label), "%s",
		 is_time ? "nanoseconds in calls" : ret->quantity);
	return NULL;
}

static char *query_calls(const struct metric *metric)
{
	OWNED(free)
	char *value = string_format(
		"CASE WHEN json_valid(items) THEN iif(json_type(items, '$.\"%1$s\"') = 'integer', "
		"json_extract(items, '$.\"%1$s\"'), NULL) END",
		metric->item);
	return string_format(
		"SELECT program_id, stack_id, outcome_id, %s, 0, 0, thread_id, start_ns, 0, id FROM call WHERE 1",
		metric->call_weight == CALL_WEIGHT_ITEM	  ? value
		: metric->call_weight == CALL_WEIGHT_TIME ? "duration_ns"
							  : "1");
}

static struct ember_error *no_such_metric(struct reader *reader, const char *name)
{
	if (metric_names_waits(name) && metric_find_source(reader, WAITS_SOURCE_NAME))
		return error_new(
			ENODATA,
			"this recording has waits but not their wakers; use --metric off-cpu, or record again");
	if (metric_names_waits(name))
		return error_new(ENODATA,
				 "this recording has no waits; make one with record --off-cpu");
	OWNED(free) char *choices = NULL;
	array_each(source, reader_sources(reader))
		if (kinds[source->kind].query)
			string_append(&choices, "%s%s", choices ? ", " : "", source->name);
	OWNED(free) char *of_calls = metric_list_calls(reader);
	if (of_calls)
		string_append(&choices, "%s%s", choices ? ", " : "", of_calls);
	if (!choices)
		return error_new(ENODATA, "this recording has no samples, so it has no metric '%s'",
				 name);
	return error_new(ENODATA,
			 "this recording has no metric '%s'; choose from %s, or record with -e",
			 name, choices);
}

struct ember_error *metric_choose(struct reader *reader, const char *name, struct metric *ret)
{
	enum call_weight weight = call_weight_named(name);
	if (weight)
		return choose_calls(reader, name, weight, ret);
	const struct source *source = metric_find_source(reader, name);
	if (!source && name && !is_spelt(name, "cpu"))
		return no_such_metric(reader, name);
	struct source none = source_make(0, SOURCE_CLOCK, "");
	*ret = metric_of(source ?: &none);
	return NULL;
}

char *metric_query(const struct metric *metric, int64_t from_ns, int64_t to_ns)
{
	if (metric->call_weight)
		return query_calls(metric);
	return kinds[metric->source.kind].query(&metric->source, from_ns, to_ns);
}
