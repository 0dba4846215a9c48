// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What script.h needs in user space. runtime/script_reader.c has the functions.
#pragma once

#include <stddef.h>

typedef struct script *script_lane;

#define script_get(lane) (lane)
#define SCRIPT_ENTRY
#define SCRIPT_FUNCTION static
#define OPAQUE(variable) ((void)0)
// The library calls a runtime's step.h by itself.
#define DEFINE_RUNTIME_STEP(name)

// Each function is described in every stack that has it.
#define script_code_is_known(code) false

const struct target *script_target(const struct script *script);
bool script_copy(const struct script *script, void *ret, uint64_t size, uint64_t address);
long script_copy_text(const struct script *script, void *ret, uint32_t limit, uint64_t address);
void script_deliver_code(struct script *script, uint64_t size);
