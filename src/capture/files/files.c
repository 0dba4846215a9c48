#include "capture/files/files.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/files/jit_code.h"
#include "capture/files/source.h"
#include "object/debug_file.h"

// Past this many files, those that are unused are forgotten.
#define FILE_LIMIT 2048
// How soon the same process may have a file tried again that could not be read.
#define RETRY_INTERVAL SECOND
// How often a debug file is looked for again. Most files have none.
#define DEBUG_TRY_LIMIT 32

struct file {
	uint64_t key; // its id
	struct object *object;
	bool may_be_generated; // it is only shared memory
	uint64_t failed_process; // who had it when it was last found unreadable, and when
	int64_t failed_ns;
	unsigned debug_tries;
	unsigned idle_trims;
};

struct files {
	struct programs *programs;
	struct fetcher *fetcher;
	MAP(struct file) by_id;
	MAP(PAIR(uint64_t, uint64_t)) by_loose_id; // to the latest id
	uint64_t last_object_id;
	struct object *vdso, *vdso_32_bit, *unknown;
	bool has_job_ended;
};

struct ember_error *files_create(struct programs *programs, bool wants_lines, struct files **ret)
{
	struct fetcher *fetcher;
	TRY(fetcher_create(programs, wants_lines, &fetcher));
	struct files *files = *ret = NEW(struct files);
	files->programs = programs;
	files->fetcher = fetcher;
	files->vdso_32_bit = object_create(++files->last_object_id, OBJECT_ANONYMOUS, "[jit]");
	files->vdso = object_create(++files->last_object_id, OBJECT_VDSO, "[vdso]");
	object_attach_vdso(files->vdso);
	files->unknown = object_create(++files->last_object_id, OBJECT_FILE, "[unknown]");
	object_set_problem(files->unknown, "it changed just as it was being described");
	return NULL;
}

void files_destroy(struct files *files)
{
	if (!files)
		return;
	fetcher_disconnect(files->fetcher, files->has_job_ended);
	map_each(file, files->by_id)
		object_release(file->object);
	map_free(&files->by_id);
	map_free(&files->by_loose_id);
	object_release(files->vdso);
	object_release(files->vdso_32_bit);
	object_release(files->unknown);
	fetcher_release(files->fetcher);
	free(files);
}

void files_note_end_of_job(struct files *files)
{
	files->has_job_ended = true;
}

static struct file_source *source_of(const struct object *object)
{
	return (struct file_source *)object->source;
}

static struct object *create_object(struct files *files, const struct job_file *file)
{
	struct object *object = object_create(++files->last_object_id, OBJECT_FILE, file->path);
	object->source = &file_source_create(files->fetcher, file)->base;
	// Shared memory that cannot be read is taken for generated code, which is no loss.
	source_of(object)->counts_miss = !jit_code_may_be_in(file->path);
	return object;
}

// Deleting or renaming a file gives it a new id. If the contents are the same, so is the object,
// which from now on is read as the new file. A deleted file may be out of reach, and is then taken
// to be as it was. Consumes `fresh`.
static struct object *reuse_earlier(struct files *files, struct object *fresh,
				    const struct file_record *record)
{
	uint64_t earlier_id = map_get(&files->by_loose_id, record->loose_id);
	struct object *earlier = map_entry(&files->by_id, earlier_id).object;
	if (!earlier || earlier->problem || !(earlier->size || record->is_deleted))
		return fresh;

	bool counts_miss = source_of(fresh)->counts_miss;
	source_of(fresh)->counts_miss &= !record->is_deleted;
	CLEANUP(close_fd) int fd = object_open_part(fresh, OBJECT_TABLES);
	source_of(fresh)->counts_miss = counts_miss && fd >= 0;
	if (object_has_contents(earlier, fd))
		SWAP(earlier->source, fresh->source);
	else if (fd >= 0 || !record->is_deleted)
		return fresh;
	object_release(fresh);
	return object_hold(earlier);
}

void files_describe(struct files *files, const struct file_record *record, size_t size)
{
	struct file *known = map_find(&files->by_id, record->id);
	if (known) {
		known->idle_trims = 0;
		return;
	}
	CLEANUP(job_file_deinit)
	struct job_file described =
		job_file_from_record(&fetcher_finder(files->fetcher)->mounts, record, size);
	struct file file = {
		.key = record->id,
		.object = reuse_earlier(files, create_object(files, &described), record),
		.may_be_generated = jit_code_may_be_in(described.path),
	};
	map_put(&files->by_id, file);
	map_set(&files->by_loose_id, record->loose_id, record->id);
}

static bool lacks_debug_file(const struct object *object)
{
	return source_of(object)->may_lack_debug_file && !debug_file_path(object);
}

// Frames of the old object have been stored without names, so if more can be read this time, the
// file gets a new one.
static void try_again(struct files *files, struct file *file, const struct process *process)
{
	int64_t now_ns = monotonic_ns();
	if (file->failed_process == process->id && now_ns - file->failed_ns < RETRY_INTERVAL)
		return;
	file->failed_process = process->id;
	file->failed_ns = now_ns;

	struct file_source *old = source_of(file->object);
	OWNED(object_release) struct object *fresh = create_object(files, &old->file);
	source_of(fresh)->counts_miss = false;
	object_load(fresh);
	bool is_better = !fresh->problem;
	if (file->object->problem) {
		old->is_missed = source_of(fresh)->is_missed;
	} else {
		CLEANUP(close_fd) int debug_fd = debug_file_open(fresh, OBJECT_TABLES);
		is_better = debug_fd >= 0;
		old->may_lack_debug_file = (fresh->problem || lacks_debug_file(fresh)) &&
					   ++file->debug_tries < DEBUG_TRY_LIMIT;
	}
	if (!is_better)
		return;
	source_of(fresh)->counts_miss = true;
	SWAP(file->object, fresh);
	programs_remove_file(files->programs, file->key);
}

struct object *files_find_mapped(struct files *files, const struct thread *thread,
				 const struct code_range *range)
{
	if (range->file == FILE_ID_NONE)
		return NULL;
	if (range->file == FILE_ID_VDSO)
		return range->start > UINT32_MAX ? files->vdso : files->vdso_32_bit;
	struct file *file = map_find(&files->by_id, range->file);
	if (!file)
		return files->unknown;

	const struct process *process = thread->process;
	file->idle_trims = 0;
	source_of(file->object)->file.user =
		(struct file_user){ (pid_t)thread->tid, (pid_t)process->pid,
				    (pid_t)process->parent_pid, range->start, range->end };
	if (file->object->problem || lacks_debug_file(file->object))
		try_again(files, file, process);
	if (!file->may_be_generated)
		return file->object;
	object_load(file->object);
	return file->object->problem ? NULL : file->object;
}

struct object *files_create_generated_code(struct files *files, const struct process *process,
					   const struct object *parent)
{
	struct object *code = object_create(++files->last_object_id, OBJECT_ANONYMOUS, "[jit]");
	code->jit_names = jit_code_names(process, &fetcher_finder(files->fetcher)->mounts);
	if (parent)
		jit_names_inherit(code->jit_names, parent->jit_names, process->start_ns);
	return code;
}

struct object *files_find_for_good(struct files *files, uint64_t id)
{
	struct object *object =
		id == FILE_ID_VDSO ? files->vdso : map_entry(&files->by_id, id).object;
	return object && object->problem && object->source && source_of(object)->is_missed ? NULL
											   : object;
}

static void forget(struct files *files, struct file file)
{
	uint64_t loose_id = source_of(file.object)->file.loose_id;
	map_remove(&files->by_loose_id, loose_id);
	map_remove(&files->by_id, file.key);
	object_release(file.object);
}

// Forgetting takes two stages. The BPF maps forget a file first, and this table two trims later,
// since records that are already in the ring may still refer to it.
void files_trim(struct files *files)
{
	enum {
		KERNEL_FORGETS = 2,
		WE_FORGET = 4
	};
	bool are_many = files->by_id.count > FILE_LIMIT;
	for (size_t i = files->by_id.count; i-- > 0;) {
		struct file *file = &files->by_id.items[i];
		bool is_half_forgotten = file->idle_trims >= KERNEL_FORGETS;
		if (are_many || is_half_forgotten)
			file->idle_trims++;
		if (file->idle_trims == KERNEL_FORGETS) {
			programs_remove_file(files->programs, file->key);
			programs_describe_again(files->programs, file->key);
		} else if (file->idle_trims == WE_FORGET) {
			forget(files, *file);
		}
	}
}

void files_read_counters(const struct files *files, struct cpu_counters *counters)
{
	fetcher_read_counters(files->fetcher, counters);
}
