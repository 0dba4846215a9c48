#include "export/tracks.h"

#include "analysis/labels.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/text_pool.h"

struct description {
	struct description_key {
		const char *name;
		uint32_t invocation, is_forked;
	} key;
	const char *label, *command, *directory;
};

struct builder {
	const struct export_input *input;
	struct tracks tracks;
	MAP(PAIR(uint64_t, uint32_t)) holders; // how many tasks have had a number
	// A shell with a long command line may fork thousands of times, and is described once.
	MAP(struct description) descriptions;
};

static const char *add_text(struct builder *builder, const char *bytes)
{
	OWNED(free) char *text = text_printable(bytes);
	return text_pool_add(&builder->tracks.texts, text);
}

static struct task_id claim_id(struct builder *builder, uint32_t number)
{
	uint32_t reuses = map_get(&builder->holders, (uint64_t)number);
	map_set(&builder->holders, (uint64_t)number, reuses + 1);
	return (struct task_id){ number, reuses };
}

static struct description describe(struct builder *builder, uint32_t id)
{
	const struct process_tree *tree = builder->input->processes;
	const struct process_node *node = &tree->nodes.items[id];
	struct description_key key = { node->name, node->invocation, process_is_forked(node) };
	if (!map_has(&builder->descriptions, key)) {
		OWNED(free) char *label = id ? process_label(tree, id) : string_copy("unknown");
		OWNED(free) char *command = process_command(tree, id);
		struct description description = {
			key, add_text(builder, label), add_text(builder, command),
			add_text(builder, tree->invocations.items[node->invocation].directory)
		};
		map_put(&builder->descriptions, description);
	}
	return map_entry(&builder->descriptions, key);
}

static void add_process(struct builder *builder, uint32_t id)
{
	const struct process_tree *tree = builder->input->processes;
	const struct selection *selection = builder->input->selection;
	const struct process_node *node = &tree->nodes.items[id];
	struct description description = describe(builder, id);
	OWNED(free) char *status = process_ending(tree, id);
	struct process_track track = {
		.id = id,
		.pid = claim_id(builder, node->pid),
		.label = description.label,
		.command = description.command,
		.directory = description.directory,
		.status = add_text(builder, status),
		.start_ns = clamp(node->start_ns, selection->from_ns, selection->to_ns),
		.end_ns = clamp(node->end_ns, selection->from_ns, selection->to_ns),
		.has_failed = (process_has_failed(node) || process_failed_exec(tree, id)) &&
			      node->end_ns <= selection->to_ns,
	};
	array_push(&builder->tracks.processes, track);
}

static void add_thread(struct builder *builder, uint32_t process,
		       const struct timeline_thread *thread)
{
	const struct selection *selection = builder->input->selection;
	struct process_track *owner = &builder->tracks.processes.items[process];
	bool is_main = !owner->has_main_thread && thread->tid == owner->pid.number;
	owner->has_main_thread |= is_main;
	struct thread_track track = {
		.process = process,
		.tid = is_main ? owner->pid : claim_id(builder, thread->tid),
		.name = add_text(builder, thread->name),
		.start_ns = clamp(thread->start_ns, selection->from_ns, selection->to_ns),
		.end_ns = clamp(thread->end_ns, selection->from_ns, selection->to_ns),
		.is_main = is_main,
	};
	array_push(&builder->tracks.threads, track);
}

// A thread outside the selection is still shown if it has a sample or a call inside it.
static bool *find_shown_threads(const struct export_input *input)
{
	const struct timeline *timeline = input->timeline;
	bool *is_shown = memory_zeroed(timeline->threads.count, sizeof(bool));
	array_each(thread, timeline->threads)
		is_shown[thread - timeline->threads.items] =
			input->processes->nodes.items[thread->process].is_selected &&
			thread->start_ns <= input->selection->to_ns &&
			thread->end_ns >= input->selection->from_ns;
	array_each(sample, timeline->samples)
		is_shown[sample->thread] = true;
	array_each(call, timeline->calls)
		is_shown[call->thread] = true;
	return is_shown;
}

static void add_tasks(struct builder *builder)
{
	struct process_node_array nodes = builder->input->processes->nodes;
	struct timeline_thread_array threads = builder->input->timeline->threads;
	struct tracks *tracks = &builder->tracks;
	OWNED(free) bool *is_shown = find_shown_threads(builder->input);
	OWNED(free) bool *has_shown = memory_zeroed(nodes.count, sizeof(bool));
	OWNED(free) uint32_t *by_process = memory_zeroed(nodes.count, sizeof(uint32_t));
	array_each(thread, threads)
		has_shown[thread->process] |= is_shown[thread - threads.items];

	for (uint32_t id = 0; id < nodes.count; id++) {
		by_process[id] = (uint32_t)tracks->processes.count;
		if (nodes.items[id].is_selected || has_shown[id])
			add_process(builder, id);
	}
	// The Firefox Profiler refuses a profile without a thread.
	if (!tracks->processes.count)
		add_process(builder, 0);

	array_each(thread, threads) {
		array_push(&tracks->by_thread, (uint32_t)tracks->threads.count);
		if (is_shown[thread - threads.items])
			add_thread(builder, by_process[thread->process], thread);
	}
	array_each(process, tracks->processes) {
		struct timeline_thread stand_in = { process->id, process->pid.number,
						    nodes.items[process->id].name,
						    process->start_ns, process->end_ns };
		if (!process->has_main_thread)
			add_thread(builder, (uint32_t)(process - tracks->processes.items),
				   &stand_in);
	}
}

static struct thread_track *widen_track(struct tracks *tracks, uint32_t thread, int64_t start_ns,
					int64_t end_ns)
{
	struct thread_track *track = &tracks->threads.items[tracks->by_thread.items[thread]];
	if (start_ns < track->start_ns)
		track->start_ns = start_ns;
	if (end_ns > track->end_ns)
		track->end_ns = end_ns;
	return track;
}

struct tracks tracks_build(const struct export_input *input)
{
	const struct timeline *timeline = input->timeline;
	struct builder builder = { .input = input };
	add_tasks(&builder);
	map_free(&builder.holders);
	map_free(&builder.descriptions);

	array_each(sample, timeline->samples) {
		struct thread_track *track = widen_track(&builder.tracks, sample->thread,
							 sample->time_ns, sample->time_ns);
		array_push(&track->samples, (uint32_t)(sample - timeline->samples.items));
	}
	array_each(call, timeline->calls) {
		struct thread_track *track = widen_track(&builder.tracks, call->thread,
							 call->start_ns, call_end_ns(call));
		array_push(&track->calls, (uint32_t)(call - timeline->calls.items));
	}
	return builder.tracks;
}

void tracks_deinit(struct tracks *tracks)
{
	array_each(thread, tracks->threads) {
		array_free(&thread->samples);
		array_free(&thread->calls);
	}
	array_free(&tracks->processes);
	array_free(&tracks->threads);
	array_free(&tracks->by_thread);
	text_pool_destroy(tracks->texts);
}
