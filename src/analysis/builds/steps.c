#include "analysis/builds/steps.h"

#include "analysis/labels.h"
#include "base/memory.h"

// How far below a tool's child the process that writes its output may be.
#define WRITER_DEPTH_LIMIT 32

// Marks each process that made, or whose descendant made, a file that its parent had looked for.
static bool *find_expected_children(const struct process_tree *tree, const struct access_log *log)
{
	bool *was_expected = memory_zeroed(tree->nodes.count, sizeof(bool));
	OWNED(free) uint32_t *seekers = memory_zeroed(log->paths.count, sizeof(*seekers));
	array_each(access, log->all) {
		uint32_t *seeker = &seekers[access->path], id = access->process;
		if (access_is_lookup(access) && !*seeker && tree->nodes.items[id].child_count > 1)
			*seeker = id;
		if (!*seeker || !access_makes_path(access))
			continue;
		for (int depth = 0; id && depth < WRITER_DEPTH_LIMIT; depth++) {
			was_expected[id] |= tree->nodes.items[id].parent == *seeker;
			id = tree->nodes.items[id].parent;
		}
	}
	return was_expected;
}

static bool behaved_as_tool(const struct process_tree *tree, uint32_t id, const bool *was_expected)
{
	uint32_t children = tree->nodes.items[id].child_count, expected = 0;
	if (children < 2)
		return false;
	for (uint32_t i = 0; i < children; i++)
		expected += was_expected[process_children(tree, id)[i]];
	return ((expected >= 2 && 2 * expected >= children) ||
		process_ran_children_side_by_side(tree, id)) &&
	       !process_is_shell(tree, id);
}

static enum role *find_roles(const struct process_tree *tree, const struct access_log *log)
{
	const struct process_node *nodes = tree->nodes.items;
	OWNED(free) bool *was_expected = find_expected_children(tree, log);
	MAP(struct { const char *key; }) tools = { 0 }; // by the addresses of their pooled names
	enum role *roles = memory_zeroed(tree->nodes.count, sizeof(*roles));
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		if (map_has(&tools, nodes[id].name) || !behaved_as_tool(tree, id, was_expected))
			continue;
		roles[id] = ROLE_TOOL;
		if (!process_is_interpreter(tree, id))
			map_obtain(&tools, nodes[id].name);
	}

	for (size_t id = tree->nodes.count; id-- > 1;) {
		if (nodes[id].child_count && map_has(&tools, nodes[id].name))
			roles[id] = ROLE_TOOL;
		// One with a tool below it only passes the number on, as `cmake --build -j2` does.
		if (roles[id] == ROLE_STEP && nodes[id].child_count > 1 &&
		    process_given_jobs(tree, (uint32_t)id) && !process_is_shell(tree, (uint32_t)id))
			roles[id] = ROLE_TOOL;
		if (roles[id] != ROLE_STEP && roles[nodes[id].parent] == ROLE_STEP)
			roles[nodes[id].parent] = ROLE_SCRIPT;
	}
	map_free(&tools);
	return roles;
}

static void find_targets(struct steps *steps, const struct access_log *log)
{
	OWNED(free) int64_t *sought_ns = memory_zeroed(log->paths.count, sizeof(*sought_ns));
	array_each(access, log->all) {
		struct step *step = &steps->all.items[steps->of_process.items[access->process]];
		if (access_is_lookup(access) && step->role == ROLE_TOOL && !sought_ns[access->path])
			sought_ns[access->path] = access->time_ns ?: 1;
		if (access_makes_path(access) && step->role == ROLE_STEP &&
		    sought_ns[access->path]) {
			step->target = log->paths.items[access->path];
			step->target_sought_ns = sought_ns[access->path];
		}
	}
}

uint32_t steps_command(const struct reader *reader, const struct process_tree *tree)
{
	if (!reader_info_number(reader, "files") || reader_info(reader, "scope") ||
	    reader_info_number(reader, "dropped_ns"))
		return 0;
	uint32_t command = 0;
	array_each(node, tree->nodes) {
		// A recording that was cut short lacks the costs of its last processes.
		if (node->is_command && (command || node->still_running))
			return 0;
		if (node->is_command)
			command = (uint32_t)(node - tree->nodes.items);
	}
	return command;
}

struct steps steps_find(const struct process_tree *tree, uint32_t command,
			const struct access_log *log)
{
	OWNED(free) enum role *roles = find_roles(tree, log);
	OWNED(free) bool *has_tool_above = memory_zeroed(tree->nodes.count, sizeof(bool));
	if (roles[command] == ROLE_STEP && tree->nodes.items[command].child_count)
		roles[command] = ROLE_SCRIPT;

	struct steps steps = { 0 };
	array_push(&steps.all, (struct step){});
	array_push(&steps.of_process, 0);
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		const struct process_node *node = &tree->nodes.items[id];
		uint32_t own = steps.of_process.items[node->parent];
		has_tool_above[id] =
			own && (has_tool_above[node->parent] || roles[node->parent] == ROLE_TOOL);
		if (id == command || (own && steps.all.items[own].role != ROLE_STEP)) {
			array_push(&steps.all, (struct step){ .process = id,
							      .parent = id == command ? 0 : own,
							      .role = roles[id],
							      .is_job = has_tool_above[id] &&
									roles[id] == ROLE_STEP,
							      .start_ns = node->start_ns,
							      .end_ns = node->end_ns });
			own = (uint32_t)steps.all.count - 1;
		}
		array_push(&steps.of_process, own);
		struct step *step = &steps.all.items[own];
		step->cpu_ns = clamp(step->cpu_ns + node->cpu_ns, 0, ROW_NUMBER_LIMIT);
		step->runnable_ns =
			clamp(step->runnable_ns + node->runnable_ns, 0, ROW_NUMBER_LIMIT);
	}
	array_each(step, steps.all) {
		const struct step *above = &steps.all.items[step->parent];
		step->has_failed = step->role == ROLE_STEP &&
				   process_has_failed(&tree->nodes.items[step->process]);
		step->has_simple_tool =
			above->role == ROLE_TOOL
				? tree->nodes.items[above->process].thread_count <= 1
				: above->has_simple_tool;
	}
	find_targets(&steps, log);
	return steps;
}

void steps_deinit(struct steps *steps)
{
	array_free(&steps->all);
	array_free(&steps->of_process);
}

int64_t step_cost_ns(const struct step *step)
{
	// Threads that wait at the same time hold the step up only once.
	int64_t wall_ns = step->end_ns - step->start_ns,
		wanted_ns = step->cpu_ns + step->runnable_ns;
	if (wanted_ns > wall_ns)
		return (int64_t)((double)wall_ns * (double)step->cpu_ns / (double)wanted_ns);
	return wall_ns - step->runnable_ns;
}

uint32_t step_main_process(const struct process_tree *tree, const struct step *step)
{
	const struct process_node *nodes = tree->nodes.items;
	uint32_t id = step->process;
	while (nodes[id].child_count && process_is_shell(tree, id)) {
		const uint32_t *children = process_children(tree, id);
		// Of commands that are about as long, the first is taken, so that it is the same
		// each time.
		uint32_t longest = children[0];
		for (uint32_t i = 1; i < nodes[id].child_count; i++)
			if (process_wall_ns(&nodes[children[i]]) >
			    2 * process_wall_ns(&nodes[longest]))
				longest = children[i];
		id = longest;
	}
	return id;
}

char *step_label(const struct process_tree *tree, const struct step *step)
{
	char *label = process_label(tree, step_main_process(tree, step));
	const char *name = step->target && step->has_simple_tool ? basename(step->target) : "";
	OWNED(free) char *stem = string_format("%.*s", (int)strcspn(name, "."), name);
	if (!strstr(label, stem))
		string_append(&label, " (for %s)", name);
	return label;
}
