// A verdict in words, and in JSON. The caller frees each text.
#pragma once

#include "base/json.h"
#include "model/verdict.h"

// The summary line, which leaves notes out. For example:
//
//     nothing lost
//     lost only 2 samples (0.011%; raise --ring-size)
//     LOST 727 samples (3.8%; raise --ring-size), 12 events (1.2%)
char *verdict_summary(const struct verdict *verdict);

// What the summary leaves out, or NULL.
char *verdict_notes(const struct verdict *verdict);

// docs/commands.md describes the members.
json_t *verdict_json(const struct verdict *verdict);
