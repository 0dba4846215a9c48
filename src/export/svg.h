// The flame graph of a comparison. That of one recording is among the formats in export.h.
#pragma once

#include <stdio.h>

#include "analysis/comparison.h"

// `warning` says what the recordings lack, and may be NULL.
void svg_write_comparison(const struct comparison *comparison, const char *warning, FILE *out);
