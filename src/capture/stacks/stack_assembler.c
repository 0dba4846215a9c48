#include "capture/stacks/stack_assembler.h"

#include "base/memory.h"
#include "capture/perf/branches.h"
#include "capture/stacks/attached_runtimes.h"
#include "capture/stacks/blocked_thread.h"
#include "capture/stacks/interpreters.h"
#include "unwind/walk.h"

// How much of a process may be read for the interpreted frames of one blocked thread.
#define BLOCKED_READ_BUDGET (64 << 20)
// How much of its stack is tried first. Each of Ruby's threads has a frame of a megabyte.
#define USUAL_STACK_SIZE (64 << 10)

DEFINE_ARRAY(stack_piece_record_array, struct stack_piece_record);

struct stack_assembler {
	struct programs *programs;
	struct processes *processes;
	struct files *files;
	const struct capture_sink *sink;
	struct cpu_counters_array counters;
	struct tables *tables;
	struct interpreters *interpreters;
	struct attached_runtimes *runtimes;
	struct script_frames *script_frames;
	struct managed_frames managed;
	struct source_array sources;
	size_t lanes_of_cpu, lane_count;
	// For each lane, the pieces that have come ahead of their sample.
	struct stack_piece_record_array *pieces;
	void **sent_pieces; // STACK_PIECE_SLOTS for each lane
	struct branches_record *branches; // one for each CPU, once there are any
	ARRAY(uint64_t) unopened; // files that could not be fully read, to be tried again
};

struct stack_assembler *
stack_assembler_create(struct programs *programs, struct processes *processes, struct files *files,
		       const struct capture_sink *sink, struct cpu_counters_array counters,
		       const struct settings *settings, struct source_array sources)
{
	size_t lane_count = counters.count * settings->lane_count;
	struct table_memory memory = programs_table_memory(programs);
	struct script_frames *frames = script_frames_create();
	struct stack_assembler *assembler = NEW(struct stack_assembler);
	*assembler = (struct stack_assembler){
		.programs = programs,
		.processes = processes,
		.files = files,
		.sink = sink,
		.counters = counters,
		.tables = tables_create(&memory),
		.script_frames = frames,
		.interpreters = interpreters_create(programs, frames, lane_count),
		.runtimes = attached_runtimes_create(programs, processes, frames, lane_count),
		.lanes_of_cpu = settings->lane_count,
		.sources = sources,
		.lane_count = lane_count,
		.sent_pieces = memory_zeroed(lane_count * STACK_PIECE_SLOTS, sizeof(void *)),
		.pieces = memory_zeroed(lane_count, sizeof(*assembler->pieces)),
	};
	return assembler;
}

void stack_assembler_destroy(struct stack_assembler *assembler)
{
	if (!assembler)
		return;
	for (size_t lane = 0; lane < assembler->lane_count; lane++)
		array_free(&assembler->pieces[lane]);
	free(assembler->pieces);
	for (size_t i = 0; i < assembler->lane_count * STACK_PIECE_SLOTS; i++)
		free(assembler->sent_pieces[i]);
	free(assembler->sent_pieces);
	free(assembler->branches);
	array_free(&assembler->unopened);
	tables_destroy(assembler->tables);
	interpreters_destroy(assembler->interpreters);
	attached_runtimes_destroy(assembler->runtimes);
	script_frames_destroy(assembler->script_frames);
	managed_frames_deinit(&assembler->managed);
	free(assembler);
}

static struct sample sample_from_record(struct stack_assembler *assembler,
					const struct sample_record *record)
{
	struct thread *thread = processes_thread(assembler->processes, &record->header);
	const struct source *source = &assembler->sources.items[record->header.source];
	if (source_is_event(source))
		processes_note_sample(assembler->processes, thread, record->cgroup_id);
	return (struct sample){
		.time_ns = (int64_t)record->header.time_ns,
		.cpu = record->header.cpu,
		.thread = thread,
		.space = thread->process->space,
		.source = source,
		.weight = record->weight,
		.tag = record->tag,
		.woken_task = record->woken_task,
		.outcome = record->outcome,
		.finished_in_kernel = record->outcome != WALK_HANDED_OVER,
		.recovered = record->recovered,
		.kernel_frames = record->frames,
		.kernel_depth = record->kernel_depth,
		.user_frames = record->frames + record->kernel_depth,
		.user_depth = record->user_depth,
	};
}

static size_t lane_of(const struct stack_assembler *assembler, const struct record_header *header)
{
	return header->cpu * assembler->lanes_of_cpu + header->lane;
}

static void emit(struct stack_assembler *assembler, const struct record_header *header,
		 struct sample *sample)
{
	struct branch branches[BRANCH_LIMIT];
	if (assembler->branches &&
	    (int64_t)assembler->branches[sample->cpu].header.time_ns == sample->time_ns) {
		sample->branches = branches;
		const struct branches_record *record = &assembler->branches[sample->cpu];
		sample->branch_count = branches_decode(record->entries, record->size, branches);
	}
	struct cpu_counters *cpu = &assembler->counters.items[sample->cpu];
	attached_runtimes_name(assembler->runtimes, &assembler->managed, cpu);
	interpreters_add_frames(assembler->interpreters, lane_of(assembler, header), sample,
				&assembler->managed, cpu);
	if (sample->source->kind == SOURCE_WAITS)
		sample->global_lock = interpreters_global_lock(assembler->interpreters, sample);
	managed_frames_weave(&assembler->managed, sample);
	sample->script_frames = assembler->script_frames;
	if (source_is_event(sample->source)) {
		uint64_t *counters = cpu->value;
		counters[COUNTER_FIRST_OUTCOME + sample->outcome]++;
		counters[sample->finished_in_kernel ? COUNTER_IN_KERNEL : COUNTER_IN_USER_SPACE]++;
		counters[COUNTER_RECOVERED] += sample->recovered;
	}
	assembler->sink->sample(assembler->sink->context, sample);
	sample->branches = NULL;
}

// Drops the pieces of any sample before this one, which must have been lost.
static struct stack_piece_record_array *pieces_for(struct stack_assembler *assembler,
						   const struct record_header *header)
{
	struct stack_piece_record_array *pieces = &assembler->pieces[lane_of(assembler, header)];
	if (pieces->count && pieces->items[0].header.time_ns != header->time_ns)
		array_clear(pieces);
	return pieces;
}

static void add_piece(struct stack_assembler *assembler, const struct stack_piece_record *record,
		      size_t size)
{
	void **sent =
		&assembler->sent_pieces[lane_of(assembler, &record->header) * STACK_PIECE_SLOTS +
					stack_piece_slot(record->address)];
	*sent = *sent ?: memory_zeroed(1, STACK_PIECE_SIZE);
	if (size == sizeof(*record))
		memcpy(*sent, record->words, STACK_PIECE_SIZE);

	struct stack_piece_record_array *pieces = pieces_for(assembler, &record->header);
	struct stack_piece_record *piece = array_extend(pieces, 1);
	piece->header = record->header;
	piece->address = record->address;
	memcpy(piece->words, *sent, STACK_PIECE_SIZE);
}

static void add_branches(struct stack_assembler *assembler, const struct branches_record *record)
{
	if (!assembler->branches)
		assembler->branches = memory_zeroed(assembler->counters.count, sizeof(*record));
	assembler->branches[record->header.cpu] = *record;
}

// Gives the kernel the table of the file where its walk stopped, or tells it that the file has
// none.
static void share_table(struct stack_assembler *assembler, const struct cold_sample_record *record,
			const struct address_space *space)
{
	struct object *object = files_find_for_good(assembler->files, record->file);
	if (!object)
		return;
	object_load(object);
	struct table_handle handle = tables_handle(assembler->tables, object);
	if (!handle.directory) {
		// Generated code in shared memory has a file.
		const struct mapping *mapping = address_space_find(
			space, frame_instruction(registers_frame(&record->registers)));
		handle.outcome = mapping && mapping->object->jit_names
					 ? WALK_JIT_CODE
					 : walk_outcome_without_table(object);
	}
	handle.interpreter = interpreters_number(assembler->interpreters, object);
	if (!programs_add_file(assembler->programs, record->file, handle))
		tables_evict(assembler->tables);
	else if (!handle.directory ||
		 (object->kind == OBJECT_FILE && !interpreters_have_searched(object)))
		array_push(&assembler->unopened, record->file);
}

static void finish_cold(struct stack_assembler *assembler, const struct cold_sample_record *record)
{
	struct sample sample = sample_from_record(assembler, &record->sample);
	struct stack_piece_record_array *records = pieces_for(assembler, &record->header);
	OWNED_ARRAY ARRAY(struct stack_piece) pieces = { 0 };
	array_each(piece, *records)
		array_push(&pieces, (struct stack_piece){ piece->address, sizeof(piece->words),
							  (const uint8_t *)piece->words });

	uint64_t frames[WALK_MAX_DEPTH];
	struct walk walk = {
		.space = sample.space,
		.pieces = pieces.items,
		.piece_count = pieces.count,
		.if_unreadable = record->if_unreadable,
		.registers = record->registers,
		.frames = memcpy(frames, sample.user_frames, sample.user_depth * sizeof(*frames)),
		.places = interpreters_places(assembler->interpreters,
					      lane_of(assembler, &record->header), sample.time_ns),
		.depth = sample.user_depth,
		.recovered = sample.recovered,
	};
	attached_runtimes_begin(assembler->runtimes, lane_of(assembler, &record->header), &sample,
				&walk);
	sample.outcome = walk_finish(&walk, assembler->tables);
	share_table(assembler, record, walk.space);
	sample.user_frames = frames;
	sample.user_depth = walk.depth;
	sample.recovered = walk.recovered;

	assembler->counters.items[0].value[COUNTER_EVICTIONS] =
		tables_eviction_count(assembler->tables);
	emit(assembler, &record->header, &sample);
	array_free(records);
}

static void walk_blocked(struct stack_assembler *assembler, const struct cold_sample_record *record)
{
	const struct record_header *header = &record->header;
	const struct thread *thread = processes_thread(assembler->processes, header);
	size_t lane = lane_of(assembler, header);
	uint64_t frames[WALK_MAX_DEPTH], kernel_frames[KERNEL_MAX_DEPTH];
	struct walk walk = { .space = thread->process->space,
			     .registers = record->registers,
			     .frames = frames,
			     .places = interpreters_expect(assembler->interpreters, lane, header) };
	struct sample sample = { .time_ns = (int64_t)header->time_ns,
				 .cpu = header->cpu,
				 .thread = thread,
				 .space = thread->process->space,
				 .source = &assembler->sources.items[header->source],
				 .tag = record->sample.tag,
				 .outcome = record->sample.outcome,
				 .kernel_frames = kernel_frames,
				 .user_frames = frames };
	attached_runtimes_begin(assembler->runtimes, lane, &sample, &walk);
	if (sample.outcome == WALK_HANDED_OVER) {
		CLEANUP(close_fd) int memory_fd = target_open((pid_t)thread->tid);
		struct target target = { .memory_fd = memory_fd,
					 .budget = &(int64_t){ BLOCKED_READ_BUDGET } };
		sample.outcome =
			blocked_thread_walk(&target, &walk, assembler->tables, USUAL_STACK_SIZE);
		if (sample.outcome == WALK_SHORT_COPY) {
			attached_runtimes_begin(assembler->runtimes, lane, &sample, &walk);
			sample.outcome = blocked_thread_walk(&target, &walk, assembler->tables,
							     (size_t)STACK_COPY_REACH);
		}
		sample.user_depth = walk.depth;
		interpreters_read_blocked(assembler->interpreters, lane, &sample, &target,
					  record->thread_pointer,
					  &assembler->counters.items[header->cpu]);
	}
	sample.kernel_depth = blocked_thread_kernel_frames((pid_t)thread->tid,
							   assembler->sink->kernel, kernel_frames);
	if (!programs_wait_lasts(assembler->programs, thread->who.task, sample.tag)) {
		sample.outcome = WALK_UNREADABLE_STACK;
		sample.user_depth = sample.kernel_depth = 0;
	}
	emit(assembler, header, &sample);
}

void stack_assembler_meet(struct stack_assembler *assembler, const struct process *process)
{
	interpreters_announce(assembler->interpreters, process);
}

void stack_assembler_handle(struct stack_assembler *assembler, const struct record_header *header,
			    size_t size)
{
	const void *record = header;
	switch (header->type) {
	case RECORD_SAMPLE: {
		struct sample sample = sample_from_record(assembler, record);
		attached_runtimes_begin(assembler->runtimes, lane_of(assembler, header), &sample,
					NULL);
		emit(assembler, header, &sample);
		break;
	}
	case RECORD_STACK_PIECE:
		add_piece(assembler, record, size);
		break;
	case RECORD_FRAME_NOTES:
		attached_runtimes_add_notes(assembler->runtimes, lane_of(assembler, header),
					    record);
		break;
	case RECORD_BRANCHES:
		add_branches(assembler, record);
		break;
	case RECORD_COLD_SAMPLE:
		finish_cold(assembler, record);
		break;
	case RECORD_BLOCKED_THREAD:
		walk_blocked(assembler, record);
		break;
	default:
		interpreters_handle(assembler->interpreters, lane_of(assembler, header), header,
				    size);
	}
}

bool stack_assembler_work_ahead(struct stack_assembler *assembler)
{
	return tables_work_ahead(assembler->tables);
}

void stack_assembler_trim(struct stack_assembler *assembler)
{
	// Another process may map the same file where it can be opened.
	array_each(file, assembler->unopened)
		programs_remove_file(assembler->programs, *file);
	array_clear(&assembler->unopened);
	tables_trim(assembler->tables);
	interpreters_trim(assembler->interpreters);
	attached_runtimes_trim(assembler->runtimes);
}
