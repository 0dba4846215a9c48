#include "losses.h"

#include <inttypes.h>
#include <stdbool.h>

#include "base/memory.h"

char *losses_describe(counter_getter *counter, const void *context)
{
	static const struct {
		const char *counter, *what;
		bool is_for_want_of_room;
	} losses[] = {
		{ "samples.lost", "samples", true },
		{ "events.lost", "events", true },
		{ "usage_reports.lost", "final costs of threads", true },
		{ "arguments.cut", "ends of argument lists", true },
		{ "branch_records.lost", "sets of branch records", true },
		{ "mappings.lost", "records of mappings", false },
		{ "kernel_stacks.failed", "kernel stacks", false },
		{ "kernel_stacks.cut", "roots of kernel stacks", false },
		{ "sampling.throttled",
		  "stretches in which the kernel throttled sampling (lower the rate)", false },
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
	return text;
}
