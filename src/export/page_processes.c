// The page's processes and threads, and the critical path.
#include "analysis/labels.h"
#include "analysis/rerun.h"
#include "export/page_columns.h"
#include "export/page_data.h"

// For text that is printable but for its line ends.
static void take_lines(char *text, FILE *out)
{
	json_write_text(text, out);
	free(text);
}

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
	uint32_t earlier = node->has_several_execs ? node->earlier_invocation : 0;
	return (struct description_key){ node->name, node->invocation,
					 process_is_forked(node) ? UINT32_MAX : earlier };
}

// A process that ran a program of its own before its last, as a wrapper script does.
static char *earlier_command(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *node = &tree->nodes.items[id];
	return node->has_several_execs ? process_command_at(tree, id, node->exec_ns - 1)
				       : string_copy("");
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
	COLUMN("command", count, take_lines, process_shell_command(tree, all.items[i].example),
	       ",");
	COLUMN("prefix", count, take_lines, process_rerun_prefix(tree, all.items[i].example), ",");
	COLUMN("caveat", count, put_text, process_rerun_caveat(tree, all.items[i].example) ?: "",
	       ",");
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

struct thread_details {
	int64_t cpu_ns, runnable_ns;
	bool is_chosen;
};
DEFINE_ARRAY(thread_details_array, struct thread_details);

static bool load_thread(void *context, const struct query_row *row)
{
	struct thread_details_array *all = context;
	array_push(all, (struct thread_details){ row_number(row, 0), row_number(row, 1),
						 row_number(row, 2) != 0 });
	return true;
}

static struct ember_error *write_threads(const struct export_input *input, FILE *out)
{
	OWNED_ARRAY struct thread_details_array details = { 0 };
	array_push(&details, (struct thread_details){ 0 });
	OWNED(free) char *condition = thread_condition(input->selection->thread);
	OWNED(free)
	char *query = string_format(
		"SELECT cpu_ns, runnable_ns, %s FROM (SELECT id AS thread_id, * FROM threads) ORDER BY id",
		condition);
	TRY(reader_each(input->reader, query, load_thread, &details));

	const struct timeline_thread *threads = input->timeline->threads.items;
	const struct process_node *nodes = input->processes->nodes.items;
	size_t count = input->timeline->threads.count;
	fputs("\"threads\":{", out);
	COLUMN("process", count, put_number, threads[i].process, ",");
	COLUMN("tid", count, put_number, threads[i].tid, ",");
	COLUMN("name", count, put_text,
	       nodes[threads[i].process].is_selected ? threads[i].name : "", ",");
	// Most threads live as long as their processes, so the differences compress well.
	COLUMN("start", count, put_number, threads[i].start_ns - nodes[threads[i].process].start_ns,
	       ",");
	COLUMN("end", count, put_number, threads[i].end_ns - nodes[threads[i].process].end_ns, ",");
	COLUMN("skipped", count, put_number,
	       input->selection->program
		       ? clamp(nodes[threads[i].process].exec_ns - threads[i].start_ns, 0,
			       ROW_NUMBER_LIMIT)
		       : 0,
	       ",");
	COLUMN("cpu", count, put_number, details.items[i].cpu_ns, ",");
	COLUMN("runnable", count, put_number, details.items[i].runnable_ns, ",");
	COLUMN("shown", count, put_number,
	       details.items[i].is_chosen && nodes[threads[i].process].is_selected, "},");
	return NULL;
}

struct ember_error *page_write_processes(struct page_data *page, FILE *out)
{
	write_descriptions(page->input->processes, out);
	write_processes(page->input->processes, out);
	write_path(page->findings.path, out);
	return write_threads(page->input, out);
}
