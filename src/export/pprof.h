#pragma once

#include "analysis/profile.h"

// Gives some entries of a profile in pprof's format, compressed, as an array.
struct ember_error *pprof_encode(const struct profile *profile, const struct profile_entry *entries,
				 size_t count, uint8_t **ret);
