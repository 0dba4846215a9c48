// What emberline may do, and why the kernel refused.
#pragma once

#include "base/error.h"

// `capability` is one of the CAP_ numbers.
bool privileges_include(unsigned capability);

// The names of the capabilities that recording needs and we lack, which the caller frees, or NULL.
char *privileges_missing(void);

// Whether our rights come from the program's file, so that its caller is not to be trusted with
// them.
bool privileges_are_borrowed(void);
void privileges_drop(void);

// Whether kernel lockdown forbids BPF to read the kernel's memory.
bool privileges_are_locked_down(void);

// The error for having been refused permission to `action`, such as "load BPF programs".
struct ember_error *privileges_error(const char *action);
