#include "analysis/builds/step_changes.h"

#include "analysis/builds/step_pairs.h"
#include "analysis/labels.h"
#include "base/memory.h"
#include "base/text_pool.h"

struct comparer {
	struct step_files *const *builds;
	struct step_changes *changes;
	TEXT_MAP(PAIR(const char *, uint32_t)) new_paths;
	int64_t *peaks[SIDE_COUNT]; // for each step
	uint32_t *readers; // for each new path, the latest step of the new build that is known to
			   // read it
	bool times_say_nothing;

	// Of the pair that is being compared: the folders in which the two differ.
	char *roots[SIDE_COUNT];
	// For each old path, its number in the new build, while the roots stay the same.
	MAP(PAIR(uint32_t, uint32_t)) translations;
};

static const char *pooled(struct comparer *comparer, const char *text)
{
	return text_pool_add(&comparer->changes->texts, text);
}

static const struct step *step_at(const struct comparer *comparer, enum side side, uint32_t number)
{
	return &comparer->builds[side]->steps.all.items[number];
}

// From /a/old/build and /a/new/build, takes /a/old and /a/new.
static void find_roots(struct comparer *comparer, const uint32_t steps[SIDE_COUNT])
{
	char *roots[SIDE_COUNT];
	for (enum side side = 0; side < SIDE_COUNT; side++)
		roots[side] = string_copy(
			process_directory(comparer->builds[side]->tree,
					  step_at(comparer, side, steps[side])->process));
	for (char *old, *new; (old = strrchr(roots[SIDE_OLD], '/')) &&
			      (new = strrchr(roots[SIDE_NEW], '/')) && strcmp(old, new) == 0;)
		*old = *new = '\0';
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (!comparer->roots[side] || strcmp(comparer->roots[side], roots[side]) != 0)
			map_free(&comparer->translations);
		free(comparer->roots[side]);
		comparer->roots[side] = roots[side];
	}
}

// An old path or argument, as it would be in the new build's folder.
static char *moved(const struct comparer *comparer, const char *text)
{
	const char *root = comparer->roots[SIDE_OLD], *at = *root ? strstr(text, root) : NULL;
	const char *rest = at ? at + strlen(root) : NULL;
	if (!at || (*rest && !strchr("/=:\"", *rest)))
		return string_copy(text);
	return string_format("%.*s%s%s", (int)(at - text), text, comparer->roots[SIDE_NEW], rest);
}

static uint32_t new_path_of(struct comparer *comparer, uint32_t old_path)
{
	if (!map_has(&comparer->translations, old_path)) {
		const char *text = comparer->builds[SIDE_OLD]->log.paths.items[old_path];
		OWNED(free) char *path = moved(comparer, text);
		map_set(&comparer->translations, old_path,
			map_get(&comparer->new_paths, path) ?: map_get(&comparer->new_paths, text));
	}
	return map_get(&comparer->translations, old_path);
}

// Temporary files have new names every time.
static bool names_temporary_file(const char *word, const char *directory)
{
	const char *at = strstr(word, "/tmp/");
	return at &&
	       strncmp(at, directory, strlen("/tmp/") + strcspn(at + strlen("/tmp/"), "/")) != 0;
}

DEFINE_TEXT_MAP(word_balance, PAIR(const char *, int64_t));

static void weigh_words(const struct comparer *comparer, enum side side, uint32_t process,
			struct word_balance *balance)
{
	const struct process_tree *tree = comparer->builds[side]->tree;
	CLEANUP(strings_free) struct string_array words = process_arguments(tree, process);
	array_each(word, words) {
		// Go's build id only repeats that something has changed.
		bool is_id = strncmp(*word, "-buildid=", 9) == 0 ||
			     (word > words.items && strcmp(word[-1], "-buildid") == 0);
		OWNED(free)
		char *text = side == SIDE_OLD ? moved(comparer, *word) : string_copy(*word);
		if (!is_id && !names_temporary_file(*word, process_directory(tree, process)))
			map_obtain(balance, text)->value += side == SIDE_OLD ? -1 : 1;
	}
}

// A shell's options are those of the commands that it ran.
static void compare_options(struct comparer *comparer, const uint32_t steps[SIDE_COUNT],
			    struct list_changes *ret)
{
	struct word_balance balance = { 0 };
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct process_tree *tree = comparer->builds[side]->tree;
		uint32_t process = step_at(comparer, side, steps[side])->process;
		uint32_t count = process_is_shell(tree, process)
					 ? tree->nodes.items[process].child_count
					 : 0;
		for (uint32_t i = 0; i < count; i++)
			weigh_words(comparer, side, process_children(tree, process)[i], &balance);
		if (!count)
			weigh_words(comparer, side, process, &balance);
	}
	map_each(word, balance)
		if (word->value)
			array_push(word->value > 0 ? &ret->added : &ret->removed,
				   pooled(comparer, word->key));
	map_free(&balance);
}

static bool is_temporary(const struct step_files *build, const struct step_input *input)
{
	return input->maker && !build->history.paths[input->path].file;
}

static bool has_changed(const struct comparer *comparer, const struct step_input *old_input,
			uint32_t new_path)
{
	struct file_version old = step_files_version(comparer->builds[SIDE_OLD], old_input->path),
			    new = step_files_version(comparer->builds[SIDE_NEW], new_path);
	// What a build makes is newer every time, and may have its folder's name in it.
	if (old_input->maker || comparer->builds[SIDE_NEW]->history.paths[new_path].maker)
		return old.size != new.size && !*comparer->roots[SIDE_OLD];
	return old.size != new.size ||
	       (old.mtime_ns != new.mtime_ns && !comparer->times_say_nothing);
}

static void compare_inputs(struct comparer *comparer, const uint32_t steps[SIDE_COUNT],
			   struct list_changes *ret)
{
	const struct step_files *old = comparer->builds[SIDE_OLD],
				*new = comparer->builds[SIDE_NEW];
	array_each(input, new->of_step[steps[SIDE_NEW]].inputs)
		comparer->readers[input->path] = steps[SIDE_NEW];
	array_each(input, old->of_step[steps[SIDE_OLD]].inputs) {
		uint32_t path = new_path_of(comparer, input->path);
		bool is_kept = path && comparer->readers[path] == steps[SIDE_NEW];
		comparer->readers[path] = 0;
		if (is_kept && has_changed(comparer, input, path))
			array_push(&ret->changed, pooled(comparer, new->log.paths.items[path]));
		else if (!is_kept && !is_temporary(old, input))
			array_push(&ret->removed,
				   pooled(comparer, old->log.paths.items[input->path]));
	}
	array_each(input, new->of_step[steps[SIDE_NEW]].inputs)
		if (comparer->readers[input->path] && !is_temporary(new, input))
			array_push(&ret->added,
				   pooled(comparer, new->log.paths.items[input->path]));
}

// In a fresh checkout, every source has a new time.
static void judge_times(struct comparer *comparer, struct step_pair_array pairs)
{
	const struct step_files *old = comparer->builds[SIDE_OLD],
				*new = comparer->builds[SIDE_NEW];
	OWNED(free) bool *was_seen = memory_zeroed(old->log.paths.count, sizeof(bool));
	size_t same = 0, different = 0;
	array_each(pair, pairs) {
		if (!pair->steps[SIDE_OLD] || !pair->steps[SIDE_NEW])
			continue;
		find_roots(comparer, pair->steps);
		array_each(input, old->of_step[pair->steps[SIDE_OLD]].inputs) {
			bool is_source = !was_seen[input->path] && !input->maker &&
					 !path_is_of_system(old->directory,
							    old->log.paths.items[input->path]);
			was_seen[input->path] = true;
			uint32_t path = is_source ? new_path_of(comparer, input->path) : 0;
			if (path && step_files_version(old, input->path).mtime_ns ==
					    step_files_version(new, path).mtime_ns)
				same++;
			else if (path)
				different++;
		}
	}
	comparer->times_say_nothing = different > same;
}

static int64_t *find_peaks(const struct step_files *build)
{
	int64_t *peaks = memory_zeroed(build->steps.all.count, sizeof(*peaks));
	for (size_t id = 1; id < build->tree->nodes.count; id++) {
		int64_t *peak = &peaks[build->steps.of_process.items[id]];
		*peak = clamp(process_own_peak(&build->tree->nodes.items[id]), *peak,
			      ROW_NUMBER_LIMIT);
	}
	return peaks;
}

static struct step_change compare(struct comparer *comparer, const uint32_t steps[SIDE_COUNT])
{
	struct step_change change = { 0 };
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct step_files *build = comparer->builds[side];
		const struct step *step = step_at(comparer, side, steps[side]);
		if (!steps[side])
			continue;
		OWNED(free) char *label = step_label(build->tree, step);
		struct u32_array outputs = build->of_step[steps[side]].outputs;
		change.label = pooled(comparer, label);
		change.output = outputs.count
					? pooled(comparer, build->log.paths.items[outputs.items[0]])
					: NULL;
		change.processes[side] = step->process;
		change.cpu_ns[side] = (uint64_t)step->cpu_ns;
		change.memory_bytes[side] = (uint64_t)comparer->peaks[side][steps[side]];
	}
	if (steps[SIDE_OLD] && steps[SIDE_NEW]) {
		find_roots(comparer, steps);
		compare_options(comparer, steps, &change.options);
		compare_inputs(comparer, steps, &change.inputs);
	}
	return change;
}

static int most_grown_first(const void *left, const void *right)
{
	const struct step_change *a = left, *b = right;
	return COMPARE(change_growth(b->cpu_ns), change_growth(a->cpu_ns))
		       ?: strcmp(a->label, b->label);
}

struct step_changes *step_changes_find(struct step_files *const builds[SIDE_COUNT])
{
	const struct step_files *new = builds[SIDE_NEW];
	struct step_changes *changes = NEW(struct step_changes);
	struct comparer comparer = {
		.builds = builds,
		.changes = changes,
		.peaks = { find_peaks(builds[SIDE_OLD]), find_peaks(new) },
		.readers = memory_zeroed(new->log.paths.count, sizeof(uint32_t)),
	};
	changes->directory = pooled(&comparer, new->directory);
	changes->is_uncertain = builds[SIDE_OLD]->is_uncertain || new->is_uncertain;
	for (uint32_t path = 1; path < new->log.paths.count; path++)
		if (new->history.paths[path].read_version)
			map_set(&comparer.new_paths, new->log.paths.items[path], path);

	OWNED_ARRAY struct step_pair_array pairs = step_pairs_find(builds);
	judge_times(&comparer, pairs);
	array_each(pair, pairs)
		array_push(&changes->all, compare(&comparer, pair->steps));
	array_sort(&changes->all, most_grown_first);

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		free(comparer.peaks[side]);
		free(comparer.roots[side]);
	}
	free(comparer.readers);
	map_free(&comparer.new_paths);
	map_free(&comparer.translations);
	return changes;
}

static void list_changes_deinit(struct list_changes *list)
{
	array_free(&list->added);
	array_free(&list->removed);
	array_free(&list->changed);
}

void step_changes_destroy(struct step_changes *changes)
{
	if (!changes)
		return;
	array_each(change, changes->all) {
		list_changes_deinit(&change->options);
		list_changes_deinit(&change->inputs);
	}
	array_free(&changes->all);
	text_pool_destroy(changes->texts);
	free(changes);
}
