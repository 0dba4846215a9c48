#include "call_count.h"

#include <inttypes.h>

#include "base/memory.h"

const char *describe_left_call(bool is_span)
{
	return is_span ? "cut short by the thread's next start, as spans do not nest"
		       : "left by a tail call, an exception or the like";
}

char *describe_calls(uint64_t (*counter)(const void *context, const char *name),
		     const void *context, bool are_spans)
{
	const struct {
		const char *counter, *what;
	} kinds[] = {
		{ "calls.return_unseen", describe_left_call(are_spans) },
		{ "calls.still_open", "had not returned by the end" },
		{ "calls.32_bit", "32-bit ones with the same number were left out" },
		{ "probed_files.never_mapped",
		  "of the probed files never mapped by a process in scope" },
	};
	OWNED(free) char *notes = NULL;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (counter(context, kinds[i].counter))
			string_append(&notes, "%s%" PRIu64 " %s", notes ? ", " : " (",
				      counter(context, kinds[i].counter), kinds[i].what);
	uint64_t count = counter(context, "calls.total");
	return string_format("%" PRIu64 " call%s%s%s; ", count, count == 1 ? "" : "s", notes ?: "",
			     notes ? ")" : "");
}
