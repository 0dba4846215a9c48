// Encodes part of a profile in pprof's format, for the agent. A whole recording is among the
// formats in export.h.
#pragma once

#include "analysis/profile.h"
#include "base/array.h"

// Gives some entries of a profile in pprof's format, compressed.
struct ember_error *pprof_encode(const struct profile *profile, const struct profile_entry *entries,
				 size_t count, struct byte_array *ret);
