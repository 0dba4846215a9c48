#include "analysis/blockers.h"

#include "base/text_pool.h"

#define SHOWN_CALLS 3

struct share {
	struct share_key {
		uint64_t owner; // a step or a process
		const char *reason;
	} key;
	uint64_t value;
};
DEFINE_MAP(share_map, struct share);

struct numbered_step {
	int64_t start_ns, end_ns;
	size_t number;
};
DEFINE_ARRAY(numbered_step_array, struct numbered_step);

struct own_steps {
	uint64_t key; // the process
	struct numbered_step_array value;
};
DEFINE_MAP(own_steps_map, struct own_steps);

// Describes the stack that ends at a node: its system call or fault, and the nearest callers.
static char *describe(const struct call_tree *tree, uint32_t node)
{
	struct hot_path_key path = hot_path_to(tree, node);
	char *text = NULL;
	for (size_t depth = 0; depth < SHOWN_CALLS && path.calls[depth]; depth++) {
		const char *name = path.calls[depth]->name;
		const char *call = !depth && path.calls[0]->kind == LABEL_KERNEL
					   ? strstr(name, "_sys_")
					   : NULL;
		string_append(&text, "%s%s", depth ? " < " : "", call ? call + 1 : name);
	}
	return text ?: string_copy("[unknown]");
}

static void add_share(struct share_map *shares, struct share_key key, int64_t length,
		      struct blocker *blocker)
{
	uint64_t sum = map_get(shares, key) + (uint64_t)length;
	map_set(shares, key, sum);
	blocker->blocked_ns += (uint64_t)length;
	struct share_key best = { key.owner, blocker->reason };
	if (sum > map_get(shares, best))
		blocker->reason = key.reason;
}

static struct own_steps_map sort_by_process(struct path_step_array steps)
{
	struct own_steps_map by_process = { 0 };
	array_each(step, steps) {
		struct own_steps *own = map_obtain(&by_process, step->process);
		array_push(&own->value, (struct numbered_step){ step->start_ns, step->end_ns,
								(size_t)(step - steps.items) });
	}
	return by_process;
}

struct blockers blockers_find(const struct selection *selection, struct path_step_array steps,
			      const struct timeline *waits, const struct call_tree *tree)
{
	struct blockers blockers = { .steps = memory_zeroed(steps.count + 1,
							    sizeof(struct blocker)) };
	struct own_steps_map by_process = sort_by_process(steps);
	struct share_map of_steps = { 0 };
	struct share_map of_processes = { 0 };
	OWNED(free) const char **reasons = memory_zeroed(tree->nodes.count, sizeof(*reasons));
	array_each(wait, waits->samples) {
		const struct timeline_thread *thread = &waits->threads.items[wait->thread];
		uint64_t process = thread->process;
		struct numbered_step_array own = map_get(&by_process, process);
		if (!own.count || thread->tid != selection->tree->nodes.items[process].pid)
			continue;
		uint32_t node = tree->entry_nodes.items[wait->entry];
		if (!reasons[node]) {
			OWNED(free) char *reason = describe(tree, node);
			reasons[node] = text_pool_add(&blockers.texts, reason);
		}

		int64_t end_ns = wait->time_ns + microseconds_ns(wait->weight);
		struct blocker total = map_get(&blockers.processes, process);
		for (size_t i = array_count_up_to(own, end_ns, wait->time_ns);
		     i < own.count && own.items[i].start_ns < end_ns; i++) {
			int64_t length =
				clamp(end_ns, own.items[i].start_ns, own.items[i].end_ns) -
				clamp(wait->time_ns, own.items[i].start_ns, own.items[i].end_ns);
			add_share(&of_steps,
				  (struct share_key){ own.items[i].number, reasons[node] }, length,
				  &blockers.steps[own.items[i].number]);
			add_share(&of_processes, (struct share_key){ process, reasons[node] },
				  length, &total);
		}
		map_set(&blockers.processes, process, total);
	}
	map_each(own, by_process)
		array_free(&own->value);
	map_free(&by_process);
	map_free(&of_steps);
	map_free(&of_processes);
	return blockers;
}

void blockers_deinit(struct blockers *blockers)
{
	free(blockers->steps);
	map_free(&blockers->processes);
	text_pool_destroy(blockers->texts);
}
