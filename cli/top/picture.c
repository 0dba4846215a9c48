#include "top/picture.h"

#include "analysis/hot_spots.h"
#include "base/clock.h"
#include "base/memory.h"

struct sum {
	uint64_t key, value;
};
DEFINE_MAP(sum_map, struct sum);

struct keyed_row {
	uint64_t key;
	struct row value;
};
DEFINE_MAP(keyed_row_map, struct keyed_row);

static uint64_t combine(uint64_t first, uint64_t second)
{
	uint64_t mixed = (first ^ first >> 29) * 0x9e3779b97f4a7c15 + second;
	return mixed ?: 1;
}

uint64_t label_identity(const struct label *label)
{
	return combine(combine(label->kind, text_hash(label->object)), text_hash(label->name));
}

static uint64_t program_identity(const char *name)
{
	return label_identity(&(struct label){ name, "", LABEL_PROGRAM });
}

// Returns a map of the samples of each process.
static struct sum_map build_tree(struct picture *picture, const struct tally *tally, int64_t now_ns,
				 const struct focus *focus, const struct lens *lens)
{
	const struct call_tree *whole = tally->tree;
	size_t count = whole->nodes.count;
	OWNED(free) struct {
		uint64_t program, self;
		uint32_t copy;
		bool is_used, is_in_script;
	} *nodes = memory_zeroed(count, sizeof(*nodes));
	for (uint32_t node = 1; node < count; node++)
		nodes[node].program = nodes[whole->nodes.items[node].parent].program
					      ?: label_identity(call_tree_label(whole, node));

	struct sum_map by_process = { 0 };
	map_each(stack, tally->stacks) {
		uint64_t samples =
			lens->is_recent ? tallied_stack_recent(stack, now_ns) : stack->samples;
		if (!samples || (focus->process && stack->key.process != focus->process) ||
		    (focus->program && nodes[stack->key.node].program != focus->program))
			continue;
		nodes[stack->key.node].self += samples;
		samples += map_get(&by_process, stack->key.process);
		map_set(&by_process, stack->key.process, samples);
		for (uint64_t node = stack->key.node; !nodes[node].is_used;
		     node = whole->nodes.items[node].parent)
			nodes[node].is_used = true;
	}

	picture->tree = call_tree_create_empty();
	array_push(&picture->identities, 0);
	for (uint32_t node = 1; node < count; node++) {
		if (!nodes[node].is_used)
			continue;
		const struct label *label = call_tree_label(whole, node);
		uint32_t above = whole->nodes.items[node].parent, parent = nodes[above].copy;
		nodes[node].is_in_script = nodes[above].is_in_script || label->kind == LABEL_JIT;
		// Otherwise an interpreter would take all the samples and calls of its functions.
		bool is_hidden = nodes[node].is_in_script && !lens->shows_native &&
				 focus->page != PAGE_FLAMES &&
				 (label->kind == LABEL_USER || label->kind == LABEL_KERNEL);
		picture->hides_native |= is_hidden;
		nodes[node].copy =
			is_hidden ? parent : call_tree_child(picture->tree, parent, *label);
		picture->tree->nodes.items[nodes[node].copy].self += nodes[node].self;
		uint64_t identity =
			combine(picture->identities.items[parent], label_identity(label));
		if (nodes[node].copy == picture->identities.count)
			array_push(&picture->identities, identity);
	}
	call_tree_finish(picture->tree);
	return by_process;
}

static struct row *find_row(struct keyed_row_map *rows, struct row row)
{
	struct keyed_row *found = map_find(rows, row.identity)
					  ?: map_put(rows, (struct keyed_row){ row.identity, row });
	return &found->value;
}

static void list_functions(struct keyed_row_map *rows, const struct call_tree *tree)
{
	CLEANUP(hot_spots_deinit) struct hot_spots spots = hot_spots_find(tree);
	array_each(function, spots.functions)
		find_row(rows, (struct row){ .identity = label_identity(function->label),
					     .samples = function->self,
					     .total = function->total,
					     .name = function->label->name,
					     .label = function->label });
}

static void add_relative(struct keyed_row_map *rows, const struct label *label,
			 enum relation relation, uint64_t samples)
{
	find_row(rows, (struct row){ .identity = combine(relation, label_identity(label)),
				     .name = label->name,
				     .label = label,
				     .relation = relation })
		->samples += samples;
}

// A function may be in a stack several times, as Ruby's `each` is. The sample then counts once for
// each of its different callers and callees.
static void list_calls(struct keyed_row_map *rows, const struct call_tree *tree, uint64_t function)
{
	uint32_t wanted = 0;
	while (wanted < tree->labels.count &&
	       label_identity(&tree->labels.items[wanted].key) != function)
		wanted++;

	// For each label and relation, the last leaf that counted.
	OWNED(free)
	uint32_t(*counted)[RELATION_CALLEE + 1] =
		memory_zeroed(tree->labels.count, sizeof(*counted));
	const struct call_node *nodes = tree->nodes.items;
	for (uint32_t leaf = 1; leaf < tree->nodes.count; leaf++) {
		for (uint32_t node = leaf, below = 0; nodes[leaf].self && node;
		     below = node, node = nodes[node].parent) {
			if (nodes[node].label != wanted)
				continue;
			const uint32_t relatives[] = { [RELATION_CALLER] = nodes[node].parent,
						       [RELATION_ITSELF] = node,
						       [RELATION_CALLEE] = below };
			for (enum relation relation = RELATION_CALLER; relation <= RELATION_CALLEE;
			     relation++) {
				uint32_t relative = relatives[relation],
					 label = nodes[relative].label;
				if (!relative || counted[label][relation] == leaf ||
				    (label == wanted && relation != RELATION_ITSELF))
					continue;
				counted[label][relation] = leaf;
				add_relative(rows, call_tree_label(tree, relative), relation,
					     nodes[leaf].self);
			}
		}
	}
}

static void list_program_samples(struct keyed_row_map *rows, const struct call_tree *tree)
{
	for (uint32_t node = tree->nodes.items[0].first_child; node;
	     node = tree->nodes.items[node].next_sibling) {
		const char *name = call_tree_label(tree, node)->name;
		find_row(rows, (struct row){ .identity = program_identity(name),
					     .name = name,
					     .samples = tree->nodes.items[node].total });
	}
}

static void add_process(struct keyed_row_map *rows, const struct tallied_process *process,
			uint64_t samples, const struct focus *focus)
{
	uint64_t program = program_identity(process->name);
	if ((focus->process && process->key != focus->process) ||
	    (focus->program && program != focus->program && !samples))
		return;
	struct row *row =
		find_row(rows, focus->page == PAGE_PROGRAMS
				       ? (struct row){ .identity = program, .name = process->name }
				       : (struct row){ .identity = process->key,
						       .name = process->command,
						       .samples = samples,
						       .process = process });
	row->process_count += process->count;
	row->running_count += !process->end_ns;
	row->cpu_ns += process->cpu_ns;
}

static int hottest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return COMPARE(a->relation, b->relation) ?: COMPARE(b->samples, a->samples) ?: COMPARE(b->total, a->total) ?: COMPARE(b->cpu_ns, a->cpu_ns) ?: strcmp(a->name, b->name) ?: COMPARE(a->identity, b->identity);
}

static int greatest_total_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return COMPARE(b->total, a->total) ?: hottest_first(left, right);
}

struct picture picture_take(const struct tally *tally, int64_t now_ns, const struct focus *focus,
			    const struct lens *lens)
{
	struct picture picture = { 0 };
	struct sum_map by_process = build_tree(&picture, tally, now_ns, focus, lens);
	struct keyed_row_map rows = { 0 };
	if (focus->page == PAGE_FUNCTIONS)
		list_functions(&rows, picture.tree);
	if (focus->page == PAGE_CALLS)
		list_calls(&rows, picture.tree, focus->function);
	if (focus->page == PAGE_PROGRAMS)
		list_program_samples(&rows, picture.tree);
	if (focus->page == PAGE_PROGRAMS || focus->page == PAGE_PROCESSES)
		map_each(process, tally->processes)
			if (!lens->is_recent || !process->end_ns ||
			    now_ns - process->end_ns < RECENT_SECONDS * SECOND)
				add_process(&rows, process, map_get(&by_process, process->key),
					    focus);

	map_each(row, rows)
		if (strcasestr(row->value.name, lens->search) ||
		    (row->value.label && strcasestr(row->value.label->object, lens->search)))
			array_push(&picture.rows, row->value);
	array_sort(&picture.rows, lens->is_by_total ? greatest_total_first : hottest_first);
	map_free(&rows);
	map_free(&by_process);
	return picture;
}

void picture_deinit(struct picture *picture)
{
	call_tree_destroy(TAKE(picture->tree));
	array_free(&picture->identities);
	array_free(&picture->rows);
}
