// A wait that lasts across a cut is stored as one part on each side. This makes it one row again.
#pragma once

#include "recording/store.h"

// The store must hold merged intervals whose times meet exactly.
void split_waits_join(struct store *store);
