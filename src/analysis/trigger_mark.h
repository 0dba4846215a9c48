// What ended a recording early, if anything did.
#pragma once

#include "recording/reader.h"

// Its texts come from the file unchecked.
struct trigger_mark {
	char *kind; // "probe", "failure", "oom" or "request"; NULL if there was no trigger
	char *description;
	int64_t time_ns;
	int64_t process, thread, call; // ids, or 0

	// Of a call.
	char *items; // should be a JSON object
	int64_t duration_ns; // -1 unless its return was seen
};

struct ember_error *trigger_mark_load(struct reader *reader, struct trigger_mark *ret);
void trigger_mark_deinit(struct trigger_mark *mark);
