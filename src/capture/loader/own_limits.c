#include "capture/loader/own_limits.h"

#include "base/thread.h"

// Limits belong to the process and outlast any capture, so what they were before the first can only
// be kept in a global. Two captures need not know of each other.
static struct {
	pthread_mutex_t lock;
	bool is_known;
	struct own_limits limits;
} program = { .lock = PTHREAD_MUTEX_INITIALIZER };

// Updates the saved limits. A limit that differs from what a capture sets must have been changed by
// the host program since.
static void catch_up(void)
{
	struct own_limits now;
	getrlimit(RLIMIT_NOFILE, &now.open_files);
	getrlimit(RLIMIT_MEMLOCK, &now.locked_memory);
	if (!program.is_known || now.open_files.rlim_cur != program.limits.open_files.rlim_max)
		program.limits.open_files.rlim_cur = now.open_files.rlim_cur;
	program.limits.open_files.rlim_max = now.open_files.rlim_max;
	if (!program.is_known || now.locked_memory.rlim_cur != RLIM_INFINITY)
		program.limits.locked_memory = now.locked_memory;
}

void own_limits_raise(void)
{
	LOCKED(&program.lock);
	catch_up();
	program.is_known = true;
	rlim_t most = program.limits.open_files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
}

struct own_limits own_limits_of_program(void)
{
	LOCKED(&program.lock);
	catch_up();
	return program.limits;
}
