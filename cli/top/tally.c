#include "top/tally.h"

#include <sys/wait.h>

#include "analysis/labels.h"
#include "base/clock.h"
#include "base/ending.h"
#include "base/memory.h"
#include "base/shell.h"
#include "capture/tasks/exec.h"
#include "display.h"
#include "unwind/registers.h"

// At this many nodes or stacks, the rarest are merged until half are left.
#define STACK_LIMIT 100000
#define LEAF_FAVOUR 32
// Each time this many processes have gone, all are merged but the hottest and the latest.
#define GONE_LIMIT 2000
#define GONE_KEPT 500
// If their stacks take too much room, fewer are kept, before any stack is cut.
#define GONE_KEPT_WHEN_FULL 25
#define MERGED_PROGRAM_LIMIT 1000
#define LABEL_LIMIT 48
#define COMMAND_LIMIT 512

#define MERGED_ID (1ULL << 63)
#define OTHER_PROGRAMS "[others]"
#define OTHER_FUNCTIONS "[rare functions]"
#define RARE "merged_as_rare"

struct tally *tally_create(void)
{
	struct tally *tally = NEW(struct tally);
	tally->tree = call_tree_create_empty();
	return tally;
}

static void forget_process(struct tallied_process *process)
{
	free(process->name);
	free(process->label);
	free(process->command);
}

static void rename_process(struct tallied_process *tallied, const char *name, const char *label,
			   const char *command)
{
	forget_process(tallied);
	tallied->name = string_copy(name);
	tallied->label = display_shortened(label, LABEL_LIMIT);
	tallied->command = display_shortened(command, COMMAND_LIMIT);
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	map_each(process, tally->processes)
		forget_process(process);
	map_free(&tally->processes);
	map_free(&tally->stacks);
	call_tree_destroy(tally->tree);
	text_pool_destroy(tally->names);
	free(tally);
}

static uint32_t add_node(struct tally *tally, uint32_t parent, struct label label)
{
	label.name = text_pool_add(&tally->names, label.name);
	label.object = text_pool_add(&tally->names, label.object);
	return call_tree_child(tally->tree, parent, label);
}

static void add_stack(struct tallied_stack_map *stacks, struct tallied_stack added)
{
	struct tallied_stack *stack = map_find(stacks, added.key);
	if (!stack) {
		map_put(stacks, added);
		return;
	}
	if (added.last_second > stack->last_second)
		SWAP(added, *stack);
	stack->samples += added.samples;
	for (int64_t second = added.last_second;
	     second >= 0 && second > stack->last_second - RECENT_SECONDS; second--)
		stack->by_second[second % RECENT_SECONDS] +=
			added.by_second[second % RECENT_SECONDS];
}

uint64_t tallied_stack_recent(const struct tallied_stack *stack, int64_t now_ns)
{
	int64_t latest =
		now_ns / SECOND > stack->last_second ? now_ns / SECOND : stack->last_second;
	uint64_t samples = 0;
	for (int64_t second = stack->last_second; second >= 0 && second > latest - RECENT_SECONDS;
	     second--)
		samples += stack->by_second[second % RECENT_SECONDS];
	return samples;
}

// `copies` says where each node of `tree` is in the tally, if it is there yet.
static uint32_t copy_node(struct tally *tally, const struct call_tree *tree, uint32_t node,
			  uint32_t *copies)
{
	OWNED_ARRAY ARRAY(uint32_t) missing = { 0 };
	for (; node && !copies[node]; node = tree->nodes.items[node].parent)
		array_push(&missing, node);
	uint32_t copy = copies[node];
	while (missing.count) {
		node = array_pop(&missing);
		copy = copies[node] = add_node(tally, copy, *call_tree_label(tree, node));
	}
	return copy;
}

static bool is_rare(const struct call_tree *tree, uint32_t node)
{
	const struct label *label = call_tree_label(tree, node);
	return label->kind == LABEL_INCOMPLETE && strcmp(label->name, RARE) == 0;
}

// Copies the stacks, cutting out calls with fewer than `least` samples. The leaf is kept unless it
// is far rarer still, so that each function's own samples stay right.
static struct tally *copy_stacks(const struct tally *from, uint64_t least)
{
	const struct call_tree *tree = from->tree;
	OWNED(free) uint32_t *copies = memory_zeroed(tree->nodes.count, sizeof(*copies));
	OWNED(free) uint64_t *totals = memory_zeroed(tree->nodes.count, sizeof(*totals));
	OWNED(free) uint64_t *by_leaf = memory_zeroed(tree->labels.count, sizeof(*by_leaf));
	map_each(stack, from->stacks) {
		totals[stack->key.node] += stack->samples;
		by_leaf[tree->nodes.items[stack->key.node].label] += stack->samples;
	}
	for (size_t node = tree->nodes.count; --node;)
		totals[tree->nodes.items[node].parent] += totals[node];

	struct tally *to = tally_create();
	map_each(stack, from->stacks) {
		uint32_t leaf = stack->key.node, kept = leaf;
		while (kept && totals[kept] < least)
			kept = tree->nodes.items[kept].parent;
		uint32_t node = copy_node(to, tree, kept, copies);
		if (!kept)
			node = add_node(to, 0, (struct label){ OTHER_PROGRAMS, "", LABEL_PROGRAM });
		if (kept != leaf && !is_rare(tree, kept))
			node = add_node(to, node, (struct label){ RARE, "", LABEL_INCOMPLETE });
		if (kept != leaf) {
			bool is_named =
				tree->nodes.items[leaf].depth > 1 &&
				by_leaf[tree->nodes.items[leaf].label] >= least / LEAF_FAVOUR;
			node = add_node(
				to, node,
				is_named ? *call_tree_label(tree, leaf)
					 : (struct label){ OTHER_FUNCTIONS, "", LABEL_USER });
		}
		if (is_rare(to->tree, to->tree->nodes.items[node].parent))
			to->rare_samples += stack->samples;
		struct tallied_stack copy = *stack;
		copy.key.node = node;
		add_stack(&to->stacks, copy);
	}
	return to;
}

struct tally *tally_copy(const struct tally *tally)
{
	struct tally *copy = copy_stacks(tally, 0);
	map_each(each, tally->processes) {
		struct tallied_process process = *each;
		process.name = string_copy(process.name);
		process.label = string_copy(process.label);
		process.command = string_copy(process.command);
		map_put(&copy->processes, process);
	}
	return copy;
}

static bool holds_more_than(const struct tally *tally, size_t limit)
{
	// However they are merged, each process has a stack.
	return tally->tree->nodes.count > limit ||
	       tally->stacks.count > limit + 2 * tally->processes.count;
}

static void merge_rare_stacks(struct tally *tally)
{
	for (uint64_t least = 4; least && holds_more_than(tally, STACK_LIMIT / 2); least *= 4) {
		struct tally *smaller = copy_stacks(tally, least);
		SWAP(tally->names, smaller->names);
		SWAP(tally->tree, smaller->tree);
		SWAP(tally->stacks, smaller->stacks);
		tally->rare_samples = smaller->rare_samples;
		tally_destroy(smaller);
	}
}

static int latest_first(const void *left, const void *right)
{
	const struct tallied_process *a = left, *b = right;
	return COMPARE(b->end_ns, a->end_ns);
}

static int hottest_first(const void *left, const void *right)
{
	const struct tallied_process *a = left, *b = right;
	return COMPARE(b->cpu_ns, a->cpu_ns);
}

// Returns the id of what the process has become part of.
static uint64_t merge_process(struct tally *tally, const struct tallied_process *process,
			      size_t *merged_count)
{
	char *name = process->name;
	uint64_t id = MERGED_ID | text_hash(name);
	if (!map_has(&tally->processes, id) && *merged_count >= MERGED_PROGRAM_LIMIT) {
		name = OTHER_PROGRAMS;
		id = MERGED_ID;
	}
	struct tallied_process *merged = map_obtain(&tally->processes, id);
	if (!merged->count++) {
		rename_process(merged, name, name, name);
		++*merged_count;
	}
	merged->cpu_ns += process->cpu_ns;
	if (process->end_ns > merged->end_ns)
		merged->end_ns = process->end_ns;
	return id;
}

static void merge_gone_processes(struct tally *tally, size_t kept)
{
	OWNED_ARRAY ARRAY(struct tallied_process) gone = { 0 };
	size_t merged_count = 0;
	map_each(process, tally->processes) {
		merged_count += !!(process->key & MERGED_ID);
		if (process->is_gone)
			array_push(&gone, *process);
	}
	if (gone.count <= 2 * kept)
		return;
	array_sort(&gone, latest_first);
	qsort(gone.items + kept, gone.count - kept, sizeof(*gone.items), hottest_first);

	MAP(PAIR(uint64_t, uint64_t)) heirs = { 0 };
	for (size_t i = 2 * kept; i < gone.count; i++) {
		uint64_t heir = merge_process(tally, &gone.items[i], &merged_count);
		map_set(&heirs, gone.items[i].key, heir);
		map_remove(&tally->processes, gone.items[i].key);
		forget_process(&gone.items[i]);
	}

	struct tallied_stack_map stacks = TAKE(tally->stacks);
	map_each(stack, stacks) {
		stack->key.process = map_get(&heirs, stack->key.process) ?: stack->key.process;
		add_stack(&tally->stacks, *stack);
	}
	map_free(&stacks);
	map_free(&heirs);
	tally->gone_count = 0;
}

static struct tallied_process *find_process(struct tally *tally, const struct process *process)
{
	struct tallied_process *known = map_find(&tally->processes, process->id);
	if (known)
		return known;
	struct tallied_process tallied = {
		.key = process->id, .pid = process->pid, .count = 1, .start_ns = process->start_ns
	};
	rename_process(&tallied, process->name, process->name, process->name);
	return map_put(&tally->processes, tallied);
}

static void note_exec(struct tallied_process *tallied, const char *name, const struct exec *exec)
{
	OWNED_ARRAY struct string_array words = string_list_split(exec->arguments);
	if (!words.count)
		array_resize(&words, 1);
	words.items[0] = (char *)name;
	OWNED(free) char *label = label_from_arguments(name, exec->path, words.items, words.count);
	OWNED(free) char *command = shell_command(words.items, words.count, SHELL_ONE_LINE);
	rename_process(tallied, name, label, command);
}

void tally_add_event(struct tally *tally, const struct event *event)
{
	const struct process *process = event->thread->process;
	struct tallied_process *tallied = find_process(tally, process);
	if (event->kind == EVENT_EXEC) {
		note_exec(tallied, process->name, event->exec);
	} else if (event->kind == EVENT_RENAME && process->is_kernel_thread) {
		rename_process(tallied, process->name, process->name, process->name);
	}
	bool may_have_new_title = event->kind == EVENT_PROCESS_START || event->kind == EVENT_EXEC ||
				  event->kind == EVENT_TITLE;
	if (may_have_new_title && process->title)
		rename_process(tallied, process->name, process->title, process->title);
	if (!process->end_ns)
		return;

	tallied->end_ns = process->end_ns;
	tallied->wait_status = process->wait_status;
	tallied->oom_killed = process->oom_killed;
	tallied->cpu_ns = process->usage.cpu_ns ?: tallied->cpu_ns;
	if (event->kind == EVENT_USAGE && process->thread_count == 1) {
		tallied->is_gone = true;
		if (++tally->gone_count >= GONE_LIMIT)
			merge_gone_processes(tally, GONE_KEPT);
	}
}

static uint32_t add_frame(struct tally *tally, uint32_t parent, struct function_name name,
			  enum label_kind kind)
{
	return add_node(tally, parent, (struct label){ name.function, name.object, kind });
}

void tally_add_sample(struct tally *tally, struct namer *namer, const struct sample *sample)
{
	const struct process *process = sample->thread->process;
	uint32_t node = add_node(tally, 0, (struct label){ process->name, "", LABEL_PROGRAM });
	if (sample->outcome != WALK_COMPLETE && sample->outcome != WALK_KERNEL_ONLY)
		node = add_node(
			tally, node,
			(struct label){ walk_outcome_name(sample->outcome), "", LABEL_INCOMPLETE });
	for (uint32_t i = sample->user_depth; i-- > 0;) {
		struct function_name name =
			namer_user_function(namer, sample, sample->user_frames[i]);
		node = add_frame(tally, node, name, name.is_jit ? LABEL_JIT : LABEL_USER);
	}
	for (uint32_t i = sample->kernel_depth; i-- > 0;)
		node = add_frame(tally, node,
				 namer_kernel_function(namer, sample->kernel_frames[i] - (i > 0)),
				 LABEL_KERNEL);

	struct tallied_stack stack = { .key = { process->id, node },
				       .samples = 1,
				       .last_second = sample->time_ns / SECOND };
	stack.by_second[stack.last_second % RECENT_SECONDS] = 1;
	add_stack(&tally->stacks, stack);

	struct tallied_process *tallied = find_process(tally, process);
	tallied->cpu_ns += tallied->end_ns ? 0 : sample->weight;
	if (!holds_more_than(tally, STACK_LIMIT))
		return;
	if (tally->stacks.count > STACK_LIMIT / 2)
		merge_gone_processes(tally, GONE_KEPT_WHEN_FULL);
	merge_rare_stacks(tally);
}

char *process_state(int64_t end_ns, int wait_status, bool oom_killed)
{
	if (!end_ns || wait_status == WAIT_STATUS_UNKNOWN)
		return string_copy(end_ns ? "exited" : "running");
	return describe_ending(WEXITSTATUS(wait_status),
			       WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0,
			       WCOREDUMP(wait_status), oom_killed);
}
