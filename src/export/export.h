// Writes a profile in other tools' formats. The caller checks the stream for errors.
#pragma once

#include <stdio.h>

#include "analysis/profile.h"

// X(name, is binary, the extensions that mean it…)
#define EXPORT_FORMATS(X)                         \
	X(folded, false, ".folded", ".collapsed") \
	X(svg, false, ".svg")                     \
	X(pprof, true, ".pprof", ".pb.gz", ".pprof.gz")

#define X(name, ...) struct ember_error *export_##name(const struct profile *profile, FILE *out);
EXPORT_FORMATS(X)
#undef X
