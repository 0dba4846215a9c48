#include "analysis/quotas.h"

#include "base/memory.h"

// Whatever starts a job in a cgroup is outside it. So processes that used less than this share of
// the CPU time do not lift the limit of those under a quota beside them.
#define NEGLIGIBLE_SHARE 0.05

// The quotas form a tree, whose root, number 0, is the machine. Each allows its own cores, but if
// the work is all further down, no more than those below it do together.
double cores_available(const struct process_tree *tree)
{
	OWNED(free) struct {
		double own_cpu_ns, cpu_below_ns, cores_below;
	} *uses = memory_zeroed(tree->quotas.count, sizeof(*uses));
	// A process counts even if its CPU time is not known.
	for (size_t id = 1; id < tree->nodes.count; id++) {
		const struct process_node *process = &tree->nodes.items[id];
		if (process->is_selected)
			uses[process->quota].own_cpu_ns += (double)process->cpu_ns + 1;
	}

	for (size_t id = tree->quotas.count - 1;; id--) {
		const struct quota_node *quota = &tree->quotas.items[id];
		double cpu_ns = uses[id].own_cpu_ns + uses[id].cpu_below_ns;
		double cores = quota->cores;
		if (uses[id].own_cpu_ns < NEGLIGIBLE_SHARE * cpu_ns && uses[id].cores_below < cores)
			cores = uses[id].cores_below;
		if (!id)
			return cores;
		uses[quota->parent].cpu_below_ns += cpu_ns;
		uses[quota->parent].cores_below += cpu_ns > 0 ? cores : 0;
	}
}
