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

struct own_steps {
	uint64_t key; // the process
	struct numbered_step {
		int64_t start_ns, end_ns;
		size_t number;
	} * value; // array
};

// For the stack that ends at a node: the way into the kernel, and who took it.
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

static void add_share(struct share **shares, struct share_key key, int64_t length,
		      struct blocker *blocker)
{
	uint64_t sum = hmget(*shares, key) + (uint64_t)length;
	hmput(*shares, key, sum);
	blocker->blocked_ns += (uint64_t)length;
	struct share_key best = { key.owner, blocker->reason };
	if (sum > hmget(*shares, best))
		blocker->reason = key.reason;
}

static struct own_steps *sort_by_process(const struct path_step *steps)
{
	struct own_steps *by_process = NULL;
	array_each(step, steps) {
		struct numbered_step *own = hmget(by_process, (uint64_t)step->process);
		arrput(own, ((struct numbered_step){ step->start_ns, step->end_ns,
						     (size_t)(step - steps) }));
		hmput(by_process, (uint64_t)step->process, own);
	}
	return by_process;
}

struct blockers blockers_find(const struct selection *selection, const struct path_step *steps,
			      const struct timeline *waits, const struct call_tree *tree)
{
	struct blockers blockers = { .steps = memory_zeroed(arrlenu(steps) + 1,
							    sizeof(struct blocker)) };
	struct own_steps *by_process = sort_by_process(steps);
	struct share *of_steps = NULL, *of_processes = NULL;
	OWNED(free) const char **reasons = memory_zeroed(arrlenu(tree->nodes), sizeof(*reasons));
	array_each(wait, waits->samples) {
		const struct timeline_thread *thread = &waits->threads[wait->thread];
		uint64_t process = thread->process;
		const struct numbered_step *own = hmget(by_process, process);
		if (!own || thread->tid != selection->tree->nodes[process].pid)
			continue;
		uint32_t node = tree->entry_nodes[wait->entry];
		if (!reasons[node]) {
			OWNED(free) char *reason = describe(tree, node);
			reasons[node] = text_pool_add(&blockers.texts, reason);
		}

		int64_t end_ns = wait->time_ns + microseconds_ns(wait->weight);
		struct blocker total = hmget(blockers.processes, process);
		for (size_t i = array_count_up_to(own, end_ns, wait->time_ns);
		     i < arrlenu(own) && own[i].start_ns < end_ns; i++) {
			int64_t length = clamp(end_ns, own[i].start_ns, own[i].end_ns) -
					 clamp(wait->time_ns, own[i].start_ns, own[i].end_ns);
			add_share(&of_steps, (struct share_key){ own[i].number, reasons[node] },
				  length, &blockers.steps[own[i].number]);
			add_share(&of_processes, (struct share_key){ process, reasons[node] },
				  length, &total);
		}
		hmput(blockers.processes, process, total);
	}
	map_each(own, by_process)
		arrfree(own->value);
	hmfree(by_process);
	hmfree(of_steps);
	hmfree(of_processes);
	return blockers;
}

void blockers_deinit(struct blockers *blockers)
{
	free(blockers->steps);
	hmfree(blockers->processes);
	text_pool_destroy(blockers->texts);
}
