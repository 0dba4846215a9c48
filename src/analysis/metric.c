#include "analysis/metric.h"

#include <errno.h>
#include <inttypes.h>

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

static struct ember_error *no_such_metric(const struct reader *reader, const char *name)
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
	if (!choices)
		return error_new(ENODATA, "this recording has no samples, so it has no metric '%s'",
				 name);
	return error_new(ENODATA,
			 "this recording has no metric '%s'; choose from %s, or record with -e",
			 name, choices);
}

struct ember_error *metric_choose(const struct reader *reader, const char *name, struct metric *ret)
{
	const struct source *source = metric_find_source(reader, name);
	if (!source && name && !is_spelt(name, "cpu"))
		return no_such_metric(reader, name);
	struct source none = source_make(0, SOURCE_CLOCK, "");
	*ret = metric_of(source ?: &none);
	return NULL;
}

char *metric_query(const struct metric *metric, int64_t from_ns, int64_t to_ns)
{
	return kinds[metric->source.kind].query(&metric->source, from_ns, to_ns);
}
