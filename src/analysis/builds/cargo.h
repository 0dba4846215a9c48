// The one dependency of Cargo's that no file shows. What a package's build script prints reaches
// the compiler as arguments, so the package's crates wait for it.
#pragma once

#include "analysis/builds/file_flow.h"

void cargo_add_dependencies(const struct process_tree *tree, const struct steps *steps,
			    const struct access_log *log, struct file_flow *flow);
