#include "analysis/workload.h"

// A build has at least this many programs that end, and without the largest of them, they still
// have this share of the CPU time. The largest may be a server's client.
#define FEWEST_STEPS 5
#define STEPS_SHARE 0.25

static bool is_serving(const struct process_node *process)
{
	return !process->has_exec || process->began_earlier || process->still_running ||
	       process_was_told_to_stop(process);
}

enum workload workload_of(const struct process_tree *tree)
{
	double serving_ns = 0, steps_ns = 0, largest_ns = 0;
	size_t steps = 0;
	bool has_command = false;
	array_each(process, tree->nodes) {
		double cpu_ns = (double)process->cpu_ns;
		has_command |= process->is_command;
		if (!process->is_selected)
			continue;
		if (is_serving(process)) {
			serving_ns += cpu_ns;
		} else {
			steps++;
			steps_ns += cpu_ns;
			largest_ns = cpu_ns > largest_ns ? cpu_ns : largest_ns;
		}
	}
	if (steps >= FEWEST_STEPS && steps_ns - largest_ns > STEPS_SHARE * (serving_ns + steps_ns))
		return WORKLOAD_BUILD;
	return !has_command || serving_ns > steps_ns ? WORKLOAD_SERVER : WORKLOAD_PROGRAM;
}
