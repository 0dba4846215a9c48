// A file whose presence keeps the agent from running.
#pragma once

#include "base/error.h"

// Fails if someone other than root could have put it there. Its folder need not exist.
struct ember_error *kill_switch_check(const char *path, bool *ret_is_set);
