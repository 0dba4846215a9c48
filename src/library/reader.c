#include "library/reader.h"

#include "analysis/recorded_verdict.h"
#include "analysis/threads/thread_table.h"
#include "base/memory.h"
#include "base/text_pool.h"
#include "library/sized.h"

DEFINE_OWNED(struct ember_reader *, ember_reader_destroy)

static void list_sources(struct ember_reader *reader)
{
	array_each(source, reader_sources(reader->recording)) {
		struct ember_source public = {
			.name = source->name,
			.unit = source->unit,
			.frequency = (uint64_t)source->frequency,
			.period = (uint64_t)source->period,
		};
		array_push(&reader->sources, public);
	}
}

struct ember_error *ember_reader_open(const char *path, const struct ember_reader_options *given,
				      struct ember_reader **ret)
{
	struct ember_reader_options options;
	TRY(READ_SIZED(struct ember_reader_options, given, &options));
	if (!path)
		return error_new(EINVAL, "give the path of a recording, or of the agent's folder");

	OWNED(ember_reader_destroy) struct ember_reader *reader = NEW(struct ember_reader);
	TRY(recording_open(path, (struct period){ options.since_unix_ns, options.until_unix_ns },
			   &reader->recording));
	TRY(process_tree_load(reader->recording, &reader->tree));
	TRY(selection_apply(&reader->selection, reader->tree));
	reader->processes = memory_zeroed(reader->tree->nodes.count, sizeof(*reader->processes));
	list_sources(reader);
	*ret = TAKE(reader);
	return NULL;
}

void ember_reader_destroy(struct ember_reader *reader)
{
	if (!reader)
		return;
	reader_forget_findings(reader);
	reader_forget_processes(reader);
	array_free(&reader->sources);
	text_pool_destroy(reader->texts);
	selection_deinit(&reader->selection);
	process_tree_destroy(reader->tree);
	reader_close(reader->recording);
	free(reader);
}

const char *ember_reader_info(const struct ember_reader *reader, const char *key)
{
	return reader_info(reader->recording, key);
}

uint64_t ember_reader_counter(const struct ember_reader *reader, const char *name)
{
	return (uint64_t)clamp(reader_counter(reader->recording, name), 0, INT64_MAX);
}

enum ember_verdict ember_reader_verdict(const struct ember_reader *reader, char **ret_summary)
{
	struct verdict verdict = verdict_of_recording(reader->recording);
	if (ret_summary)
		*ret_summary = verdict_summary(&verdict);
	return verdict.level;
}

const struct ember_source *ember_reader_source(const struct ember_reader *reader, size_t index)
{
	return index < reader->sources.count ? &reader->sources.items[index] : NULL;
}

static const char *keep(struct ember_reader *reader, const char *text)
{
	return text ? text_pool_add(&reader->texts, text) : NULL;
}

static struct ember_error *check_selection(const struct ember_reader *reader,
					   const struct ember_selection *selection)
{
	if (selection->pid_count && !selection->pids)
		return error_new(EINVAL, "pid_count is set, so set pids too");
	if (selection->from_ns < 0 || selection->to_ns < 0)
		return error_new(
			ERANGE,
			"from_ns and to_ns count from the start of the recording, so they cannot be negative");
	struct metric metric;
	return metric_choose(reader->recording, selection->metric, &metric);
}

struct ember_error *ember_reader_select(struct ember_reader *reader,
					const struct ember_selection *given)
{
	struct ember_selection wanted;
	TRY(READ_SIZED(struct ember_selection, given, &wanted));
	TRY(check_selection(reader, &wanted));

	CLEANUP(selection_deinit)
	struct selection selection = { .process_id = wanted.process_id,
				       .subtree_id = wanted.subtree_id,
				       .program = keep(reader, wanted.program),
				       .from_ns = wanted.from_ns,
				       .to_ns = wanted.to_ns,
				       .metric = keep(reader, wanted.metric),
				       .thread = keep(reader, wanted.thread) };
	for (size_t i = 0; i < wanted.pid_count; i++)
		array_push(&selection.pids, wanted.pids[i]);
	struct ember_error *error = selection_apply(&selection, reader->tree)
					    ?: thread_choice_check(reader->recording, &selection);
	if (error) {
		// Even a selection that fails may have marked the tree.
		ember_error_destroy(selection_apply(&reader->selection, reader->tree));
		return error;
	}
	SWAP(reader->selection, selection);
	reader_forget_findings(reader);
	return NULL;
}
