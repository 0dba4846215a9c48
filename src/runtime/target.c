#include "runtime/target.h"

#include <fcntl.h>

#include "base/memory.h"

// Unlike process_vm_readv(), this file stays with one image of one process, and a read of it does
// not wait for a userfaultfd.
int target_open(pid_t tid)
{
	OWNED(free) char *path = string_format("/proc/%d/mem", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool spend(const struct target *target, uint32_t size)
{
	enum {
		COST_OF_A_CALL = 512
	};
	if (!target->budget)
		return true;
	*target->budget -= size + (int64_t)COST_OF_A_CALL;
	return *target->budget >= 0;
}

bool target_read(const struct target *target, uint64_t address, void *ret, uint32_t size)
{
	if (spend(target, size) &&
	    pread(target->memory_fd, ret, size, (off_t)address) == (ssize_t)size)
		return true;
	memset(ret, 0, size);
	return false;
}

bool target_read_stack(const struct target *target, uint64_t address, uint64_t *ret)
{
	return target->walk && walk_read_stack(target->walk, address, ret);
}

uint64_t target_number(const struct target *target, uint64_t address, uint32_t size)
{
	uint64_t number = 0;
	if (size <= sizeof(number))
		target_read(target, address, &number, size);
	return number;
}

char *target_text(const struct target *target, uint64_t address, uint32_t limit)
{
	OWNED(free) char *text = memory_zeroed(limit + 1ULL, 1);
	return spend(target, limit) && pread(target->memory_fd, text, limit, (off_t)address) > 0
		       ? string_copy(text)
		       : NULL;
}
