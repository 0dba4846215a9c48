// The copies of a job's files, within a budget of memory.
//
// They are in memory, and not on a disk, where they could take the space that the job needs. Only
// the fetcher's thread changes the spool; any thread may open what is in it.
#pragma once

#include <sys/stat.h>

#include "capture/files/elf_copy.h"
#include "capture/files/job_file.h"

// No copy, nor all of them together, is larger than this.
#define SPOOL_SIZE_LIMIT (512 * MIB)

struct spooled_file {
	struct job_file file;
	char *related_path; // if this is not `file` itself, but its debug file or the like
	unsigned depth; // 0 for `file`, 1 for a file that it names, and so on
	struct elf_copy *copy; // NULL until the original has been opened
	struct stat original; // as it was then

	// While it is being copied.
	enum object_part wanted;
	int64_t resume_ns, progress_ns;

	// Under the spool's lock.
	int64_t used_ns;
	bool has_part[OBJECT_WHOLE + 1];
};

struct spool;

// Above `budget`, copies that have gone unused for a while are dropped. `on_drop` is told of each.
struct spool *spool_create(uint64_t budget,
			   void (*on_drop)(void *context, struct spooled_file *file),
			   void *context);
void spool_destroy(struct spool *spool);

// Returns a new descriptor of a copy that has `part`, or -1.
int spool_open(struct spool *spool, uint64_t id, const char *related_path, enum object_part part);

// Finds an entry or makes an empty one.
struct spooled_file *spool_enter(struct spool *spool, const struct job_file *file,
				 const char *related_path);
void spool_drop(struct spool *spool, struct spooled_file *file);

// Lets readers see how far a copy has come. A job often puts the same program in many places, so a
// complete copy that equals another is replaced by a reference to that one.
void spool_publish(struct spool *spool, struct spooled_file *file);

// Drops the copies that were used longest ago, other than `kept`, while there are too many.
void spool_trim(struct spool *spool, const struct spooled_file *kept);
