// Orders that a tool kept although no file shows them: the lines of one recipe, prerequisites that
// are never read, and pools. They are inferred only for simple tools (see struct step).
#pragma once

#include "analysis/builds/file_flow.h"

void kept_orders_add(const struct process_tree *tree, const struct steps *steps,
		     const struct access_log *log, struct file_flow *flow);
