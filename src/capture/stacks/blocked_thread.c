#include "capture/stacks/blocked_thread.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/procfs.h"

#define STACK_COPY_SIZE (256 * 1024)

// Whether the thread is still blocked at the same place. /proc/TID/syscall ends with the stack
// pointer and the program counter, unless the thread is running.
static bool is_still_there(pid_t tid, const struct unwind_registers *registers)
{
	OWNED(free) char *now = procfs_read("/proc/%d/syscall", tid);
	OWNED(free)
	char *then = string_format(" 0x%" PRIx64 " 0x%" PRIx64 "\n", registers->value[REGISTER_SP],
				   registers->value[REGISTER_PC]);
	return now && strstr(now, then);
}

enum walk_outcome blocked_thread_walk(pid_t tid, struct walk *walk, struct tables *tables)
{
	OWNED(free) char *path = string_format("/proc/%d/mem", tid);
	OWNED(free) uint8_t *bytes = memory_resize(NULL, STACK_COPY_SIZE);
	CLEANUP(close_fd) int memory = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t sp = walk->registers.value[REGISTER_SP];
	ssize_t size = pread(memory, bytes, STACK_COPY_SIZE, (off_t)sp);
	if (size < (ssize_t)sizeof(sp) || !is_still_there(tid, &walk->registers))
		return WALK_UNREADABLE_STACK;

	struct walk own = *walk;
	own.pieces = &(struct stack_piece){ sp, (uint64_t)size, bytes };
	own.piece_count = own.depth = 1;
	own.if_unreadable = WALK_UNREADABLE_STACK;
	own.frames[0] = registers_frame(&own.registers);
	enum walk_outcome outcome = walk_finish(&own, tables);
	walk->depth = own.depth;
	return outcome;
}
