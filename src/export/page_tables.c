// The large parts of the page's data. They go column by column, which compresses best.
#include <inttypes.h>

#include "analysis/call_tree.h"
#include "analysis/labels.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/text_pool.h"
#include "export/page_columns.h"
#include "export/page_data.h"

// A shell with a long command line may fork thousands of times, and is described once.
struct description {
	struct description_key {
		const char *name;
		uint32_t invocation, earlier_invocation;
	} key;
	uint32_t example; // a process
};

static struct description_key description_key(const struct process_node *node)
{
	return (struct description_key){ node->name, node->invocation,
					 process_is_forked(node) ? UINT32_MAX
								 : node->earlier_invocation };
}

// A process that ran a program of its own before its last, as a wrapper script does.
static char *earlier_command(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *node = &tree->nodes.items[id];
	bool is_own = node->has_exec &&
		      tree->nodes.items[node->parent].is_selected == !!node->parent &&
		      node->earlier_invocation != tree->nodes.items[node->parent].invocation;
	return is_own ? process_command_at(tree, id, node->exec_ns - 1) : string_copy("");
}

// What is not selected stays out of the page, which may go to someone else.
static void write_descriptions(const struct process_tree *tree, FILE *out)
{
	struct process_node_array nodes = tree->nodes;
	MAP(struct description) all = { 0 };
	OWNED_ARRAY ARRAY(int64_t) numbers = { 0 };
	array_each(node, nodes) {
		struct description_key key = description_key(node);
		if (node->is_selected && !map_has(&all, key))
			map_put(&all, (struct description){ key, (uint32_t)(node - nodes.items) });
		array_push(&numbers, node->is_selected ? map_position(&all, key) : -1);
	}
	size_t count = all.count;
	fputs("\"descriptions\":{", out);
	COLUMN("name", count, put_text, all.items[i].key.name, ",");
	COLUMN("label", count, take_text, process_label(tree, all.items[i].example), ",");
	COLUMN("command", count, take_text, process_shell_command(tree, all.items[i].example), ",");
	COLUMN("earlier", count, take_text, earlier_command(tree, all.items[i].example), ",");
	COLUMN("directory", count, put_text,
	       tree->invocations.items[all.items[i].key.invocation].directory, "},");
	COLUMN("described", nodes.count, put_number, numbers.items[i], ",");
	map_free(&all);
}

static void write_processes(const struct process_tree *tree, FILE *out)
{
	struct process_node_array nodes = tree->nodes;
	size_t count = nodes.count;
	fputs("\"processes\":{", out);
	COLUMN("parent", count, put_number, nodes.items[i].parent, ",");
	COLUMN("pid", count, put_number, nodes.items[i].pid, ",");
	COLUMN("ending", count, take_text,
	       nodes.items[i].is_selected ? process_ending(tree, i) : string_copy(""), ",");
	COLUMN("start", count, put_number, nodes.items[i].start_ns, ",");
	COLUMN("end", count, put_number, nodes.items[i].end_ns, ",");
	COLUMN("cpu", count, put_number, nodes.items[i].cpu_ns, ",");
	COLUMN("runnable", count, put_number, nodes.items[i].runnable_ns, ",");
	COLUMN("memory", count, put_number, process_own_peak(&nodes.items[i]), ",");
	COLUMN("threads", count, put_number, nodes.items[i].thread_count, ",");
	COLUMN("failed", count, put_number, process_has_failed(&nodes.items[i]), ",");
	COLUMN("shown", count, put_number, nodes.items[i].is_selected, "},");
}

static void write_path(struct path_step_array steps, FILE *out)
{
	fputs("\"path\":{", out);
	COLUMN("process", steps.count, put_number, steps.items[i].process, ",");
	COLUMN("start", steps.count, put_number, steps.items[i].start_ns, ",");
	COLUMN("end", steps.count, put_number, steps.items[i].end_ns, "},");
}

static void write_labels(const struct call_tree *tree, FILE *out)
{
	static const char *const kinds[] = {
		[LABEL_ALL] = "all",
		[LABEL_PROGRAM] = "program",
		[LABEL_INCOMPLETE] = "incomplete",
		[LABEL_MARK] = "mark",
		[LABEL_USER] = "user",
		[LABEL_INLINED] = "inlined",
		[LABEL_KERNEL] = "kernel",
		[LABEL_JIT] = "jit",
	};
	size_t count = tree->labels.count;
	fputs("\"labels\":{", out);
	COLUMN("name", count, take_text, label_text(&tree->labels.items[i].key), ",");
	COLUMN("object", count, put_text, tree->labels.items[i].key.object, ",");
	COLUMN("kind", count, put_text, kinds[tree->labels.items[i].key.kind], "},");
}

// Returns the place of each node in the page, where each subtree's are together.
static uint32_t *write_nodes(const struct call_tree *tree, FILE *out)
{
	size_t count = tree->nodes.count;
	uint32_t *places = memory_zeroed(count, sizeof(*places)), node = 0;
	OWNED_ARRAY ARRAY(struct call_node) nodes = { 0 };
	OWNED_ARRAY ARRAY(const char *) files = { 0 };
	struct text_pool *numbers = NULL;
	OWNED_ARRAY ARRAY(size_t) file_numbers = { 0 };
	do {
		const char *file =
			tree->nodes.items[node].line ? tree->nodes.items[node].line->file : "";
		places[node] = (uint32_t)nodes.count;
		array_push(&nodes, tree->nodes.items[node]);
		array_push(&file_numbers, text_pool_number(&numbers, file));
		if (array_last(&file_numbers) == files.count)
			array_push(&files, file);
	} while ((node = call_tree_next(tree, node)));
	text_pool_destroy(numbers);

	COLUMN("files", files.count, put_text, files.items[i], ",\"nodes\":{");
	COLUMN("parent", count, put_number, places[nodes.items[i].parent], ",");
	COLUMN("label", count, put_number, nodes.items[i].label, ",");
	COLUMN("file", count, put_number, (int64_t)file_numbers.items[i], ",");
	COLUMN("line", count, put_number, nodes.items[i].line ? nodes.items[i].line->number : 0,
	       "},");
	return places;
}

static void write_stacks(const struct profile *profile, const struct call_tree *tree,
			 const struct timeline *timeline, FILE *out)
{
	write_labels(tree, out);
	OWNED(free) uint32_t *places = write_nodes(tree, out);

	// The clock's samples all weigh the same, so only the first weight is written.
	struct timeline_sample_array samples = timeline->samples;
	size_t count = samples.count;
	fputs("\"samples\":{", out);
	COLUMN("time", count, put_number,
	       samples.items[i].time_ns - (i ? samples.items[i - 1].time_ns : 0), ",");
	COLUMN("process", count, put_number,
	       timeline->threads.items[samples.items[i].thread].process, ",");
	COLUMN("node", count, put_number, places[tree->entry_nodes.items[samples.items[i].entry]],
	       ",");
	COLUMN("weight", profile->metric.counts_samples && count ? 1 : count, put_number,
	       (int64_t)samples.items[i].weight, "},");
}

static void write_calls(const struct timeline *timeline, FILE *out)
{
	struct timeline_call_array calls = timeline->calls;
	size_t count = calls.count < PAGE_CALL_LIMIT ? calls.count : PAGE_CALL_LIMIT;
	fputs("\"calls\":{", out);
	COLUMN("start", count, put_number, calls.items[i].start_ns, ",");
	COLUMN("duration", count, put_number, calls.items[i].duration_ns, ",");
	COLUMN("process", count, put_number, timeline->threads.items[calls.items[i].thread].process,
	       ",");
	COLUMN("probe", count, put_text, calls.items[i].probe, ",");
	COLUMN("note", count, put_text, calls.items[i].note, ",");
	COLUMN("items", count, put_text, calls.items[i].items, "},");
}

void page_write_tables(const struct export_input *input, const struct findings *findings,
		       const struct waiting *waiting, FILE *out)
{
	write_descriptions(input->processes, out);
	write_processes(input->processes, out);
	write_path(findings->path, out);
	OWNED(call_tree_destroy) struct call_tree *tree = call_tree_create(input->profile);
	write_stacks(input->profile, tree, input->timeline, out);
	if (waiting->profile) {
		fputs("\"waits\":{", out);
		write_stacks(waiting->profile, waiting->tree, waiting->timeline, out);
		fprintf(out, "\"isFirst\":%s},", input->first_waits ? "true" : "false");
	}
	write_calls(input->timeline, out);
}
