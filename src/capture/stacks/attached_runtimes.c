#include "capture/stacks/attached_runtimes.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "runtime/runtime.h"

// A runtime that is still starting after this many tries is tried only now and then.
#define EAGER_TRY_LIMIT 200
#define RETRY_INTERVAL (100 * MILLISECOND)
// Past this many, a process's named notes are forgotten, and read again as they are needed.
#define NAMED_NOTE_LIMIT (1 << 17)

// How much of a process may be read in about a second.
#define READ_BUDGET (256 << 20)
// What has been read of a process is forgotten once it has had no sample for about this many
// seconds.
#define IDLE_LIMIT 60

struct attached {
	uint32_t number;
	struct attachment attachment;
	void *state;
};

struct named_note {
	struct frame_note key; // with a depth of 0
	uint32_t first, count; // in `frames`
	bool keeps_native_frame, is_partial, is_estimate;
};

// One program that one process runs.
struct image {
	uint64_t key; // the process's id
	uint32_t pid;
	int64_t start_ns, tried_ns;
	int memory_fd;
	int64_t budget;
	uint32_t idle_trims;
	size_t mapping_count; // when it was last looked at
	struct attached slots[RUNTIME_SLOTS];
	uint32_t slot_count, tries;
	uint32_t settled; // a bit for each kind of runtime that needs no further try
	bool is_waiting; // for a runtime to start
	bool has_unknown_version;
	MAP(struct named_note) named;
	struct u64_array frames;
};

DEFINE_ARRAY(note_array, struct frame_note);

struct pending_notes {
	int64_t time_ns;
	struct note_array all;
};

struct attached_runtimes {
	struct programs *programs;
	struct processes *processes;
	struct script_frames *frames;
	MAP(struct image) images;
	struct u32_array free_numbers;
	uint32_t last_number;
	ARRAY(struct pending_notes) lanes;

	// The sample in hand.
	const struct sample *sample;
	struct note_array *notes;
	bool has_tried;
};

struct attached_runtimes *attached_runtimes_create(struct programs *programs,
						   struct processes *processes,
						   struct script_frames *frames, size_t lane_count)
{
	struct attached_runtimes *runtimes = NEW(struct attached_runtimes);
	*runtimes = (struct attached_runtimes){ .programs = programs,
						.processes = processes,
						.frames = frames,
						.last_number = ATTACHMENT_NONE };
	while (lane_count--)
		array_push(&runtimes->lanes, (struct pending_notes){});
	return runtimes;
}

static void leave(struct attached_runtimes *runtimes, struct image *image)
{
	for (struct attached *slot = image->slots; slot < image->slots + image->slot_count;
	     slot++) {
		const struct runtime *runtime = runtime_of_kind(slot->attachment.kind);
		if (runtime->leave)
			runtime->leave(slot->state);
		array_push(&runtimes->free_numbers, slot->number);
	}
	close_fd(&image->memory_fd);
	map_free(&image->named);
	array_free(&image->frames);
	map_remove(&runtimes->images, image->key);
}

void attached_runtimes_destroy(struct attached_runtimes *runtimes)
{
	while (runtimes->images.count)
		leave(runtimes, runtimes->images.items);
	map_free(&runtimes->images);
	array_each(lane, runtimes->lanes)
		array_free(&lane->all);
	array_free(&runtimes->lanes);
	array_free(&runtimes->free_numbers);
	free(runtimes);
}

// The image of the sample's process, or NULL if it has run no generated code.
static struct image *find_image(struct attached_runtimes *runtimes)
{
	const struct process *process = runtimes->sample->thread->process;
	struct image *image = map_find(&runtimes->images, process->id);
	if (!image || image->start_ns == process->program_start_ns)
		return image;
	leave(runtimes, image);
	return NULL;
}

static struct image *obtain_image(struct attached_runtimes *runtimes)
{
	const struct process *process = runtimes->sample->thread->process;
	struct image fresh = { .key = process->id,
			       .pid = process->pid,
			       .start_ns = process->program_start_ns,
			       .memory_fd = -1,
			       .budget = READ_BUDGET };
	return find_image(runtimes) ?: map_put(&runtimes->images, fresh);
}

static struct target target_of(struct image *image)
{
	return (struct target){ .memory_fd = image->memory_fd, .budget = &image->budget };
}

// By now the PID may be another process's, or the process may run a program with other rights. The
// kernel is asked after the file is open, which from then on stays with that memory.
static void open_memory(struct attached_runtimes *runtimes, struct image *image)
{
	const struct sample *sample = runtimes->sample;
	image->memory_fd = target_open(procfs_live_thread((pid_t)image->pid));
	if (!programs_tell_attachments(runtimes->programs, &sample->thread->who, sample->time_ns,
				       (uint32_t[RUNTIME_SLOTS]){ ATTACHMENT_UNKNOWN }))
		close_fd(&image->memory_fd);
}

static enum attach_result attach(struct attached_runtimes *runtimes, struct image *image,
				 const struct mapping *mapping, enum runtime_kind kind)
{
	const struct object *code =
		processes_generated_code(runtimes->processes, runtimes->sample->thread->process);
	// A mapping's first and last pages may hold more than its segment.
	uint64_t middle = mapping->start + (mapping->end - mapping->start) / 2, address;
	struct target target = target_of(image);
	if (!object_address(mapping->object, mapping_file_offset(mapping, middle), &address) ||
	    !target_read(&target, middle, &(char){ 0 }, 1))
		return ATTACH_TOO_EARLY;
	if (image->slot_count == RUNTIME_SLOTS ||
	    (!runtimes->free_numbers.count && runtimes->last_number + 1 == ATTACHMENT_LIMIT))
		return ATTACH_TOO_EARLY;
	CLEANUP(close_fd) int fd = object_open_part(mapping->object, OBJECT_TABLES);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	if (!elf)
		return ATTACH_TOO_EARLY;

	struct attached *slot = &image->slots[image->slot_count];
	*slot = (struct attached){ .attachment.kind = kind };
	struct runtime_image file = { elf, middle - address, jit_names_have_file(code->jit_names),
				      mapping->object };
	enum attach_result result =
		runtime_of_kind(kind)->attach(&file, &target, slot->attachment.own, &slot->state);
	if (result != ATTACH_DONE)
		return result;
	slot->number = runtimes->free_numbers.count ? array_pop(&runtimes->free_numbers)
						    : ++runtimes->last_number;
	programs_set_attachment(runtimes->programs, slot->number, &slot->attachment);
	image->slot_count++;
	return result;
}

// V8 maps its built-in functions a second time, near its generated code, and that copy says nothing
// of where its variables are.
static const struct mapping *largest_mapping(const struct address_space *space,
					     const struct mapping *largest)
{
	const struct mapping *other;
	for (size_t i = 0; (other = address_space_at(space, i)); i++)
		if (other->object == largest->object &&
		    other->end - other->start > largest->end - largest->start)
			largest = other;
	return largest;
}

// Looks for runtimes among the files that the process is known to map. A stack through generated
// code has its runtime's own frames above that, so its file is among them.
static struct image *look_for_runtimes(struct attached_runtimes *runtimes)
{
	const struct sample *sample = runtimes->sample;
	struct image *image = obtain_image(runtimes);
	bool is_due = image->tries < EAGER_TRY_LIMIT ||
		      sample->time_ns - image->tried_ns > RETRY_INTERVAL;
	if (runtimes->has_tried || !is_due)
		return image;
	runtimes->has_tried = true;
	image->tries++;
	image->tried_ns = sample->time_ns;
	image->is_waiting = false;

	if (image->memory_fd < 0)
		open_memory(runtimes, image);

	const struct mapping *mapping;
	uint32_t tried = image->settled;
	for (image->mapping_count = 0;
	     (mapping = address_space_at(sample->space, image->mapping_count));
	     image->mapping_count++) {
		enum runtime_kind kind = runtime_in(mapping->object).kind;
		if (!kind || !runtime_of_kind(kind)->attach || (tried >> kind & 1))
			continue;
		tried |= 1U << kind;
		enum attach_result result =
			attach(runtimes, image, largest_mapping(sample->space, mapping), kind);
		image->is_waiting |= result == ATTACH_TOO_EARLY;
		image->settled |= (uint32_t)(result != ATTACH_TOO_EARLY) << kind;
		image->has_unknown_version |= result == ATTACH_UNKNOWN_VERSION;
		if (result == ATTACH_UNKNOWN_VERSION)
			runtime_note_unknown_version(mapping->object);
	}

	// While a runtime starts, walks are still handed over, so that none misses it.
	uint32_t numbers[RUNTIME_SLOTS];
	for (uint32_t i = 0; i < RUNTIME_SLOTS; i++)
		numbers[i] = i < image->slot_count ? image->slots[i].number : ATTACHMENT_NONE;
	if (!image->is_waiting || image->tries >= EAGER_TRY_LIMIT)
		programs_tell_attachments(runtimes->programs, &sample->thread->who, sample->time_ns,
					  numbers);
	return image;
}

static bool ask_runtimes(void *context, const struct walk *walk, struct unwind_rule *rule)
{
	struct attached_runtimes *runtimes = context;
	struct image *image = look_for_runtimes(runtimes);
	struct target target = target_of(image);
	target.walk = walk;
	// A runtime may judge by the registers alone, and would claim a wrong return address too.
	uint64_t frame = registers_frame(&walk->registers);
	if (!address_space_find(walk->space, frame_instruction(frame)) &&
	    !arch_ends_with_call(target_word(&target, frame - sizeof(uint64_t))))
		return false;
	for (const struct attached *slot = image->slots; slot < image->slots + image->slot_count;
	     slot++) {
		struct frame_step step = { .rule = *rule };
		if (!runtime_of_kind(slot->attachment.kind)
			     ->step(slot->attachment.own, &target, &walk->registers, &step))
			continue;
		*rule = step.rule;
		step.note.depth = (uint16_t)(walk->depth - 1);
		step.note.runtime = (uint8_t)slot->attachment.kind;
		if (step.note.kind)
			array_push(runtimes->notes, step.note);
		return step.note.kind;
	}
	return false;
}

static bool read_code(void *context, uint64_t address, uint64_t *ret)
{
	struct image *image = find_image(context);
	struct target target = image ? target_of(image) : (struct target){ 0 };
	return image && target_read(&target, address, ret, sizeof(*ret));
}

void attached_runtimes_add_notes(struct attached_runtimes *runtimes, size_t lane,
				 const struct frame_notes_record *record)
{
	struct pending_notes *pending = &runtimes->lanes.items[lane];
	pending->time_ns = (int64_t)record->header.time_ns;
	array_clear(&pending->all);
	memcpy(array_extend(&pending->all, record->count), record->notes,
	       record->count * sizeof(*record->notes));
}

void attached_runtimes_begin(struct attached_runtimes *runtimes, size_t lane,
			     const struct sample *sample, struct walk *walk)
{
	struct pending_notes *pending = &runtimes->lanes.items[lane];
	if (pending->time_ns != sample->time_ns)
		array_clear(&pending->all);
	pending->time_ns = 0;
	runtimes->sample = sample;
	runtimes->notes = &pending->all;
	runtimes->has_tried = false;
	if (!walk)
		return;
	walk->ask_runtimes = ask_runtimes;
	walk->read_code = read_code;
	walk->context = runtimes;
}

static bool is_still_valid(const struct attached_runtimes *runtimes, const struct image *image,
			   const struct named_note *named)
{
	return !named->count ||
	       script_frames_is_recent(runtimes->frames, image->frames.items[named->first]);
}

// Returns NULL if the note cannot be named.
static const struct named_note *name_note(struct attached_runtimes *runtimes, struct image *image,
					  struct frame_note note)
{
	note.depth = 0;
	const struct named_note *known = map_find(&image->named, note);
	if (known && is_still_valid(runtimes, image, known))
		return known;
	const struct attached *slot = image->slots;
	while (slot < image->slots + image->slot_count && slot->attachment.kind != note.runtime)
		slot++;
	struct noted_frames found = { 0 };
	struct target target = target_of(image);
	bool is_named =
		slot < image->slots + image->slot_count &&
		runtime_of_kind(note.runtime)->name_frames(slot->state, &target, &note, &found);
	if (image->named.count >= NAMED_NOTE_LIMIT ||
	    image->frames.count >= 8UL * NAMED_NOTE_LIMIT) {
		map_free(&image->named);
		array_clear(&image->frames);
	}
	struct named_note named = { note,
				    (uint32_t)image->frames.count,
				    (uint32_t)found.all.count,
				    found.keeps_native_frame,
				    found.is_partial,
				    found.is_estimate };
	array_each(frame, ARRAY_IF(is_named, found.all))
		array_push(&image->frames, script_frames_add(runtimes->frames, *frame));
	array_free(&found.all);
	return is_named ? map_put(&image->named, named) : NULL;
}

void attached_runtimes_name(struct attached_runtimes *runtimes, struct managed_frames *managed,
			    struct cpu_counters *counters)
{
	const struct sample *sample = runtimes->sample;
	if (!runtimes->images.count)
		return;
	// The process may have loaded a runtime since it was looked at.
	struct image *image = find_image(runtimes);
	if (image && (image->is_waiting || address_space_at(sample->space, image->mapping_count) ||
		      (sample->outcome != WALK_COMPLETE && sample->outcome != WALK_KERNEL_ONLY)))
		image = look_for_runtimes(runtimes);
	if (!image)
		return;

	image->idle_trims = 0;
	if (!image->slot_count && !image->is_waiting)
		close_fd(&image->memory_fd);
	bool lacks_names = false;
	array_each(note, *runtimes->notes) {
		const struct named_note *named =
			note->depth < sample->user_depth ? name_note(runtimes, image, *note) : NULL;
		lacks_names |= !named || named->is_partial;
		if (note->kind == NOTE_OF_LOOP)
			array_push(&managed->loops, note->depth);
		if (!named)
			continue;
		counters->value[COUNTER_SCRIPTS_ESTIMATED] += named->is_estimate;
		for (uint32_t i = 0; i < named->count; i++)
			array_push(&managed->frames, image->frames.items[named->first + i]);
		managed_frames_insert(managed, note->depth,
				      named->keeps_native_frame ? INSERT_AS_CALLERS
								: INSERT_IN_ITS_PLACE);
	}
	counters->value[COUNTER_SCRIPTS_UNNAMED] += lacks_names;
	counters->value[COUNTER_SCRIPTS_EARLY] += image->is_waiting;
	counters->value[COUNTER_RUNTIME_UNKNOWN] += image->has_unknown_version;
}

static void forget(struct image *image)
{
	for (const struct attached *slot = image->slots; slot < image->slots + image->slot_count;
	     slot++)
		if (runtime_of_kind(slot->attachment.kind)->forget)
			runtime_of_kind(slot->attachment.kind)->forget(slot->state);
	map_free(&image->named);
	array_free(&image->frames);
}

void attached_runtimes_trim(struct attached_runtimes *runtimes)
{
	for (size_t i = runtimes->images.count; i-- > 0;) {
		struct image *image = &runtimes->images.items[i];
		const struct process *process = processes_find(runtimes->processes, image->pid);
		image->budget = READ_BUDGET;
		if (++image->idle_trims == IDLE_LIMIT)
			forget(image);
		if (!process || process->id != image->key ||
		    process->program_start_ns != image->start_ns)
			leave(runtimes, image);
	}
}
