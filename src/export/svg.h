// The flame graph of a comparison. That of one recording is among the formats in export.h.
#pragma once

#include <stdio.h>

#include "analysis/comparison.h"

void svg_write_comparison(const struct comparison *comparison, FILE *out);
