// The HTML page of a comparison, whose script is in web/diff/.
#pragma once

#include "analysis/comparison.h"
#include "base/json.h"

// `findings` is what `diff --json` prints, and `wording` is what the page needs to present it. The
// page adds the stacks. web/diff/changes.js lists the members of all three.
struct ember_error *diff_page_write(const struct comparison *comparison, const json_t *findings,
				    const json_t *wording, FILE *out);
