// The verdict on a recording, from the counters that it holds.
#pragma once

#include "model/verdict_text.h"

struct reader;

struct verdict verdict_of_recording(const struct reader *reader);

// The verdict's summary, which the caller frees, or NULL if the recording lacks nothing.
char *verdict_warning(const struct reader *reader);
