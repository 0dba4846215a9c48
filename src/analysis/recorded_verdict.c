#include "analysis/recorded_verdict.h"

#include "base/clock.h"
#include "base/memory.h"
#include "recording/reader.h"

static uint64_t recorded_counter(const void *reader, const char *name)
{
	int64_t value = strcmp(name, "intervals.seconds") == 0
				? reader_info_number(reader, "duration_ns") / SECOND
				: reader_counter(reader, name);
	return value > 0 ? (uint64_t)value : 0;
}

struct verdict verdict_of_recording(const struct reader *reader)
{
	struct verdict verdict = verdict_judge(recorded_counter, reader);
	verdict.is_unfinished = !reader_info_number(reader, "finished");
	if (verdict.is_unfinished)
		verdict.level = EMBER_VERDICT_SERIOUS;
	return verdict;
}

char *verdict_warning(const struct reader *reader)
{
	struct verdict verdict = verdict_of_recording(reader);
	return verdict.level == EMBER_VERDICT_WHOLE ? NULL : verdict_summary(&verdict);
}
