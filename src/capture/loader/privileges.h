// Checks the process's capabilities, and turns a refusal by the kernel into a message that names
// the likely cause: a missing capability, lockdown, a sysctl or a container.
#pragma once

#include "base/error.h"

// `capability` is one of the CAP_ numbers.
bool privileges_include(unsigned capability);

// The names of the capabilities that recording needs and we lack, which the caller frees, or NULL.
char *privileges_missing(void);

// Whether our privileges come from file capabilities or a set-user-ID bit. The user who ran us is
// then not to be trusted with them.
bool privileges_are_borrowed(void);
void privileges_drop(void);

// Whether kernel lockdown forbids BPF to read the kernel's memory.
bool privileges_are_locked_down(void);

// The error for having been refused permission to `action`, such as "load BPF programs".
struct ember_error *privileges_error(const char *action);
