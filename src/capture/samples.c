#include "capture/samples.h"

#include "base/memory.h"
#include "capture/blocked_thread.h"
#include "capture/branches.h"
#include "capture/interpreters.h"
#include "unwind/walk.h"

struct samples {
	struct programs *programs;
	struct processes *processes;
	struct files *files;
	const struct capture_sink *sink;
	struct cpu_counters *counters;
	struct tables *tables;
	struct interpreters *interpreters;
	size_t lanes_of_cpu, lane_count, first_probe_lane;
	// For each lane, an array of the pieces that have come ahead of their sample.
	struct stack_piece_record **pieces;
	void **sent_pieces; // STACK_PIECE_SLOTS for each lane
	struct branches_record *branches; // one for each CPU, once there are any
	uint64_t *unopened; // array: files of which the kernel was told less than may yet be found
};

struct samples *samples_create(struct programs *programs, struct processes *processes,
			       struct files *files, const struct capture_sink *sink,
			       struct cpu_counters *counters, const struct settings *settings)
{
	size_t lane_count = arrlenu(counters) * settings->lane_count;
	struct table_memory memory = programs_table_memory(programs);
	struct samples *samples = NEW(struct samples);
	*samples = (struct samples){
		.programs = programs,
		.processes = processes,
		.files = files,
		.sink = sink,
		.counters = counters,
		.tables = tables_create(&memory),
		.interpreters = interpreters_create(programs, lane_count),
		.lanes_of_cpu = settings->lane_count,
		.first_probe_lane = first_probe_lane(settings->with_waits),
		.lane_count = lane_count,
		.sent_pieces = memory_zeroed(lane_count * STACK_PIECE_SLOTS, sizeof(void *)),
		.pieces = memory_zeroed(lane_count, sizeof(*samples->pieces)),
	};
	return samples;
}

void samples_destroy(struct samples *samples)
{
	if (!samples)
		return;
	for (size_t lane = 0; lane < samples->lane_count; lane++)
		arrfree(samples->pieces[lane]);
	free(samples->pieces);
	for (size_t i = 0; i < samples->lane_count * STACK_PIECE_SLOTS; i++)
		free(samples->sent_pieces[i]);
	free(samples->sent_pieces);
	free(samples->branches);
	arrfree(samples->unopened);
	tables_destroy(samples->tables);
	interpreters_destroy(samples->interpreters);
	free(samples);
}

static struct sample sample_from_record(struct samples *samples, const struct sample_record *record)
{
	struct thread *thread = processes_thread(samples->processes, &record->header);
	if (record->header.lane == SAMPLER_LANE)
		processes_note_sample(samples->processes, thread, record->cgroup_id);
	return (struct sample){
		.time_ns = (int64_t)record->header.time_ns,
		.cpu = record->header.cpu,
		.thread = thread,
		.space = thread->process->space,
		.cause = record->header.lane == SAMPLER_LANE		   ? CAUSE_SAMPLE
			 : record->header.lane < samples->first_probe_lane ? CAUSE_WAIT
									   : CAUSE_CALL,
		.period = record->period,
		.outcome = record->outcome,
		.finished_in_kernel = record->outcome != WALK_HANDED_OVER,
		.recovered = record->recovered,
		.kernel_frames = record->frames,
		.kernel_depth = record->kernel_depth,
		.user_frames = record->frames + record->kernel_depth,
		.user_depth = record->user_depth,
	};
}

static size_t lane_of(const struct samples *samples, const struct record_header *header)
{
	return header->cpu * samples->lanes_of_cpu + header->lane;
}

static void emit(struct samples *samples, const struct record_header *header, struct sample *sample)
{
	struct branch branches[BRANCH_LIMIT];
	if (samples->branches &&
	    (int64_t)samples->branches[sample->cpu].header.time_ns == sample->time_ns) {
		sample->branches = branches;
		const struct branches_record *record = &samples->branches[sample->cpu];
		sample->branch_count = branches_decode(record->entries, record->size, branches);
	}
	interpreters_merge(samples->interpreters, lane_of(samples, header), sample,
			   &samples->counters[sample->cpu]);
	if (sample->cause == CAUSE_SAMPLE) {
		uint64_t *counters = samples->counters[sample->cpu].value;
		counters[COUNTER_FIRST_OUTCOME + sample->outcome]++;
		counters[sample->finished_in_kernel ? COUNTER_IN_KERNEL : COUNTER_IN_USER_SPACE]++;
		counters[COUNTER_RECOVERED] += sample->recovered;
	}
	samples->sink->sample(samples->sink->context, sample);
	sample->branches = NULL;
}

// Drops the pieces of any sample before this one, which must have been lost.
static struct stack_piece_record **pieces_for(struct samples *samples,
					      const struct record_header *header)
{
	struct stack_piece_record **pieces = &samples->pieces[lane_of(samples, header)];
	if (arrlen(*pieces) && (*pieces)[0].header.time_ns != header->time_ns)
		array_clear(*pieces);
	return pieces;
}

static void add_piece(struct samples *samples, const struct stack_piece_record *record, size_t size)
{
	void **sent = &samples->sent_pieces[lane_of(samples, &record->header) * STACK_PIECE_SLOTS +
					    stack_piece_slot(record->address)];
	*sent = *sent ?: memory_zeroed(1, STACK_PIECE_SIZE);
	if (size == sizeof(*record))
		memcpy(*sent, record->words, STACK_PIECE_SIZE);

	struct stack_piece_record **pieces = pieces_for(samples, &record->header),
				  *piece = arraddnptr(*pieces, 1);
	piece->header = record->header;
	piece->address = record->address;
	memcpy(piece->words, *sent, STACK_PIECE_SIZE);
}

// Gives the kernel the table of the file where its walk stopped, or tells it that there is none.
static void share_table(struct samples *samples, const struct cold_sample_record *record,
			const struct address_space *space)
{
	struct object *object = files_find_for_good(samples->files, record->file);
	if (!object)
		return;
	object_load(object);
	struct table_handle handle = tables_handle(samples->tables, object);
	if (!handle.directory) {
		// Generated code in shared memory has a file.
		const struct mapping *mapping = address_space_find(
			space, frame_instruction(registers_frame(&record->registers)));
		handle.outcome = mapping && mapping->object->jit_names
					 ? WALK_JIT_CODE
					 : walk_outcome_without_table(object);
	}
	handle.interpreter = interpreters_number(samples->interpreters, object);
	if (!programs_add_file(samples->programs, record->file, handle))
		tables_evict(samples->tables);
	else if (!handle.directory ||
		 (object->kind == OBJECT_FILE && !object->interpreter_searched))
		arrput(samples->unopened, record->file);
}

static void finish_cold(struct samples *samples, const struct cold_sample_record *record)
{
	struct sample sample = sample_from_record(samples, &record->sample);
	struct stack_piece_record **records = pieces_for(samples, &record->header);
	OWNED_ARRAY struct stack_piece *pieces = NULL;
	array_each(piece, *records)
		arrput(pieces, ((struct stack_piece){ piece->address, sizeof(piece->words),
						      (const uint8_t *)piece->words }));

	uint64_t frames[WALK_MAX_DEPTH];
	struct walk walk = {
		.space = sample.space,
		.pieces = pieces,
		.piece_count = arrlenu(pieces),
		.if_unreadable = record->if_unreadable,
		.registers = record->registers,
		.frames = memcpy(frames, sample.user_frames, sample.user_depth * sizeof(*frames)),
		.places = interpreters_places(samples->interpreters,
					      lane_of(samples, &record->header), sample.time_ns),
		.depth = sample.user_depth,
		.recovered = sample.recovered,
	};
	sample.outcome = walk_finish(&walk, samples->tables);
	share_table(samples, record, walk.space);
	sample.user_frames = frames;
	sample.user_depth = walk.depth;
	sample.recovered = walk.recovered;

	samples->counters[0].value[COUNTER_EVICTIONS] = tables_eviction_count(samples->tables);
	emit(samples, &record->header, &sample);
	arrfree(*records);
}

static void walk_blocked(struct samples *samples, const struct cold_sample_record *record)
{
	uint64_t frames[WALK_MAX_DEPTH];
	const struct thread *thread = processes_thread(samples->processes, &record->header);
	struct walk walk = { .space = thread->process->space,
			     .registers = record->registers,
			     .frames = frames };
	enum walk_outcome outcome = record->sample.outcome;
	if (outcome == WALK_HANDED_OVER)
		outcome = blocked_thread_walk((pid_t)thread->tid, &walk, samples->tables);
	emit(samples, &record->header,
	     &(struct sample){ .time_ns = (int64_t)record->header.time_ns,
			       .cpu = record->header.cpu,
			       .thread = thread,
			       .space = thread->process->space,
			       .cause = CAUSE_WAIT,
			       .outcome = outcome,
			       .user_frames = frames,
			       .user_depth = walk.depth });
}

bool samples_handle(struct samples *samples, const struct record_header *header, size_t size)
{
	const void *record = header;
	if (header->type == RECORD_SAMPLE) {
		struct sample sample = sample_from_record(samples, record);
		emit(samples, header, &sample);
	} else if (header->type == RECORD_STACK_PIECE) {
		add_piece(samples, record, size);
	} else if (header->type == RECORD_BRANCHES) {
		samples->branches = samples->branches
					    ?: memory_zeroed(arrlenu(samples->counters),
							     sizeof(*samples->branches));
		samples->branches[header->cpu] = *(const struct branches_record *)record;
	} else if (header->type == RECORD_COLD_SAMPLE) {
		finish_cold(samples, record);
	} else if (header->type == RECORD_BLOCKED_EARLIER) {
		walk_blocked(samples, record);
	} else {
		return interpreters_handle(samples->interpreters, lane_of(samples, header), header,
					   size);
	}
	return true;
}

bool samples_work_ahead(struct samples *samples)
{
	return tables_work_ahead(samples->tables);
}

void samples_trim(struct samples *samples)
{
	// Another process may map the same file where it can be opened.
	array_each(file, samples->unopened)
		programs_remove_file(samples->programs, *file);
	array_clear(samples->unopened);
	tables_trim(samples->tables);
	interpreters_trim(samples->interpreters);
}
