#include "analysis/builds/step_files.h"

#include "base/memory.h"

static void list_uses(struct file_history *history, uint32_t number, struct files_of_step *of_step)
{
	struct path_history *path = &history->paths[number];
	// It may have been written under another name, as in a container.
	path->maker = path->maker ?: history->files.items[path->file].writer;
	if (path->maker && path->file && !history->files.items[path->file].is_shared)
		array_push(&of_step[path->maker].outputs, number);
	uint32_t editor = history->files.items[path->file].is_shared ? 0 : path->maker;
	for (uint32_t at = path->last_read; at; at = history->reads.items[at].earlier) {
		const struct file_read *read = &history->reads.items[at];
		if (read->step == editor && read->writer) {
			editor = read->writer;
			array_push(&of_step[path->maker].edited,
				   (struct step_input){ .path = number, .maker = editor });
		}
		__auto_type inputs = &of_step[read->step].inputs;
		if (read->step == path->maker || history->files.items[read->file].is_shared)
			continue;
		if (!inputs->count || array_last(inputs).path != number)
			array_push(inputs,
				   (struct step_input){ .path = number, .maker = read->writer });
		array_last(inputs).order = at;
	}
}

static int earliest_first(const void *left, const void *right)
{
	const struct step_input *a = left, *b = right;
	return COMPARE(a->order, b->order);
}

struct files_of_step *files_of_steps_find(struct file_history *history)
{
	struct files_of_step *of_step = memory_zeroed(history->steps->all.count, sizeof(*of_step));
	for (uint32_t path = 1; path < history->log->paths.count; path++)
		if (!path_is_in_cache(history->log->paths.items[path]))
			list_uses(history, path, of_step);
	for (size_t i = 0; i < history->steps->all.count; i++)
		array_sort(&of_step[i].inputs, earliest_first);
	return of_step;
}

void files_of_steps_free(struct files_of_step *of_step, size_t step_count)
{
	for (size_t i = 0; of_step && i < step_count; i++) {
		array_free(&of_step[i].inputs);
		array_free(&of_step[i].outputs);
		array_free(&of_step[i].edited);
	}
	free(of_step);
}

struct ember_error *step_files_load(struct reader *reader, const struct process_tree *tree,
				    struct step_files **ret)
{
	uint32_t command = steps_command(reader, tree);
	if (!command)
		return NULL;
	OWNED(step_files_destroy) struct step_files *files = NEW(struct step_files);
	files->tree = tree;
	files->directory = process_directory(tree, command);
	files->is_uncertain = access_log_has_gaps(reader);
	TRY(access_log_load(reader, tree, &files->log));
	files->steps = steps_find(tree, command, &files->log);
	files->history = file_history_find(&files->steps, &files->log);
	array_free(&files->log.all);
	files->of_step = files_of_steps_find(&files->history);
	array_free(&files->history.reads);
	*ret = TAKE(files);
	return NULL;
}

void step_files_destroy(struct step_files *files)
{
	if (!files)
		return;
	files_of_steps_free(files->of_step, files->steps.all.count);
	file_history_deinit(&files->history);
	steps_deinit(&files->steps);
	access_log_deinit(&files->log);
	free(files);
}
