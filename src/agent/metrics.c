#include "agent/metrics.h"

#include <inttypes.h>

#include "base/memory.h"

uint64_t agent_counter(const void *context, const char *name)
{
	const struct agent_counts *counts = context;
	const struct {
		const char *name;
		uint64_t value;
	} own[] = {
		{ "intervals.total", counts->intervals },
		{ "intervals.unwritten", counts->unwritten_intervals },
		{ "intervals.removed", counts->removed_intervals },
		{ "intervals.undelivered", counts->undelivered_intervals },
	};
	for (size_t i = 0; i < COUNT_OF(own); i++)
		if (strcmp(name, own[i].name) == 0)
			return own[i].value;
	OWNED_ARRAY struct cpu_counters_array cpus = { 0 };
	array_push(&cpus, counts->capture);
	return counters_sum(cpus, name);
}

static void describe(const char *name, const char *help, FILE *out)
{
	fprintf(out, "# HELP emberline_%s %s\n# TYPE emberline_%s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

static void write_plain(const char *name, const char *help, uint64_t value, FILE *out)
{
	describe(name, help, out);
	fprintf(out, "emberline_%s %" PRIu64 "\n", name, value);
}

static void write_counter(void *out, const char *counter, uint64_t value)
{
	OWNED(free)
	char *name = string_format("%s%s", counter, strstr(counter, ".total") ? "" : ".total");
	OWNED(free)
	char *help = string_format("The counter %s, which the manual describes.", counter);
	for (char *dot; (dot = strchr(name, '.'));)
		*dot = '_';
	write_plain(name, help, value, out);
}

// X(field, name, help)
#define DELIVERY_METRICS(X)                                                     \
	X(delivered, "intervals_delivered_total",                               \
	  "Intervals that a backend has taken, in all runs.")                   \
	X(dropped, "intervals_dropped_total",                                   \
	  "Intervals that a backend will never get whole, in all runs.")        \
	X(waiting, "intervals_waiting", "Intervals that are still to be sent.") \
	X(failed_requests, "requests_failed_total", "Requests that will be tried again.")

void metrics_write(const struct agent_counts *counts, FILE *out)
{
	counters_visit(&counts->capture, write_counter, out);
	write_plain("intervals_total", "Intervals that have finished.", counts->intervals, out);
	write_plain("intervals_unwritten_total", "Intervals whose files could not be written.",
		    counts->unwritten_intervals, out);
	write_plain("folder_size_bytes", "What the recordings take on the disk.",
		    counts->folder_size, out);
#define X(field, name, help)                                                     \
	if (counts->delivery_count)                                              \
		describe(name, help, out);                                       \
	for (size_t i = 0; i < counts->delivery_count; i++)                      \
		fprintf(out, "emberline_" name "{backend=\"%s\"} %" PRIu64 "\n", \
			counts->deliveries[i].backend, counts->deliveries[i].field);
	DELIVERY_METRICS(X)
#undef X
}
