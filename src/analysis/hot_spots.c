#include "analysis/hot_spots.h"

#include "analysis/threads/call_site.h"
#include "analysis/waker_stacks.h"
#include "base/memory.h"

static bool is_function(const struct label *label)
{
	return label->kind == LABEL_USER || label->kind == LABEL_KERNEL || label->kind == LABEL_JIT;
}

static int hottest_function_first(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;
	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->label->name, b->label->name);
}

static int hottest_path_first(const void *left, const void *right)
{
	const struct hot_path *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->key.calls[0], b->key.calls[0]);
}

static uint32_t enclosing_function(const struct call_tree *tree, uint32_t node)
{
	while (node && !is_function(call_tree_label(tree, node)))
		node = tree->nodes.items[node].parent;
	return node;
}

// A system call, or the handler of a page fault.
static bool is_kernel_entry(const struct label *label)
{
	return (strncmp(label->name, "__", 2) == 0 && strstr(label->name, "_sys_")) ||
	       strcmp(label->name, "exc_page_fault") == 0 ||
	       strcmp(label->name, "do_mem_abort") == 0;
}

// Skips a stack's kernel frames, and gives the one by which the kernel was entered. That and its
// user callers say more than the kernel's internals do.
static uint32_t skip_kernel_details(const struct call_tree *tree, uint32_t leaf,
				    const struct label **ret_entry)
{
	uint32_t node = leaf;
	const struct label *entry = NULL, *inner = NULL;
	bool is_known = false;
	for (; call_tree_label(tree, node)->kind == LABEL_KERNEL;
	     node = tree->nodes.items[node].parent) {
		const struct label *label = call_tree_label(tree, node);
		// A system call that only jumps to another function has no frame of its own.
		bool has_jumped = !is_known && inner && strcmp(label->name, "do_syscall_64") == 0;
		if (!is_known || is_kernel_entry(label))
			entry = has_jumped ? inner : label;
		is_known |= has_jumped || is_kernel_entry(label);
		inner = label;
	}
	bool has_user_frames = enclosing_function(tree, node);
	*ret_entry = entry && (has_user_frames || is_known) ? entry : NULL;
	return *ret_entry ? node : leaf;
}

// The "--" at or above a node, or 0.
static uint32_t find_separator(const struct call_tree *tree, uint32_t node)
{
	// A stack with a waker ends in a mark, so others need no search.
	if (call_tree_label(tree, node)->kind != LABEL_MARK)
		return 0;
	do
		node = tree->nodes.items[node].parent;
	while (node && (call_tree_label(tree, node)->kind != LABEL_MARK ||
			strcmp(call_tree_label(tree, node)->name, WAKER_SEPARATOR) != 0));
	return node;
}

struct hot_path_key hot_path_to(const struct call_tree *tree, uint32_t node)
{
	struct hot_path_key key = { 0 };
	uint32_t separator = find_separator(tree, node);
	node = skip_kernel_details(tree, separator ? tree->nodes.items[separator].parent : node,
				   &key.calls[0]);
	// Past the innermost native function, show the script's functions rather than the
	// interpreter's. But without the one that takes the GIL, its waits would look like the
	// script's own.
	const struct label *origin = call_tree_label(tree, tree->nodes.items[node].origin);
	bool has_script = origin->kind == LABEL_JIT, may_take_gil = tree->counts_sites;
	for (unsigned first = !!key.calls[0], depth = first; node;
	     node = tree->nodes.items[node].parent) {
		if (depth == HOT_PATH_DEPTH && !has_script) {
			key.program = origin;
			break;
		}
		key.program = call_tree_label(tree, node);
		bool takes_gil = may_take_gil && function_takes_gil(key.program->name);
		may_take_gil &= !takes_gil && key.program->kind != LABEL_JIT;
		if (depth < HOT_PATH_DEPTH &&
		    (takes_gil || (is_function(key.program) && (!has_script || depth == first ||
								key.program->kind == LABEL_JIT))))
			key.calls[depth++] = key.program;
	}
	return key;
}

// The node that a wait counts towards. A waker that is no thread has only the mark at the end.
static uint32_t site_of_wait(const struct call_tree *tree, uint32_t end, struct site_finder *finder)
{
	uint32_t separator = find_separator(tree, end);
	OWNED_ARRAY struct u32_array nodes = { 0 };
	bool has_user_frames = false;
	for (uint32_t node = end; node != separator; node = tree->nodes.items[node].parent) {
		const struct label *label = call_tree_label(tree, node);
		if (is_function(label) || label->kind == LABEL_INLINED)
			array_push(&nodes, node);
		has_user_frames |= is_function(label) && label->kind != LABEL_KERNEL;
	}
	if (!nodes.count || (separator && !has_user_frames))
		return end;
	for (size_t i = 0; separator && i < nodes.count / 2; i++)
		SWAP(nodes.items[i], nodes.items[nodes.count - 1 - i]);

	// An inlined call is of the same kind as the function that it is in, which follows it.
	array_resize(&finder->calls, nodes.count);
	uint64_t kind = LABEL_USER;
	for (size_t i = nodes.count; i-- > 0;) {
		struct label label = *call_tree_label(tree, nodes.items[i]);
		label.kind = kind = label.kind == LABEL_INLINED ? kind : label.kind;
		finder->calls.items[i] =
			(struct site_call){ label, tree->files.items[nodes.items[i]] };
	}
	return nodes.items[site_of_calls(finder).position];
}

// A probed function is in every stack of its calls, so they count towards its caller.
static uint32_t past_callee(const struct call_tree *tree, uint32_t end)
{
	uint32_t callee = tree->ends_in_callee ? enclosing_function(tree, end) : 0;
	uint32_t caller = tree->nodes.items[callee].parent;
	const struct label *label = call_tree_label(tree, caller);
	return call_tree_label(tree, callee)->kind == LABEL_USER &&
			       (is_function(label) || label->kind == LABEL_INLINED)
		       ? caller
		       : end;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Says of each node whether it is under a switch or a wake-up. An interrupt that comes then is not.
static bool *find_scheduling(const struct call_tree *tree)
{
	bool *is_scheduling = memory_zeroed(tree->nodes.count, sizeof(bool));
	for (uint32_t node = 1; node < tree->nodes.count; node++) {
		const struct label *label = call_tree_label(tree, node);
		const char *name = label->name;
		if (label->kind == LABEL_KERNEL && !starts_with(name, "asm_") &&
		    !starts_with(name, "el1h_64_irq"))
			is_scheduling[node] = is_scheduling[tree->nodes.items[node].parent] ||
					      strcmp(name, "schedule") == 0 ||
					      starts_with(name, "__schedule") ||
					      starts_with(name, "finish_task_switch") ||
					      starts_with(name, "try_to_wake_up") ||
					      starts_with(name, "__wake_up");
	}
	return is_scheduling;
}

struct tally {
	uint64_t self, total, in_script, in_scheduler;
	uint32_t outermost, depth; // the node that last added to the total, and its depth
};

static void count_totals(const struct call_tree *tree, struct tally *tallies)
{
	OWNED_ARRAY ARRAY(uint32_t) path = { 0 };
	for (uint32_t node = 0; (node = call_tree_next(tree, node));) {
		array_resize(&path, tree->nodes.items[node].depth + 1);
		array_last(&path) = node;

		// A recursive call's samples are already in its outermost caller's.
		struct tally *tally = &tallies[tree->nodes.items[node].label];
		if (!tally->outermost || tally->depth >= path.count ||
		    path.items[tally->depth] != tally->outermost) {
			tally->total += tree->nodes.items[node].total;
			tally->outermost = node;
			tally->depth = tree->nodes.items[node].depth;
		}
	}
}

struct hot_spots hot_spots_find(const struct call_tree *tree)
{
	struct hot_spots spots = { 0 };
	OWNED(free) struct tally *tallies = memory_zeroed(tree->labels.count, sizeof(*tallies));
	count_totals(tree, tallies);

	OWNED(free) bool *is_scheduling = find_scheduling(tree);
	CLEANUP(site_finder_deinit) struct site_finder finder = { 0 };
	MAP(struct hot_path) paths = { 0 };
	for (uint32_t node = 1; node < tree->nodes.count; node++) {
		uint64_t self = tree->nodes.items[node].self;
		if (!self)
			continue;
		map_obtain(&paths, hot_path_to(tree, node))->samples += self;
		uint32_t own = tree->counts_sites
				       ? site_of_wait(tree, past_callee(tree, node), &finder)
				       : enclosing_function(tree, node);
		struct tally *tally = &tallies[tree->nodes.items[own].label];
		tally->self += self;
		if (!tree->counts_sites && is_scheduling[node]) {
			tally->in_scheduler += self;
			spots.in_scheduler += self;
		}
		uint32_t script = tree->nodes.items[tree->counts_sites ? own : node].origin;
		if (call_tree_label(tree, script)->kind == LABEL_JIT &&
		    (!tree->counts_sites || script == own))
			tallies[tree->nodes.items[script].label].in_script += self;
		spots.in_kernel += call_tree_label(tree, node)->kind == LABEL_KERNEL ? self : 0;
	}
	// There may be a path for every stack, so the map's entries are taken and not copied.
	spots.paths = (struct hot_path_array){ TAKE(paths.items), paths.count, paths.room };
	map_free(&paths);

	for (size_t i = 0; i < tree->labels.count; i++) {
		const struct label *label = &tree->labels.items[i].key;
		struct hot_function function = { label, tallies[i].self, tallies[i].total };
		if (is_function(label) || (tree->counts_sites && function.self))
			array_push(&spots.functions, function);
		function.self -= tallies[i].in_scheduler;
		if (function.self && label->kind != LABEL_ALL)
			array_push(&spots.working, function);
		if (label->kind == LABEL_JIT && tallies[i].in_script)
			array_push(&spots.scripts,
				   (struct hot_function){ label, tallies[i].in_script,
							  tallies[i].total });
	}
	array_sort(&spots.functions, hottest_function_first);
	array_sort(&spots.working, hottest_function_first);
	array_sort(&spots.scripts, hottest_function_first);
	array_sort(&spots.paths, hottest_path_first);
	return spots;
}

void hot_spots_deinit(struct hot_spots *spots)
{
	array_free(&spots->functions);
	array_free(&spots->working);
	array_free(&spots->scripts);
	array_free(&spots->paths);
}
