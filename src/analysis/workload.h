// Tells what kind of work a selection is of, since each kind needs its own report.
#pragma once

#include "analysis/process_tree.h"

enum workload {
	WORKLOAD_BUILD, // or any job that is done by many programs, each of which soon ends
	WORKLOAD_PROGRAM, // a few programs, which ran to their ends
	WORKLOAD_SERVER, // has no end of its own, so no path to one is critical
};

// Judges by where the CPU time of the selected processes went.
enum workload workload_of(const struct process_tree *tree);
