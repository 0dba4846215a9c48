// The large parts of the page's data. They go column by column, which compresses best.
#include <inttypes.h>

#include "analysis/call_tree.h"
#include "analysis/labels.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/text_pool.h"
#include "export/page_data.h"

static void put_number(int64_t number, FILE *out)
{
	fprintf(out, "%" PRId64, number);
}

static void put_text(const char *bytes, FILE *out)
{
	OWNED(free) char *printable = text_printable(bytes);
	json_write_text(printable, out);
}

static void take_text(char *bytes, FILE *out)
{
	put_text(bytes, out);
	free(bytes);
}

// Writes `"NAME":[…]` and then `after`, calling `put` on `value` for each `i` below `count`.
#define COLUMN(name, count, put, value, after)           \
	do {                                             \
		fputs("\"" name "\":[", out);            \
		for (uint32_t i = 0; i < (count); i++) { \
			fputs(i ? "," : "", out);        \
			put(value, out);                 \
		}                                        \
		fputs("]" after, out);                   \
	} while (0)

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
	const struct process_node *node = &tree->nodes[id];
	bool is_own = node->has_exec && tree->nodes[node->parent].is_selected == !!node->parent &&
		      node->earlier_invocation != tree->nodes[node->parent].invocation;
	return is_own ? process_command_at(tree, id, node->exec_ns - 1) : string_copy("");
}

// What is not selected stays out of the page, which may go to someone else.
static void write_descriptions(const struct process_tree *tree, FILE *out)
{
	const struct process_node *nodes = tree->nodes;
	struct description *all = NULL; // map
	OWNED_ARRAY int64_t *numbers = NULL;
	array_each(node, nodes) {
		struct description_key key = description_key(node);
		if (node->is_selected && hmgeti(all, key) < 0)
			hmputs(all, ((struct description){ key, (uint32_t)(node - nodes) }));
		arrput(numbers, node->is_selected ? hmgeti(all, key) : -1);
	}
	size_t count = hmlenu(all);
	fputs("\"descriptions\":{", out);
	COLUMN("name", count, put_text, all[i].key.name, ",");
	COLUMN("label", count, take_text, process_label(tree, all[i].example), ",");
	COLUMN("command", count, take_text, process_shell_command(tree, all[i].example), ",");
	COLUMN("earlier", count, take_text, earlier_command(tree, all[i].example), ",");
	COLUMN("directory", count, put_text, tree->invocations[all[i].key.invocation].directory,
	       "},");
	COLUMN("described", arrlenu(nodes), put_number, numbers[i], ",");
	hmfree(all);
}

static void write_processes(const struct process_tree *tree, FILE *out)
{
	const struct process_node *nodes = tree->nodes;
	size_t count = arrlenu(nodes);
	fputs("\"processes\":{", out);
	COLUMN("parent", count, put_number, nodes[i].parent, ",");
	COLUMN("pid", count, put_number, nodes[i].pid, ",");
	COLUMN("ending", count, take_text,
	       nodes[i].is_selected ? process_ending(tree, i) : string_copy(""), ",");
	COLUMN("start", count, put_number, nodes[i].start_ns, ",");
	COLUMN("end", count, put_number, nodes[i].end_ns, ",");
	COLUMN("cpu", count, put_number, nodes[i].cpu_ns, ",");
	COLUMN("runnable", count, put_number, nodes[i].runnable_ns, ",");
	COLUMN("memory", count, put_number, process_own_peak(&nodes[i]), ",");
	COLUMN("threads", count, put_number, nodes[i].thread_count, ",");
	COLUMN("failed", count, put_number, process_has_failed(&nodes[i]), ",");
	COLUMN("shown", count, put_number, nodes[i].is_selected, "},");
}

static void write_path(const struct path_step *steps, FILE *out)
{
	fputs("\"path\":{", out);
	COLUMN("process", arrlenu(steps), put_number, steps[i].process, ",");
	COLUMN("start", arrlenu(steps), put_number, steps[i].start_ns, ",");
	COLUMN("end", arrlenu(steps), put_number, steps[i].end_ns, "},");
}

static void write_labels(const struct call_tree *tree, FILE *out)
{
	static const char *const kinds[] = {
		[LABEL_ALL] = "all",
		[LABEL_PROGRAM] = "program",
		[LABEL_INCOMPLETE] = "incomplete",
		[LABEL_USER] = "user",
		[LABEL_INLINED] = "inlined",
		[LABEL_KERNEL] = "kernel",
		[LABEL_JIT] = "jit",
	};
	size_t count = hmlenu(tree->labels);
	fputs("\"labels\":{", out);
	COLUMN("name", count, take_text, label_text(&tree->labels[i].key), ",");
	COLUMN("object", count, put_text, tree->labels[i].key.object, ",");
	COLUMN("kind", count, put_text, kinds[tree->labels[i].key.kind], "},");
}

// Returns the place of each node in the page, where each subtree's are together.
static uint32_t *write_nodes(const struct call_tree *tree, FILE *out)
{
	size_t count = arrlenu(tree->nodes);
	uint32_t *places = memory_zeroed(count, sizeof(*places)), node = 0;
	OWNED_ARRAY struct call_node *nodes = NULL;
	OWNED_ARRAY const char **files = NULL;
	struct text_pool *numbers = NULL;
	OWNED_ARRAY size_t *file_numbers = NULL;
	do {
		const char *file = tree->nodes[node].line ? tree->nodes[node].line->file : "";
		places[node] = (uint32_t)arrlenu(nodes);
		arrput(nodes, tree->nodes[node]);
		arrput(file_numbers, text_pool_number(&numbers, file));
		if (arrlast(file_numbers) == arrlenu(files))
			arrput(files, file);
	} while ((node = call_tree_next(tree, node)));
	text_pool_destroy(numbers);

	COLUMN("files", arrlenu(files), put_text, files[i], ",\"nodes\":{");
	COLUMN("parent", count, put_number, places[nodes[i].parent], ",");
	COLUMN("label", count, put_number, nodes[i].label, ",");
	COLUMN("file", count, put_number, (int64_t)file_numbers[i], ",");
	COLUMN("line", count, put_number, nodes[i].line ? nodes[i].line->number : 0, "},");
	return places;
}

static void write_stacks(const struct profile *profile, const struct call_tree *tree,
			 const struct timeline *timeline, FILE *out)
{
	write_labels(tree, out);
	OWNED(free) uint32_t *places = write_nodes(tree, out);

	// The clock's samples all weigh the same.
	const struct timeline_sample *samples = timeline->samples;
	size_t count = arrlenu(samples);
	fputs("\"samples\":{", out);
	COLUMN("time", count, put_number, samples[i].time_ns - (i ? samples[i - 1].time_ns : 0),
	       ",");
	COLUMN("process", count, put_number, timeline->threads[samples[i].thread].process, ",");
	COLUMN("node", count, put_number, places[tree->entry_nodes[samples[i].entry]], ",");
	COLUMN("weight", profile->metric.counts_samples && count ? 1 : count, put_number,
	       (int64_t)samples[i].weight, "},");
}

static void write_calls(const struct timeline *timeline, FILE *out)
{
	const struct timeline_call *calls = timeline->calls;
	size_t count = arrlenu(calls) < PAGE_CALL_LIMIT ? arrlenu(calls) : PAGE_CALL_LIMIT;
	fputs("\"calls\":{", out);
	COLUMN("start", count, put_number, calls[i].start_ns, ",");
	COLUMN("duration", count, put_number, calls[i].duration_ns, ",");
	COLUMN("process", count, put_number, timeline->threads[calls[i].thread].process, ",");
	COLUMN("probe", count, put_text, calls[i].probe, ",");
	COLUMN("note", count, put_text, calls[i].note, ",");
	COLUMN("items", count, put_text, calls[i].items, "},");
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
		fprintf(out, "\"isFirst\":%s},", input->opens_on_waits ? "true" : "false");
	}
	write_calls(input->timeline, out);
}
