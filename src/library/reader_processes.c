// The processes of a public reader.
#include "analysis/labels.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text_pool.h"
#include "library/reader.h"

// The tree has an empty text for what it does not know.
static const char *unless_empty(const char *text)
{
	return *text ? text : NULL;
}

// Takes a JSON array. Gives NULL if that is empty; otherwise the caller frees the list.
static const char **parse_argv(struct ember_reader *reader, const char *json)
{
	OWNED(json_decref) json_t *array = json_loads(json, 0, NULL);
	size_t count = json_array_size(array);
	const char **argv = count ? memory_zeroed(count + 1, sizeof(*argv)) : NULL;
	for (size_t i = 0; i < count; i++)
		argv[i] = text_pool_add(&reader->texts,
					json_string_value(json_array_get(array, i)) ?: "");
	return argv;
}

static struct ember_process *make_process(struct ember_reader *reader, uint32_t id)
{
	const struct process_node *node = &reader->tree->nodes.items[id];
	const struct invocation *invocation = &reader->tree->invocations.items[node->invocation];
	OWNED(free) char *label = process_label(reader->tree, id);
	OWNED(free) char *ending = process_ending(reader->tree, id);
	struct ember_process *process = NEW(struct ember_process);
	*process = (struct ember_process){
		.id = id,
		.parent_id = node->parent,
		.pid = (pid_t)node->pid,
		.program = node->name,
		.path = unless_empty(invocation->path),
		.directory = unless_empty(invocation->directory),
		.cgroup = unless_empty(node->cgroup),
		.start_ns = node->start_ns,
		.end_ns = node->end_ns,
		.cpu_ns = (uint64_t)node->cpu_ns,
		.runnable_ns = (uint64_t)node->runnable_ns,
		.max_rss_bytes = (uint64_t)node->max_rss_bytes,
		.exit_code = node->exit_code,
		.signal = node->signal,
		.is_command = node->is_command,
		.began_earlier = node->began_earlier,
		.still_running = node->still_running,
		.core_dumped = node->core_dumped,
		.oom_killed = node->oom_killed,
		.max_rss_inherited = node->max_rss_inherited,
	};
	process->argv = parse_argv(reader, invocation->arguments);
	process->label = text_pool_add(&reader->texts, label);
	process->ending = text_pool_add(&reader->texts, ending);
	return process;
}

const struct ember_process *ember_reader_process(struct ember_reader *reader, uint64_t id)
{
	if (!id || id >= reader->tree->nodes.count)
		return NULL;
	if (!reader->processes[id])
		reader->processes[id] = make_process(reader, (uint32_t)id);
	return reader->processes[id];
}

const struct ember_process *ember_reader_next_process(struct ember_reader *reader,
						      const struct ember_process *previous)
{
	for (uint64_t id = previous ? previous->id + 1 : 1; id < reader->tree->nodes.count; id++)
		if (reader->tree->nodes.items[id].is_selected)
			return ember_reader_process(reader, id);
	return NULL;
}

void reader_forget_processes(struct ember_reader *reader)
{
	for (size_t id = 0; reader->processes && id < reader->tree->nodes.count; id++) {
		if (reader->processes[id])
			free((void *)reader->processes[id]->argv);
		free(reader->processes[id]);
	}
	free(TAKE(reader->processes));
}
