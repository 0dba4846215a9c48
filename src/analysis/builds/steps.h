// Divides a command's processes into the steps of a build, and the tools and scripts that ran them.
//
// A tool, such as make, runs each of its children as soon as what that child needs is there. A
// script is any other process with a tool below it, or the command itself, and runs its children in
// a fixed order. A step is any other child of one of those, with all its descendants.
//
// No program is known by name. A process that is no shell is a tool if it ran children side by
// side, or was given a number of jobs, or looked for most of its children's outputs before they
// were made, or ran the same program as another tool, unless that is an interpreter.
#pragma once

#include "analysis/builds/access_log.h"

enum role {
	ROLE_STEP,
	ROLE_SCRIPT,
	ROLE_TOOL,
};

// A step, a script or a tool.
struct step {
	uint32_t process;
	uint32_t parent; // a lower position; 0 for the command
	enum role role;
	bool is_job; // a step with a tool somewhere above it, so it counts towards -j
	// The nearest tool above it has one thread, as make and Ninja do. Such a tool starts
	// whatever is ready as soon as it has a job free.
	bool has_simple_tool;
	bool has_failed; // of a step
	const char
		*target; // the last file that it made of those that a tool had looked for, or NULL
	int64_t target_sought_ns;
	int64_t start_ns, end_ns;
	int64_t cpu_ns, runnable_ns; // of a step, with its descendants
};

#define COMMAND_STEP 1

struct steps {
	ARRAY(struct step) all; // item 0 stands for none
	struct u32_array of_process; // the step that each process is part of, or 0
};

// The one command of a recording, if it has ended and its files were recorded; otherwise 0.
uint32_t steps_command(const struct reader *reader, const struct process_tree *tree);

struct steps steps_find(const struct process_tree *tree, uint32_t command,
			const struct access_log *log);
void steps_deinit(struct steps *steps);

// How long a step would have taken had it never waited for a CPU.
int64_t step_cost_ns(const struct step *step);

// The process that stands for a step: its first, or for a shell, the longest command that it ran.
uint32_t step_main_process(const struct process_tree *tree, const struct step *step);

// The label of that process, with the step's target if it does not show. The caller frees it.
char *step_label(const struct process_tree *tree, const struct step *step);
