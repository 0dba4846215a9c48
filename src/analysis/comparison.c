#include "analysis/comparison.h"

#include <errno.h>

#include "analysis/hot_spots.h"
#include "analysis/labels.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text_pool.h"

// A difference within this many standard deviations is taken for noise. With many functions, a
// lower threshold would flag some by chance.
#define DEVIATIONS 3

struct keyed_change {
	struct change_key {
		const char *name;
		uint64_t is_in_kernel;
	} key;
	struct change value;
};
DEFINE_MAP(keyed_change_map, struct keyed_change);

struct comparer {
	struct comparison *comparison;
	struct call_tree *trees[SIDE_COUNT];
	double scales[SIDE_COUNT]; // from what a call tree counts to an amount
	double sample_weights[SIDE_COUNT];
	const char *renamed[SIDE_COUNT], *both_names; // see find_renaming()
	struct keyed_change_map programs, functions;
};

static const char *pooled(struct comparer *comparer, const char *text)
{
	return text_pool_add(&comparer->comparison->texts, text);
}

static bool has_program(const struct call_tree *tree, const char *name)
{
	for (uint32_t node = tree->nodes.items[0].first_child; node;
	     node = tree->nodes.items[node].next_sibling)
		if (strcmp(call_tree_label(tree, node)->name, name) == 0)
			return true;
	return false;
}

// Two builds of one program often have two names. They are taken for one if each is the busiest of
// its recording, and is missing from the other.
static void find_renaming(struct comparer *comparer)
{
	const char *busiest[SIDE_COUNT];
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct call_tree *tree = comparer->trees[side];
		uint32_t best = tree->nodes.items[0].first_child;
		for (uint32_t node = best; node; node = tree->nodes.items[node].next_sibling)
			best = tree->nodes.items[node].total > tree->nodes.items[best].total ? node
											     : best;
		busiest[side] = call_tree_label(tree, best)->name;
		if (!best || has_program(comparer->trees[!side], busiest[side]))
			return;
	}
	OWNED(free) char *both = string_format("%s -> %s", busiest[SIDE_OLD], busiest[SIDE_NEW]);
	memcpy(comparer->renamed, busiest, sizeof(busiest));
	comparer->both_names = pooled(comparer, both);
}

static const char *program_name(struct comparer *comparer, enum side side, const char *name)
{
	return comparer->both_names && strcmp(name, comparer->renamed[side]) == 0
		       ? comparer->both_names
		       : pooled(comparer, name);
}

static void add_amount(struct keyed_change_map *map, struct change_key key, const char *object,
		       enum side side, uint64_t amount)
{
	struct change change = map_get(map, key);
	change.name = key.name;
	change.object = object;
	change.is_in_kernel = key.is_in_kernel;
	change.amounts[side] += amount;
	map_set(map, key, change);
}

static uint64_t scaled(const struct comparer *comparer, enum side side, uint64_t measure)
{
	double amount = (double)measure * comparer->scales[side];
	return amount < ROW_NUMBER_LIMIT ? (uint64_t)(amount + 0.5) : ROW_NUMBER_LIMIT;
}

// CPU time is known exactly, and needs no samples.
static void add_programs(struct comparer *comparer, enum side side,
			 const struct process_tree *processes)
{
	const struct call_tree *tree = comparer->trees[side];
	bool is_time = !comparer->comparison->event;
	array_each(process, ARRAY_IF(is_time, processes->nodes))
		if (process->is_selected)
			add_amount(&comparer->programs,
				   (struct change_key){ program_name(comparer, side, process->name),
							false },
				   NULL, side, (uint64_t)process->cpu_ns);
	for (uint32_t node = is_time ? 0 : tree->nodes.items[0].first_child; node;
	     node = tree->nodes.items[node].next_sibling)
		add_amount(&comparer->programs,
			   (struct change_key){
				   program_name(comparer, side, call_tree_label(tree, node)->name),
				   false },
			   NULL, side, tree->nodes.items[node].total);
	map_each(program, comparer->programs)
		comparer->comparison->totals[side] += program->value.amounts[side];
}

// A file's name may change from one build to the next, so functions are matched by name alone.
static void add_functions(struct comparer *comparer, enum side side)
{
	CLEANUP(hot_spots_deinit) struct hot_spots spots = hot_spots_find(comparer->trees[side]);
	array_each(function, spots.functions) {
		const struct label *label = function->label;
		if (function->self)
			add_amount(&comparer->functions,
				   (struct change_key){ pooled(comparer, label->name),
							label->kind == LABEL_KERNEL },
				   pooled(comparer, label->object), side,
				   scaled(comparer, side, function->self));
	}
}

static void add_stacks(struct comparer *comparer, enum side side)
{
	struct comparison *comparison = comparer->comparison;
	const struct call_tree *own = comparer->trees[side];
	OWNED(free) uint32_t *merged = memory_zeroed(own->nodes.count, sizeof(*merged));
	for (uint32_t node = 1; node < own->nodes.count; node++) {
		const struct label *label = call_tree_label(own, node);
		const char *name = label->kind == LABEL_PROGRAM
					   ? program_name(comparer, side, label->name)
					   : pooled(comparer, label->name);
		merged[node] =
			call_tree_child(comparison->tree, merged[own->nodes.items[node].parent],
					(struct label){ name, pooled(comparer, ""), label->kind });
	}
	for (enum side each = 0; each < SIDE_COUNT; each++)
		while (comparison->node_totals[each].count < comparison->tree->nodes.count)
			array_push(&comparison->node_totals[each], 0);
	for (uint32_t node = 0; node < own->nodes.count; node++)
		comparison->node_totals[side].items[merged[node]] +=
			scaled(comparer, side, own->nodes.items[node].self);
}

static void finish_stacks(struct comparison *comparison)
{
	uint64_t *old = comparison->node_totals[SIDE_OLD].items,
		 *new = comparison->node_totals[SIDE_NEW].items;
	struct call_node_array nodes = comparison->tree->nodes;
	for (size_t node = 0; node < nodes.count; node++)
		nodes.items[node].self = old[node] > new[node] ? old[node] : new[node];
	for (size_t node = nodes.count - 1; node > 0; node--) {
		old[nodes.items[node].parent] += old[node];
		new[nodes.items[node].parent] += new[node];
	}
	call_tree_finish(comparison->tree);
}

static int most_grown_first(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	return COMPARE(change_growth(b->amounts), change_growth(a->amounts))
		       ?: strcmp(a->name, b->name);
}

// Frees the map. The variance of a count of samples is that count.
static struct change_array list_changes(const struct comparer *comparer,
					struct keyed_change_map map, bool is_sampled)
{
	struct change_array changes = { 0 };
	map_each(entry, map) {
		struct change change = entry->value;
		double growth = change_growth(change.amounts), variance = 0;
		for (enum side side = 0; side < SIDE_COUNT; side++)
			variance += (double)change.amounts[side] * comparer->sample_weights[side];
		change.is_noise =
			is_sampled && growth * growth <= DEVIATIONS * DEVIATIONS * variance;
		array_push(&changes, change);
	}
	map_free(&map);
	array_sort(&changes, most_grown_first);
	return changes;
}

static const char *command_ending(struct comparer *comparer, const struct process_tree *tree)
{
	for (uint32_t id = (uint32_t)tree->nodes.count; id-- > 1;) {
		if (tree->nodes.items[id].is_command) {
			OWNED(free) char *ending = process_ending(tree, id);
			return pooled(comparer, ending);
		}
	}
	return NULL;
}

static bool count_the_same(const struct metric *a, const struct metric *b)
{
	if (!a->source.id || !b->source.id)
		return a->counts_samples && b->counts_samples;
	return source_names_count_the_same(a->source.name, b->source.name);
}

struct ember_error *comparison_create(const struct selection selections[SIDE_COUNT],
				      struct profile *const profiles[SIDE_COUNT],
				      struct comparison **ret)
{
	const struct metric *old = &profiles[SIDE_OLD]->metric, *new = &profiles[SIDE_NEW]->metric;
	if (!count_the_same(old, new))
		return error_new(
			EINVAL,
			"one recording has %s and the other %s; record both with the same -e, or choose an event of both with --metric",
			old->source.id ? old->label : "no samples",
			new->source.id ? new->label : "no samples");

	struct comparison *comparison = *ret = NEW(struct comparison);
	struct comparer comparer = { .comparison = comparison };
	comparison->event = new->counts_samples ? NULL : pooled(&comparer, new->label);
	comparison->have_samples = old->source.id && new->source.id;
	comparison->unit_ns = new->counts_samples || new->call_weight == CALL_WEIGHT_TIME ? 1
			      : metric_is_of_waits(new) ? MICROSECOND
							: 0;
	comparison->is_of_calls = new->call_weight;
	comparison->has_wakers = new->has_wakers;
	comparison->tree = call_tree_create_empty();
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = profiles[side];
		comparer.trees[side] = call_tree_create(profile);
		comparer.sample_weights[side] =
			profile->samples ? (double)profile->weight / (double)profile->samples : 0;
		comparer.scales[side] =
			profile->metric.counts_samples ? comparer.sample_weights[side] : 1;
		comparison->titles[side] = pooled(&comparer, profile->title);
		int64_t start_ns;
		comparison->wall_ns[side] = (uint64_t)selection_span(&selections[side], &start_ns);
		comparison->endings[side] = command_ending(&comparer, selections[side].tree);
	}

	find_renaming(&comparer);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		add_programs(&comparer, side, selections[side].tree);
		if (comparison->have_samples)
			add_functions(&comparer, side);
		add_stacks(&comparer, side);
	}
	finish_stacks(comparison);
	comparison->programs = list_changes(&comparer, comparer.programs,
					    comparison->event && !comparison->is_of_calls);
	comparison->functions =
		list_changes(&comparer, comparer.functions, !comparison->is_of_calls);
	call_tree_destroy(comparer.trees[SIDE_OLD]);
	call_tree_destroy(comparer.trees[SIDE_NEW]);
	return NULL;
}

void comparison_destroy(struct comparison *comparison)
{
	if (!comparison)
		return;
	array_free(&comparison->programs);
	array_free(&comparison->functions);
	array_free(&comparison->node_totals[SIDE_OLD]);
	array_free(&comparison->node_totals[SIDE_NEW]);
	call_tree_destroy(comparison->tree);
	text_pool_destroy(comparison->texts);
	free(comparison);
}
