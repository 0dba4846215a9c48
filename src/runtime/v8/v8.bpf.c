// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bpf/stack.h"
#include "runtime/v8/step.h"

DEFINE_RUNTIME_STEP(v8)
