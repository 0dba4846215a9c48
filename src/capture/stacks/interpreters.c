#include "capture/stacks/interpreters.h"

#include "base/memory.h"
#include "runtime/runtime.h"
#include "runtime/script_reader.h"

// What has come ahead of a lane's sample.
struct pending {
	struct frame_places_record places;
	struct script_stack_record stacks[RUNTIME_SLOTS];
};

struct interpreters {
	struct programs *programs;
	ARRAY(struct runtime_layout) layouts; // by number
	struct script_codes *codes;
	ARRAY(struct pending *) lanes;
};

// What is known of the interpreter in an object.
struct search {
	bool is_done;
	uint32_t number; // or 0
};

static const struct object_state_type search_type = { .size = sizeof(struct search) };

struct interpreters *interpreters_create(struct programs *programs, struct script_frames *frames,
					 size_t lane_count)
{
	struct interpreters *interpreters = NEW(struct interpreters);
	interpreters->programs = programs;
	interpreters->codes = script_codes_create(frames);
	while (lane_count--)
		array_push(&interpreters->lanes, NULL);
	// Number 1 serves for every unknown version.
	for (int number = 0; number < 2; number++)
		array_push(&interpreters->layouts,
			   (struct runtime_layout){ .kind = RUNTIME_UNKNOWN_VERSION });
	return interpreters;
}

void interpreters_destroy(struct interpreters *interpreters)
{
	array_each(lane, interpreters->lanes)
		free(*lane);
	array_free(&interpreters->lanes);
	array_free(&interpreters->layouts);
	script_codes_destroy(interpreters->codes);
	free(interpreters);
}

static uint32_t add_layout(struct interpreters *interpreters, const struct runtime_layout *layout)
{
	uint32_t count = (uint32_t)interpreters->layouts.count;
	for (uint32_t number = 1; number < count; number++)
		if (memcmp(&interpreters->layouts.items[number], layout, sizeof(*layout)) == 0)
			return number;
	if (layout->kind == RUNTIME_UNKNOWN_VERSION ||
	    !programs_add_runtime(interpreters->programs, count, layout))
		return 1;
	array_push(&interpreters->layouts, *layout);
	return count;
}

uint32_t interpreters_number(struct interpreters *interpreters, struct object *object)
{
	object_load(object);
	struct search *search = object_state(object, &search_type);
	if (search->is_done || object->kind != OBJECT_FILE || !object->segments.count)
		return search->number;
	struct runtime_finding finding = runtime_in(object);
	const struct runtime *runtime = runtime_of_kind(finding.kind);
	runtime = runtime && runtime->describe ? runtime : NULL;
	search->number = finding.unsupported != NULL;
	CLEANUP(close_fd) int fd = runtime ? object_open_part(object, OBJECT_IMAGE) : -1;
	// If its data could not be had this time, the next process to run it brings another chance.
	search->is_done = !runtime || fd >= 0;
	if (fd < 0)
		return search->number;

	const struct segment *first = object->segments.items,
			     *last = &array_last(&object->segments);
	struct runtime_layout layout = { .first_bias = first->address - first->file_offset,
					 .last_bias = last->address - last->file_offset,
					 .last_offset =
						 last->file_offset & -(uint64_t)getpagesize() };
	OWNED(elf_end) Elf *elf = elf_open(fd);
	runtime->describe(elf, &layout);
	if (layout.kind == RUNTIME_UNKNOWN_VERSION)
		runtime_note_unknown_version(object);
	return search->number = add_layout(interpreters, &layout);
}

bool interpreters_have_searched(const struct object *object)
{
	const struct search *search = object_find_state(object, &search_type);
	return search && search->is_done;
}

static struct pending *pending_of(struct interpreters *interpreters, size_t lane)
{
	return interpreters->lanes.items[lane] =
		       interpreters->lanes.items[lane] ?: NEW(struct pending);
}

void interpreters_handle(struct interpreters *interpreters, size_t lane,
			 const struct record_header *header, size_t size)
{
	if (header->type == RECORD_SCRIPT_CODE) {
		script_codes_add(interpreters->codes, (const void *)header, size);
		return;
	}
	struct pending *pending = pending_of(interpreters, lane);
	const struct script_stack_record *stack = (const void *)header;
	memcpy(header->type == RECORD_FRAME_PLACES ? (void *)&pending->places
						   : &pending->stacks[stack->slot],
	       header, size);
}

uint32_t *interpreters_places(struct interpreters *interpreters, size_t lane, int64_t time_ns)
{
	struct pending *pending = interpreters->lanes.items[lane];
	return pending && (int64_t)pending->places.header.time_ns == time_ns ? pending->places.sp
									     : NULL;
}

// An interpreter that a stack runs through.
struct meeting {
	uint32_t number; // or 0 for none
	const struct mapping *mapping;
	uint64_t load_bias;
};

// The innermost one, other than the one numbered `except`.
static struct meeting meet(struct interpreters *interpreters, const struct sample *sample,
			   uint32_t except)
{
	for (uint32_t i = 0; i < sample->user_depth; i++) {
		uint64_t instruction = frame_instruction(sample->user_frames[i]), address;
		const struct mapping *mapping = address_space_find(sample->space, instruction);
		uint32_t number = mapping ? interpreters_number(interpreters, mapping->object) : 0;
		if (number && number != except &&
		    object_address(mapping->object, mapping_file_offset(mapping, instruction),
				   &address))
			return (struct meeting){ number, mapping, instruction - address };
	}
	return (struct meeting){ 0 };
}

struct address_range interpreters_global_lock(struct interpreters *interpreters,
					      const struct sample *sample)
{
	struct meeting met = meet(interpreters, sample, 0);
	const struct runtime_layout *layout = &interpreters->layouts.items[met.number];
	return (struct address_range){ met.load_bias + layout->lock_start, layout->lock_size };
}

uint32_t *interpreters_expect(struct interpreters *interpreters, size_t lane,
			      const struct record_header *header)
{
	struct pending *pending = pending_of(interpreters, lane);
	pending->places.header = *header;
	return pending->places.sp;
}

void interpreters_read_blocked(struct interpreters *interpreters, size_t lane,
			       const struct sample *sample, const struct target *target,
			       uint64_t thread_pointer, struct cpu_counters *counters)
{
	struct pending *pending = pending_of(interpreters, lane);
	struct meeting met = { 0 };
	for (uint8_t slot = 0; slot < RUNTIME_SLOTS; slot++) {
		met = meet(interpreters, sample, met.number);
		if (!met.number)
			break;
		struct script_request request = { target,
						  &interpreters->layouts.items[met.number],
						  (uint16_t)met.number,
						  slot,
						  met.load_bias,
						  thread_pointer,
						  &pending->places.header,
						  interpreters->codes };
		if (request.layout->kind == RUNTIME_UNKNOWN_VERSION)
			counters->value[COUNTER_RUNTIME_UNKNOWN]++;
		else if (!script_reader_read(&request, &pending->stacks[slot]))
			counters->value[COUNTER_SCRIPTS_UNNAMED]++;
	}
}

void interpreters_announce(struct interpreters *interpreters, const struct process *process)
{
	const struct mapping *mapping;
	for (size_t i = 0; (mapping = address_space_at(process->space, i)); i++) {
		uint32_t number = interpreters_number(interpreters, mapping->object);
		if (number > 1) {
			programs_tell_interpreter(interpreters->programs,
						  &(struct task_identity){ .tid = process->pid },
						  process->program_start_ns, mapping, number);
			return;
		}
	}
}

// The first native frame, from `first` on, whose part of the stack contains the address `place`; or
// `depth` if none does.
static uint32_t find_holder(const uint32_t *sp, uint32_t first, uint32_t depth, uint32_t place)
{
	for (uint32_t i = first; i + 1 < depth; i++)
		if (sp[i + 1] - sp[i] <= INT32_MAX && place - sp[i] < sp[i + 1] - sp[i])
			return i;
	return depth;
}

// The same, for the first that is in one of an interpreter's loops.
static uint32_t find_loop(const struct interpreters *interpreters, const struct sample *sample,
			  uint32_t first, uint32_t number)
{
	const struct runtime_layout *layout = &interpreters->layouts.items[number];
	for (uint32_t i = first; i < sample->user_depth; i++) {
		uint64_t instruction = frame_instruction(sample->user_frames[i]), address;
		const struct mapping *mapping = address_space_find(sample->space, instruction);
		const struct search *search =
			mapping ? object_find_state(mapping->object, &search_type) : NULL;
		if (!search || search->number != number ||
		    !object_address(mapping->object, mapping_file_offset(mapping, instruction),
				    &address))
			continue;
		for (size_t k = 0; k < COUNT_OF(layout->loops); k++)
			if (address - layout->loops[k].start < layout->loops[k].size)
				return i;
	}
	return sample->user_depth;
}

// Just as a loop is entered or left, there is one run more or fewer than there are loops. Pairing
// them from the leaf would then misplace every run, so this gives each mark of a whole stack the
// address of its loop, from the root. Runs that are left over join the innermost loop. Without any
// loop, the frames cannot be this thread's.
static void pair_from_root(const struct interpreters *interpreters,
			   struct script_stack_record *stack, const uint32_t *sp,
			   const struct sample *sample)
{
	if (!interpreters->layouts.items[stack->interpreter].has_run_in_each_loop ||
	    sample->outcome != WALK_COMPLETE || stack->is_cut || !stack->count ||
	    stack->entries[stack->count - 1].code)
		return;
	uint32_t places[WALK_MAX_DEPTH], count = 0;
	for (uint32_t i = 0;
	     (i = find_loop(interpreters, sample, i, stack->interpreter)) < sample->user_depth; i++)
		places[count++] = sp[i];
	if (!count)
		stack->count = 0;
	for (uint32_t i = stack->count; i-- > 0;) {
		if (stack->entries[i].code)
			continue;
		count -= count > 0;
		stack->entries[i].position = places[count];
		stack->entries[i].mark = SCRIPT_MARK_OF_ADDRESS;
	}
}

// If the kernel's walk stopped before it reached the interpreter, no interpreted frames were read.
// Counts that, and tells the kernel of the interpreter so that the next sample has them.
static void count_if_early(struct interpreters *interpreters, const struct sample *sample,
			   struct cpu_counters *counters)
{
	struct meeting met = meet(interpreters, sample, 0);
	counters->value[COUNTER_SCRIPTS_EARLY] += met.number > 1;
	if (met.number)
		programs_tell_interpreter(interpreters->programs, &sample->thread->who,
					  sample->time_ns, met.mapping, met.number);
}

// Frames after the last mark have no known place, and were counted as unreadable.
static void add_runs(struct interpreters *interpreters, const struct script_stack_record *stack,
		     const uint32_t *sp, const struct sample *sample,
		     struct managed_frames *managed)
{
	uint32_t native = 0, first = 0, last_loop = sample->user_depth;
	for (uint32_t end = 0; end < stack->count; end++) {
		const struct script_entry *mark = &stack->entries[end];
		if (mark->code)
			continue;
		uint32_t holder;
		if (mark->mark == SCRIPT_MARK_OF_ADDRESS) {
			native = holder =
				find_holder(sp, native, sample->user_depth, mark->position);
		} else {
			holder = find_loop(interpreters, sample, native, stack->interpreter);
			array_each(depth, managed->loops)
				if (*depth >= native && *depth < holder)
					holder = *depth;
			native = holder + 1;
			// A whole stack has too few loops just as one is entered or left.
			if (holder == sample->user_depth && sample->outcome == WALK_COMPLETE)
				holder = last_loop < holder ? last_loop : 0;
			last_loop = holder;
		}
		for (; first < end; first++) {
			uint64_t frame =
				script_codes_frame(interpreters->codes, stack->entries[first]);
			if (frame)
				array_push(&managed->frames, frame);
		}
		first++;
		managed_frames_insert(managed, holder, INSERT_AS_CALLEES);
	}
	managed->is_cut |= stack->is_cut;
}

void interpreters_add_frames(struct interpreters *interpreters, size_t lane,
			     const struct sample *sample, struct managed_frames *managed,
			     struct cpu_counters *counters)
{
	const uint32_t *sp = interpreters_places(interpreters, lane, sample->time_ns);
	if (!sp && !sample->finished_in_kernel)
		count_if_early(interpreters, sample, counters);
	for (size_t slot = 0; sp && sample->user_depth && slot < RUNTIME_SLOTS; slot++) {
		struct script_stack_record *stack = &interpreters->lanes.items[lane]->stacks[slot];
		if ((int64_t)stack->header.time_ns != sample->time_ns)
			continue;
		pair_from_root(interpreters, stack, sp, sample);
		add_runs(interpreters, stack, sp, sample, managed);
	}
}

void interpreters_trim(struct interpreters *interpreters)
{
	if (script_codes_trim(interpreters->codes))
		programs_forget_codes(interpreters->programs);
}
