// The tree of processes. Siblings that ran the same program fold into one line, and so, below it,
// do all their children.
#include "analysis/labels.h"
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

#define SMALLEST_FOLD 3
#define INDENT_LIMIT 30
#define LABEL_WIDTH 100

// One line of the tree.
struct branch {
	struct u32_array members;
	unsigned depth;
	uint32_t parent; // the position of its line, or 0
	bool is_rest; // stands for several small ones, whose children are not shown
};
DEFINE_ARRAY(branch_array, struct branch);

struct printer {
	const struct process_tree *tree;
	bool folds;
	double small_ns;
	// For each process, of its subtree.
	double *cpu_ns;
	int64_t *max_rss_bytes;
	ARRAY(struct branch) pending; // the next to print last
	struct branch_array lines; // in the order of printing; item 0 stands for none
};

static void sum_subtrees(struct printer *printer)
{
	for (size_t id = printer->tree->nodes.count; id-- > 1;) {
		const struct process_node *process = &printer->tree->nodes.items[id];
		if (!process->is_selected)
			continue;
		printer->cpu_ns[process->parent] += printer->cpu_ns[id] += (double)process->cpu_ns;
		if (process_own_peak(process) > printer->max_rss_bytes[id])
			printer->max_rss_bytes[id] = process->max_rss_bytes;
		if (printer->max_rss_bytes[id] > printer->max_rss_bytes[process->parent])
			printer->max_rss_bytes[process->parent] = printer->max_rss_bytes[id];
	}
}

// Merges the branches that have under a hundredth of the whole into one, if there are several.
// Returns that, and leaves them empty.
static struct branch gather_small(const struct printer *printer, struct branch_array branches)
{
	struct branch rest = { .is_rest = true };
	OWNED_ARRAY ARRAY(struct branch *) small = { 0 };
	array_each(branch, branches) {
		double wall_ns = 0, cpu_ns = 0;
		bool has_crashed = false;
		array_each(id, branch->members) {
			wall_ns += (double)process_wall_ns(&printer->tree->nodes.items[*id]);
			cpu_ns += printer->cpu_ns[*id];
			has_crashed |= process_has_crashed(&printer->tree->nodes.items[*id]);
		}
		if (wall_ns < printer->small_ns && cpu_ns < printer->small_ns && !has_crashed)
			array_push(&small, branch);
	}
	for (size_t i = 0; small.count >= SMALLEST_FOLD && i < small.count; i++) {
		rest.depth = small.items[i]->depth;
		rest.parent = small.items[i]->parent;
		array_each(id, small.items[i]->members)
			array_push(&rest.members, *id);
		array_free(&small.items[i]->members);
	}
	return rest;
}

struct same_program {
	const char *key; // its name
	size_t count, branch; // `branch` is an index plus 1, or 0
};

// Queues the lines for siblings, below the line that was listed last.
static void add_branches(struct printer *printer, struct u32_array siblings, unsigned depth)
{
	MAP(struct same_program) programs = { 0 };
	array_each(id, siblings) {
		const char *name = printer->tree->nodes.items[*id].name;
		map_obtain(&programs, name)->count++;
	}

	OWNED_ARRAY struct branch_array branches = { 0 };
	array_each(id, siblings) {
		__auto_type program = map_obtain(&programs, printer->tree->nodes.items[*id].name);
		if (!program->branch || !printer->folds || program->count < SMALLEST_FOLD) {
			array_push(&branches,
				   (struct branch){ .depth = depth,
						    .parent = (uint32_t)printer->lines.count - 1 });
			program->branch = branches.count;
		}
		array_push(&branches.items[program->branch - 1].members, *id);
	}
	struct branch rest = gather_small(printer, branches);
	array_push(&branches, rest);
	while (branches.count) {
		struct branch branch = array_pop(&branches);
		if (branch.members.count)
			array_push(&printer->pending, branch);
	}
	map_free(&programs);
}

static char *describe_one(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	OWNED(free) char *label = process_label(tree, id);
	OWNED(free) char *shortened = display_shortened(label, LABEL_WIDTH);
	OWNED(free) char *ending = process_ending(tree, id);
	char *text = string_format("#%u %s%s", id, shortened,
				   process->began_earlier ? " [began earlier]" : "");
	if (process_has_failed(process) || process->still_running)
		string_append(&text, " [%s]", ending);
	return text;
}

static char *describe_fold(const struct process_tree *tree, struct u32_array members)
{
	uint32_t longest = members.items[0];
	uint64_t failed = 0, running = 0;
	array_each(id, members) {
		failed += process_has_failed(&tree->nodes.items[*id]);
		running += tree->nodes.items[*id].still_running;
		if (process_wall_ns(&tree->nodes.items[*id]) >
		    process_wall_ns(&tree->nodes.items[longest]))
			longest = *id;
	}
	OWNED(free) char *label = process_label(tree, longest);
	OWNED(free) char *shortened = display_shortened(label, LABEL_WIDTH);
	char *text = string_format("%s x %s", display_count(members.count).text,
				   tree->nodes.items[longest].name);
	if (failed)
		string_append(&text, " [%s failed]", display_count(failed).text);
	if (running)
		string_append(&text, " [%s still running]", display_count(running).text);
	string_append(&text, " (longest: #%u %s, %s)", longest, shortened,
		      display_duration(process_wall_ns(&tree->nodes.items[longest])).text);
	return text;
}

static void list_branch(struct printer *printer, struct branch branch)
{
	const struct process_tree *tree = printer->tree;
	OWNED_ARRAY struct u32_array children = { 0 };
	array_push(&printer->lines, branch);
	array_each(id, ARRAY_IF(!branch.is_rest, branch.members))
		for (uint32_t i = 0; i < tree->nodes.items[*id].child_count; i++)
			if (tree->nodes.items[process_children(tree, *id)[i]].is_selected)
				array_push(&children, process_children(tree, *id)[i]);
	add_branches(printer, children, branch.depth + 1);
}

// The most that each line had in use at once. Lines that are too deep to indent get none.
static int64_t *find_peaks(const struct printer *printer, const struct memory_use *memory)
{
	const struct process_tree *tree = printer->tree;
	OWNED(free) uint32_t *line_of = memory_zeroed(tree->nodes.count, sizeof(*line_of));
	OWNED_ARRAY struct u32_array parents = { 0 };
	array_each(line, printer->lines) {
		array_each(id, ARRAY_IF(line->depth <= INDENT_LIMIT && !memory->is_estimate,
					line->members))
			line_of[*id] = (uint32_t)parents.count;
		array_push(&parents, line->parent);
	}
	for (uint32_t id = 1; id < tree->nodes.count; id++)
		if (!line_of[id] && tree->nodes.items[id].is_selected)
			line_of[id] = line_of[tree->nodes.items[id].parent];
	return memory_peaks_of_groups(memory, line_of, parents);
}

static void print_branch(const struct printer *printer, struct branch branch, int64_t max_rss_bytes)
{
	const struct process_tree *tree = printer->tree;
	struct u32_array members = branch.members;
	double wall_ns = 0, cpu_ns = 0;
	array_each(id, members) {
		wall_ns += (double)process_wall_ns(&tree->nodes.items[*id]);
		cpu_ns += printer->cpu_ns[*id];
		if (printer->max_rss_bytes[*id] > max_rss_bytes)
			max_rss_bytes = printer->max_rss_bytes[*id];
	}

	OWNED(free)
	char *text = branch.is_rest
			     ? string_format("and %s short ones", display_count(members.count).text)
		     : members.count > 1 ? describe_fold(tree, members)
					 : describe_one(tree, members.items[0]);
	int indent = 2 * (int)(branch.depth < INDENT_LIMIT ? branch.depth : INDENT_LIMIT);
	display_row("%9s %9s %9s %9s  %*s%s",
		    display_duration(tree->nodes.items[members.items[0]].start_ns).text,
		    display_duration((int64_t)wall_ns).text, display_duration((int64_t)cpu_ns).text,
		    max_rss_bytes ? display_bytes(max_rss_bytes).text : "", indent, "", text);
}

void report_print_tree(const struct process_tree *tree, const struct memory_use *memory, bool folds)
{
	size_t count = tree->nodes.count;
	OWNED(free) double *cpu_ns = memory_zeroed(count, sizeof(double));
	OWNED(free) int64_t *max_rss_bytes = memory_zeroed(count, sizeof(int64_t));
	struct printer printer = {
		.tree = tree, .folds = folds, .cpu_ns = cpu_ns, .max_rss_bytes = max_rss_bytes
	};
	sum_subtrees(&printer);

	OWNED_ARRAY struct u32_array roots = { 0 };
	for (uint32_t id = 1; id < count; id++)
		if (tree->nodes.items[id].is_selected &&
		    !tree->nodes.items[tree->nodes.items[id].parent].is_selected)
			array_push(&roots, id);

	display_row(
		"%9s %9s %9s %9s  %s", "start", "wall", "CPU", "memory",
		memory->changes.count && !memory->is_estimate
			? "process (CPU and memory include its descendants)"
			: "process (with its descendants: their CPU, and the memory of the largest)");
	enum {
		SHORT_TREE = 50
	};
	if (folds && count > SHORT_TREE && roots.count)
		printer.small_ns =
			(double)process_wall_ns(&tree->nodes.items[roots.items[0]]) / 100;
	array_push(&printer.lines, (struct branch){});
	add_branches(&printer, roots, 0);
	while (printer.pending.count)
		list_branch(&printer, array_pop(&printer.pending));
	OWNED(free) int64_t *peaks = find_peaks(&printer, memory);
	for (size_t i = 1; i < printer.lines.count; i++) {
		print_branch(&printer, printer.lines.items[i], peaks[i]);
		array_free(&printer.lines.items[i].members);
	}
	array_free(&printer.lines);
	array_free(&printer.pending);
}
