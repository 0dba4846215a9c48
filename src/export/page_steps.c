// A large build reads tens of millions of files, counting each step's, and a page cannot hold that.
// So each file is written once and lists have its number, the system's files are only counted, and
// each kind of list has a budget. Over that, the longest lists are cut, all to the same length. The
// counts are always whole, so the page can say what it lacks.
//
// Numbers of files, makers and processes mostly rise by little, so each is written as its
// difference from the one before, which compresses far better.
#include "export/page_steps.h"

#include "base/text_pool.h"
#include "export/page_columns.h"

enum list_kind {
	LIST_MADE, // inputs that the build made
	LIST_SOURCES, // the project's other inputs
	LIST_OUTPUTS,
	LIST_AWAITED, // steps that it needed, though it has no input from them
	LIST_KINDS,
};

static const struct {
	const char *name;
	size_t budget; // for the lists of all steps together
	size_t longest;
} kinds[LIST_KINDS] = {
	// A link may read an object from every other step.
	[LIST_MADE] = { "made", 400000, 100000 },
	[LIST_SOURCES] = { "sources", 400000, 2000 },
	[LIST_OUTPUTS] = { "outputs", 200000, 2000 },
	[LIST_AWAITED] = { "awaited", 200000, 2000 },
};

// A path as one step left it, or as it was before the build.
struct step_file_row {
	uint32_t path, maker;
	uint32_t readers;
	uint32_t number; // in the page, or 0 if no list there has it
	bool is_left; // its maker's work was still there at the end
};

struct page_step {
	struct u32_array lists[LIST_KINDS]; // of positions in `files`, or of steps
	uint32_t system_inputs;
	uint32_t awaiters; // how many steps have it in their LIST_AWAITED
};

struct page_graph {
	const struct build *build;
	size_t step_count;
	struct page_step *steps;
	ARRAY(struct step_file_row) files;
	struct u32_array numbered; // positions in `files`, by their numbers in the page
};

DEFINE_MAP(
	file_set, struct { uint64_t key; });

static void page_graph_deinit(struct page_graph *graph)
{
	for (size_t i = 0; i < graph->step_count; i++)
		for (int kind = 0; kind < LIST_KINDS; kind++)
			array_free(&graph->steps[i].lists[kind]);
	free(graph->steps);
	array_free(&graph->files);
	array_free(&graph->numbered);
}

// A file that is new here also becomes an output of its maker.
static uint32_t find_file(struct page_graph *graph, struct file_set *known, uint32_t path,
			  uint32_t maker)
{
	uint32_t position = (uint32_t)map_intern(known, (uint64_t)path << 32 | maker);
	if (position == graph->files.count) {
		array_push(&graph->files, (struct step_file_row){ .path = path, .maker = maker });
		if (maker)
			array_push(&graph->steps[maker].lists[LIST_OUTPUTS], position);
	}
	return position;
}

// Inputs are gone through first, so a step's outputs begin with those that others need.
static void list_files(struct page_graph *graph)
{
	const struct build *build = graph->build;
	OWNED(free) bool *is_of_system = memory_zeroed(build->log.paths.count, sizeof(bool));
	for (size_t path = 1; path < build->log.paths.count; path++)
		is_of_system[path] =
			path_is_of_system(build->directory, build->log.paths.items[path]);

	struct file_set known = { 0 };
	for (uint32_t number = COMMAND_STEP; number < graph->step_count; number++) {
		struct page_step *step = &graph->steps[number];
		array_each(input, build->of_step[number].inputs) {
			if (!input->maker && is_of_system[input->path]) {
				step->system_inputs++;
				continue;
			}
			uint32_t file = find_file(graph, &known, input->path, input->maker);
			graph->files.items[file].readers++;
			array_push(&step->lists[input->maker ? LIST_MADE : LIST_SOURCES], file);
		}
	}
	for (uint32_t number = COMMAND_STEP; number < graph->step_count; number++) {
		array_each(path, build->of_step[number].outputs) {
			uint32_t file = find_file(graph, &known, *path, number);
			graph->files.items[file].is_left = true;
		}
	}
	map_free(&known);
}

static void list_awaited(struct page_graph *graph)
{
	array_each(dependency, graph->build->dependencies)
		array_push(&graph->steps[dependency->reader].lists[LIST_AWAITED],
			   dependency->writer);

	// For each step, the latest one that is known to need it.
	OWNED(free) uint32_t *needed_by = memory_zeroed(graph->step_count, sizeof(uint32_t));
	for (uint32_t number = COMMAND_STEP; number < graph->step_count; number++) {
		array_each(input, graph->build->of_step[number].inputs)
			needed_by[input->maker] = number;
		struct u32_array *awaited = &graph->steps[number].lists[LIST_AWAITED];
		size_t kept = 0;
		for (size_t i = 0; i < awaited->count; i++) {
			uint32_t other = awaited->items[i];
			if (needed_by[other] == number)
				continue;
			needed_by[other] = number;
			graph->steps[other].awaiters++;
			awaited->items[kept++] = other;
		}
		array_resize(awaited, kept);
	}
}

static size_t cut_length(const struct page_graph *graph, size_t step, enum list_kind kind,
			 size_t limit)
{
	size_t length = graph->steps[step].lists[kind].count;
	return length < limit ? length : limit;
}

// The greatest length at which the lists of a kind fit their budget, but at least 1.
static size_t find_limit(const struct page_graph *graph, enum list_kind kind)
{
	size_t low = 1, high = kinds[kind].longest;
	while (low < high) {
		size_t middle = (low + high + 1) / 2, total = 0;
		for (size_t step = 0; step < graph->step_count; step++)
			total += cut_length(graph, step, kind, middle);
		if (total <= kinds[kind].budget)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static uint32_t number_file(struct page_graph *graph, uint32_t position)
{
	struct step_file_row *file = &graph->files.items[position];
	if (!file->number) {
		array_push(&graph->numbered, position);
		file->number = (uint32_t)graph->numbered.count;
	}
	return file->number - 1;
}

static void write_lists(struct page_graph *graph, enum list_kind kind, FILE *out)
{
	size_t limit = find_limit(graph, kind);
	OWNED_ARRAY struct u32_array items = { 0 };
	for (size_t step = 0; step < graph->step_count; step++) {
		each_of_first(item, graph->steps[step].lists[kind],
			      cut_length(graph, step, kind, limit))
			array_push(&items,
				   kind == LIST_AWAITED ? *item : number_file(graph, *item));
	}
	fprintf(out, "\"%s\":{\"limit\":%zu,", kinds[kind].name, limit);
	COLUMN("count", graph->step_count, put_number, (int64_t)graph->steps[i].lists[kind].count,
	       ",");
	COLUMN("items", items.count, put_number,
	       (int64_t)items.items[i] - (i ? items.items[i - 1] : 0), "},");
}

// Each folder is written once, with its last slash.
static void write_paths(const struct page_graph *graph, FILE *out)
{
	const struct build *build = graph->build;
	struct text_pool *folders = NULL;
	OWNED_ARRAY struct text_array names = { 0 };
	OWNED_ARRAY struct u32_array folder_of = { 0 };
	array_each(position, graph->numbered) {
		const char *path =
			path_from(build->directory,
				  build->log.paths.items[graph->files.items[*position].path]);
		OWNED(free)
		char *folder = string_format("%.*s", (int)(basename(path) - path), path);
		array_push(&folder_of, (uint32_t)text_pool_number(&folders, folder));
		array_push(&names, basename(path));
	}
	COLUMN("folders", text_pool_count(folders), put_text, text_pool_text(folders, i), ",");
	COLUMN("folder", folder_of.count, put_number, folder_of.items[i], ",");
	COLUMN("name", names.count, put_text, names.items[i], ",");
	text_pool_destroy(folders);
}

static void write_files(const struct page_graph *graph, FILE *out)
{
	const struct step_file_row *files = graph->files.items;
	const uint32_t *at = graph->numbered.items;
	size_t count = graph->numbered.count;
	fputs("\"files\":{", out);
	write_paths(graph, out);
	COLUMN("maker", count, put_number,
	       (int64_t)files[at[i]].maker - (i ? files[at[i - 1]].maker : 0), ",");
	COLUMN("readers", count, put_number, files[at[i]].readers, ",");
	COLUMN("isLeft", count, put_number, files[at[i]].is_left, "}");
}

// Whether a tool ran jobs, or a step needed another. Other commands' files stay out of the page.
static bool is_build(const struct build *build)
{
	array_each(step, build->steps.all)
		if (step->is_job)
			return true;
	return build->dependencies.count;
}

void page_write_steps(const struct process_tree *tree, const struct build *build, FILE *out)
{
	if (!build || !is_build(build)) {
		fputs("null", out);
		return;
	}
	const struct step *steps = build->steps.all.items;
	size_t count = build->steps.all.count;
	CLEANUP(page_graph_deinit)
	struct page_graph graph = { .build = build,
				    .step_count = count,
				    .steps = memory_zeroed(count, sizeof(struct page_step)) };
	list_files(&graph);
	list_awaited(&graph);

	fprintf(out, "{\"isUncertain\":%s,", build->is_uncertain ? "true" : "false");
	COLUMN("process", count, put_number,
	       (int64_t)steps[i].process - (i ? steps[i - 1].process : 0), ",");
	COLUMN("label", count, take_text, i ? step_label(tree, &steps[i]) : string_format("%s", ""),
	       ",");
	COLUMN("role", count, put_number, steps[i].role, ",");
	COLUMN("systemInputs", count, put_number, graph.steps[i].system_inputs, ",");
	COLUMN("awaiters", count, put_number, graph.steps[i].awaiters, ",");
	for (enum list_kind kind = 0; kind < LIST_KINDS; kind++)
		write_lists(&graph, kind, out);
	write_files(&graph, out);
	fputc('}', out);
}
