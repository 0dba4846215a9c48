// The processes in which failures began, as opposed to those that only passed one on.
//
// When a compiler fails, so do its driver, make, and the script that ran make. That is one chain,
// and only the compiler is worth reading about. Under `make -k` a chain has several such roots, and
// the first is listed first, since later ones are often its consequences.
#pragma once

#include "analysis/process_group.h"

// Processes that ran one command and failed in one way are a group, whose example is the one listed
// first. The chain that failed the command comes first, then crashes, then other chains from the
// latest back.
struct process_group_array failures_find(const struct process_tree *tree);
