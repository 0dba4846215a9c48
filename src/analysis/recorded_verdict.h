// The verdict on a recording, from the counters that it holds.
#pragma once

#include "model/verdict_text.h"

struct reader;

struct verdict verdict_of_recording(const struct reader *reader);

// The summary of a recording, or NULL if that is whole.
char *verdict_warning(const struct reader *reader);
