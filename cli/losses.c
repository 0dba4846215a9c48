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
		{ "mappings.lost", "records of mappings", false },
	};

	char *text = NULL;
	bool needs_room = false;
	for (size_t i = 0; i < COUNT_OF(losses); i++) {
		uint64_t count = counter(context, losses[i].counter);
		if (!count)
			continue;
		OWNED(free) char *before = text;
		text = string_format("%s%s %" PRIu64 " %s", before ?: "LOST", before ? "," : "",
				     count, losses[i].what);
		needs_room |= losses[i].is_for_want_of_room;
	}

	OWNED(free) char *lost = text;
	uint64_t skipped = counter(context, "samples.skipped");
	OWNED(free)
	char *note = skipped ? string_format(" (the kernel skipped about %" PRIu64 " tick%s)",
					     skipped, skipped == 1 ? "" : "s")
			     : NULL;
	return string_format("%s%s%s", lost ?: "nothing lost",
			     needs_room ? " (raise --ring-size)" : "", note ?: "");
}
