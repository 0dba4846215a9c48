// Reads the processor's branch records, as the kernel passes them on.
#pragma once

#include "model/events.h"

// Returns how many there are, the latest first.
uint32_t branches_decode(const void *entries, size_t size, struct branch ret[BRANCH_LIMIT]);
