#include "analysis/losses.h"

#include <inttypes.h>
#include <stdbool.h>

#include "base/memory.h"
#include "store/reader.h"

char *losses_describe(counter_getter *counter, const void *context)
{
	static const struct {
		const char *counter, *what;
		bool is_for_want_of_room;
	} losses[] = {
		{ "samples.lost", "samples", true },
		{ "events.lost", "events", true },
		{ "calls.lost.ring_full", "calls", true },
		{ "calls.lost.too_many_open", "calls, as too many were open at once", false },
		{ "calls.lost.nested", "calls that came while too many others were being read",
		  false },
		{ "calls.lost.missed", "calls that the kernel did not run the probe for", false },
		{ "calls.lost.unidentified", "calls whose probe could not be told", false },
		{ "waits.lost", "waits", true },
		{ "wait_stacks.lost", "stacks of waits", true },
		{ "interpreted.lost", "stacks' interpreted frames", true },
		{ "call_stacks.lost", "stacks of calls", true },
		{ "probed_files.rewritten", "files' probes, from when they were opened for writing",
		  false },
		{ "usage_reports.lost", "final costs of threads", true },
		{ "arguments.cut", "ends of argument lists", true },
		{ "branch_records.lost", "sets of branch records", true },
		{ "intervals.unreadable", "intervals whose files cannot be read", false },
		{ "intervals.gap_seconds", "seconds that no interval covers, which look idle",
		  false },
		{ "mappings.lost", "records of mappings", false },
		{ "kernel_stacks.failed", "kernel stacks", false },
		{ "kernel_stacks.cut", "roots of kernel stacks", false },
		{ "sampling.throttled",
		  "stretches in which the kernel throttled sampling (lower the rate, or raise kernel.perf_event_max_sample_rate)",
		  false },
		{ "cpus.joined_late", "moments of CPUs that came online", false },
	};

	char *text = NULL;
	bool needs_room = false;
	for (size_t i = 0; i < COUNT_OF(losses); i++) {
		uint64_t count = counter(context, losses[i].counter);
		if (count)
			string_append(&text, "%s %" PRIu64 " %s", text ? "," : "LOST", count,
				      losses[i].what);
		needs_room |= count && losses[i].is_for_want_of_room;
	}
	string_append(&text, "%s",
		      !text	   ? "nothing lost"
		      : needs_room ? " (raise --ring-size)"
				   : "");

	uint64_t skipped = counter(context, "samples.skipped");
	if (skipped)
		string_append(&text, " (the kernel skipped about %" PRIu64 " tick%s)", skipped,
			      skipped == 1 ? "" : "s");
	uint64_t missed = counter(context, "usage_reports.missed");
	if (missed)
		string_append(&text, " (the kernel did not tell what %" PRIu64 " exit%s cost)",
			      missed, missed == 1 ? "" : "s");
	return text;
}

static uint64_t recorded_counter(const void *reader, const char *name)
{
	return (uint64_t)reader_counter(reader, name);
}

char *losses_of_recording(const struct reader *reader)
{
	return losses_describe(recorded_counter, reader);
}

bool losses_are_any(const char *description)
{
	return strncmp(description, "LOST", strlen("LOST")) == 0;
}

char *losses_warning(const struct reader *reader)
{
	OWNED(free) char *losses = losses_of_recording(reader);
	char *warning = losses_are_any(losses) ? TAKE(losses) : NULL;
	if (!reader_info_number(reader, "finished"))
		string_append(
			&warning,
			"%scut short or still being made, so it lacks the costs of running processes, and has lines and inlined calls only after emberline symbolize",
			warning ? "; " : "");
	return warning;
}

char *losses_describe_calls(uint64_t count, counter_getter *counter, const void *context)
{
	static const struct {
		const char *counter, *what;
	} kinds[] = {
		{ "calls.return_unseen", "left by a tail call, an exception or the like" },
		{ "calls.still_open", "had not returned by the end" },
		{ "calls.32_bit", "32-bit ones with the same number were left out" },
	};
	OWNED(free) char *notes = NULL;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (counter(context, kinds[i].counter))
			string_append(&notes, "%s%" PRIu64 " %s", notes ? ", " : " (",
				      counter(context, kinds[i].counter), kinds[i].what);
	return string_format("%" PRIu64 " call%s%s%s; ", count, count == 1 ? "" : "s", notes ?: "",
			     notes ? ")" : "");
}
