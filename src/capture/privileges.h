// Explains a refusal by the kernel.
#pragma once

#include "base/error.h"

// The error for having been refused permission to `action`, such as "load BPF programs".
struct ember_error *privileges_error(const char *action);
