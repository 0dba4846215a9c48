#include "capture/files/spool.h"

#include <fcntl.h>

#include "base/memory.h"
#include "base/thread.h"

#define IDLE_TIME (30 * SECOND)
#define FILE_LIMIT 4096

struct entry {
	uint64_t id;
	struct spooled_file *file;
};

struct spool {
	uint64_t budget;
	size_t file_limit;
	void (*on_drop)(void *context, struct spooled_file *file);
	void *context;

	pthread_mutex_t lock;
	ARRAY(struct entry) entries;
};

// In a process with threads, growing the table of descriptors stalls whoever opens a file for many
// milliseconds, perhaps with a job's file open. So it is grown beforehand.
static void make_room_for_descriptors(size_t count)
{
	CLEANUP(close_fd) int any = open("/", O_PATH | O_CLOEXEC);
	CLEANUP(close_fd) int highest = fcntl(any, F_DUPFD_CLOEXEC, count - 1);
}

struct spool *spool_create(uint64_t budget,
			   void (*on_drop)(void *context, struct spooled_file *file), void *context)
{
	struct spool *spool = NEW(struct spool);
	*spool = (struct spool){ .budget = budget,
				 // Each copy takes a descriptor.
				 .file_limit =
					 (size_t)clamp(sysconf(_SC_OPEN_MAX) / 4, 1, FILE_LIMIT),
				 .on_drop = on_drop,
				 .context = context,
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	make_room_for_descriptors(2 * spool->file_limit);
	return spool;
}

static void spooled_file_destroy(struct spooled_file *file)
{
	job_file_deinit(&file->file);
	free(file->related_path);
	elf_copy_release(file->copy);
	free(file);
}

void spool_destroy(struct spool *spool)
{
	if (!spool)
		return;
	array_each(entry, spool->entries)
		spooled_file_destroy(entry->file);
	array_free(&spool->entries);
	free(spool);
}

static struct entry *find(struct spool *spool, uint64_t id, const char *related_path)
{
	array_each(entry, spool->entries)
		if (entry->id == id &&
		    strcmp(entry->file->related_path ?: "", related_path ?: "") == 0)
			return entry;
	return NULL;
}

int spool_open(struct spool *spool, uint64_t id, const char *related_path, enum object_part part)
{
	LOCKED(&spool->lock);
	struct entry *entry = find(spool, id, related_path);
	if (!entry || !entry->file->has_part[part])
		return -1;
	entry->file->used_ns = monotonic_ns();
	return fcntl(elf_copy_fd(entry->file->copy), F_DUPFD_CLOEXEC, 0);
}

struct spooled_file *spool_enter(struct spool *spool, const struct job_file *file,
				 const char *related_path)
{
	LOCKED(&spool->lock);
	struct entry *entry = find(spool, file->id, related_path);
	struct spooled_file *spooled = entry ? entry->file : NEW(struct spooled_file);
	if (!entry) {
		spooled->file = job_file_copy(file);
		spooled->related_path = related_path ? string_copy(related_path) : NULL;
		array_push(&spool->entries, (struct entry){ file->id, spooled });
	}
	spooled->used_ns = monotonic_ns();
	return spooled;
}

static void take_out(struct spool *spool, const struct spooled_file *file)
{
	LOCKED(&spool->lock);
	size_t index =
		(size_t)(find(spool, file->file.id, file->related_path) - spool->entries.items);
	array_swap_remove(&spool->entries, index);
}

void spool_drop(struct spool *spool, struct spooled_file *file)
{
	spool->on_drop(spool->context, file);
	take_out(spool, file);
	spooled_file_destroy(file);
}

// Only the latest that resembles it is compared, so that many look-alikes cost no more than one.
static struct elf_copy *find_twin(const struct spool *spool, const struct elf_copy *copy)
{
	for (size_t i = spool->entries.count; i-- > 0;) {
		struct elf_copy *other = spool->entries.items[i].file->copy;
		if (other && elf_copy_resembles(copy, other))
			return elf_copy_is_twin(copy, other) ? other : NULL;
	}
	return NULL;
}

void spool_publish(struct spool *spool, struct spooled_file *file)
{
	struct elf_copy *twin = find_twin(spool, file->copy);
	LOCKED(&spool->lock);
	if (twin) {
		elf_copy_release(file->copy);
		file->copy = elf_copy_hold(twin);
	}
	for (enum object_part part = 0; part <= OBJECT_WHOLE; part++)
		file->has_part[part] = !elf_copy_missing(file->copy, part);
}

static struct spooled_file *choose_victim(struct spool *spool, const struct spooled_file *kept)
{
	uint64_t memory = 0;
	array_each(entry, spool->entries)
		memory += entry->file->copy ? elf_copy_memory(entry->file->copy) : 0;
	bool is_full = memory > SPOOL_SIZE_LIMIT || spool->entries.count > spool->file_limit;
	if (!is_full && memory <= spool->budget)
		return NULL;

	LOCKED(&spool->lock);
	struct spooled_file *oldest = NULL;
	array_each(entry, spool->entries)
		if (entry->file != kept && (!oldest || entry->file->used_ns < oldest->used_ns))
			oldest = entry->file;
	return oldest && (is_full || monotonic_ns() - oldest->used_ns > IDLE_TIME) ? oldest : NULL;
}

void spool_trim(struct spool *spool, const struct spooled_file *kept)
{
	for (struct spooled_file *victim; (victim = choose_victim(spool, kept));)
		spool_drop(spool, victim);
}
