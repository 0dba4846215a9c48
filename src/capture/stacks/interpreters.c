#include "capture/stacks/interpreters.h"

#include "base/memory.h"
#include "runtime/runtime.h"
#include "runtime/script_codes.h"

// What has come ahead of a lane's sample.
struct pending {
	struct frame_places_record places;
	struct script_stack_record stack;
};

struct interpreters {
	struct programs *programs;
	ARRAY(struct runtime_layout) layouts; // by number
	struct script_frames *frames;
	struct script_codes *codes;
	ARRAY(struct pending *) lanes;
	uint64_t merged[WALK_MAX_DEPTH + SCRIPT_MAX_DEPTH + 1];
};

// What is known of the interpreter in an object.
struct search {
	bool is_done;
	uint32_t number; // or 0
};

static const struct object_state_type search_type = { .size = sizeof(struct search) };

struct interpreters *interpreters_create(struct programs *programs, size_t lane_count)
{
	struct interpreters *interpreters = NEW(struct interpreters);
	interpreters->programs = programs;
	interpreters->frames = script_frames_create();
	interpreters->codes = script_codes_create(interpreters->frames);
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
	script_frames_destroy(interpreters->frames);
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

static const struct runtime *find_runtime(struct object *object)
{
	CLEANUP(close_fd) int fd = object_open_part(object, OBJECT_TABLES);
	OWNED(elf_end) Elf *elf = elf_open(fd);
#define X(constant, name)                                       \
	if (elf_has_dynamic_name(elf, name##_runtime.marker) && \
	    elf_dynamic_address(elf, name##_runtime.marker))    \
		return &name##_runtime;
	RUNTIMES(X)
#undef X
	return NULL;
}

uint32_t interpreters_number(struct interpreters *interpreters, struct object *object)
{
	object_load(object);
	struct search *search = object_state(object, &search_type);
	if (search->is_done || object->kind != OBJECT_FILE || !object->segments.count)
		return search->number;
	const struct runtime *runtime = find_runtime(object);
	CLEANUP(close_fd) int fd = runtime ? object_open_part(object, OBJECT_IMAGE) : -1;
	// If its data could not be had this time, the next process to run it brings another chance.
	search->is_done = !runtime || fd >= 0;
	if (fd < 0)
		return 0;

	const struct segment *first = object->segments.items,
			     *last = &array_last(&object->segments);
	struct runtime_layout layout = { .first_bias = first->address - first->file_offset,
					 .last_bias = last->address - last->file_offset,
					 .last_offset =
						 last->file_offset & -(uint64_t)getpagesize() };
	OWNED(elf_end) Elf *elf = elf_open(fd);
	runtime->describe(elf, &layout);
	return search->number = add_layout(interpreters, &layout);
}

bool interpreters_have_searched(const struct object *object)
{
	const struct search *search = object_find_state(object, &search_type);
	return search && search->is_done;
}

void interpreters_handle(struct interpreters *interpreters, size_t lane,
			 const struct record_header *header, size_t size)
{
	if (header->type == RECORD_SCRIPT_CODE) {
		script_codes_add(interpreters->codes, (const void *)header, size);
		return;
	}
	struct pending *pending = interpreters->lanes.items[lane] =
		interpreters->lanes.items[lane] ?: NEW(struct pending);
	memcpy(header->type == RECORD_FRAME_PLACES ? (void *)&pending->places : &pending->stack,
	       header, size);
}

uint32_t *interpreters_places(struct interpreters *interpreters, size_t lane, int64_t time_ns)
{
	struct pending *pending = interpreters->lanes.items[lane];
	return pending && (int64_t)pending->stack.header.time_ns == time_ns ? pending->places.sp
									    : NULL;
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

// If the kernel's walk stopped before it reached the interpreter, no interpreted frames were read.
// Counts that, and tells the kernel of the interpreter so that the next sample has them.
static void count_if_early(struct interpreters *interpreters, const struct sample *sample,
			   struct cpu_counters *counters)
{
	for (uint32_t i = 0; i < sample->user_depth; i++) {
		const struct mapping *mapping = address_space_find(
			sample->space, frame_instruction(sample->user_frames[i]));
		uint32_t number = mapping ? interpreters_number(interpreters, mapping->object) : 0;
		if (number) {
			counters->value[COUNTER_SCRIPTS_EARLY] += number > 1;
			programs_tell_interpreter(interpreters->programs, &sample->thread->who,
						  mapping, number);
			return;
		}
	}
}

void interpreters_merge(struct interpreters *interpreters, size_t lane, struct sample *sample,
			struct cpu_counters *counters)
{
	const uint32_t *sp = interpreters_places(interpreters, lane, sample->time_ns);
	sample->script_frames = interpreters->frames;
	if (!sp && !sample->finished_in_kernel)
		count_if_early(interpreters, sample, counters);
	if (!sp || !sample->user_depth)
		return;

	// Frames after the last mark have no known place, and were counted as unreadable.
	const struct script_stack_record *stack = &interpreters->lanes.items[lane]->stack;
	uint32_t native = 0, count = 0, first = 0;
	for (uint32_t end = 0; end < stack->count; end++) {
		if (stack->entries[end].code)
			continue;
		uint32_t holder =
			find_holder(sp, native, sample->user_depth, stack->entries[end].position);
		while (native < holder)
			interpreters->merged[count++] = sample->user_frames[native++];
		for (; first < end; first++) {
			interpreters->merged[count] =
				script_codes_frame(interpreters->codes, stack->entries[first]);
			count += interpreters->merged[count] != 0;
		}
		first++;
	}
	while (native < sample->user_depth && !stack->is_cut)
		interpreters->merged[count++] = sample->user_frames[native++];
	sample->user_frames = interpreters->merged;
	sample->user_depth = count;
	sample->outcome = stack->is_cut ? WALK_DEPTH_LIMIT : sample->outcome;
}

void interpreters_trim(struct interpreters *interpreters)
{
	if (script_codes_trim(interpreters->codes))
		programs_forget_codes(interpreters->programs);
}
