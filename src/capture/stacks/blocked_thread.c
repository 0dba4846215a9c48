#include "capture/stacks/blocked_thread.h"

#include "base/memory.h"
#include "base/procfs.h"

enum walk_outcome blocked_thread_walk(const struct target *target, struct walk *walk,
				      struct tables *tables, size_t copy_size)
{
	uint64_t sp = walk->registers.value[REGISTER_SP];
	OWNED(free) uint8_t *bytes = memory_resize(NULL, copy_size);
	ssize_t size = pread(target->memory_fd, bytes, copy_size, (off_t)sp);
	if (size < (ssize_t)sizeof(sp))
		return WALK_UNREADABLE_STACK;

	struct walk own = *walk;
	own.pieces = &(struct stack_piece){ sp, (uint64_t)size, bytes };
	own.piece_count = own.depth = 1;
	own.if_unreadable = (size_t)size == copy_size ? WALK_SHORT_COPY : WALK_UNREADABLE_STACK;
	own.frames[0] = registers_frame(&own.registers);
	own.places[0] = (uint32_t)sp;
	enum walk_outcome outcome = walk_finish(&own, tables);
	walk->depth = own.depth;
	return outcome;
}

// A line is "[<0>] do_select+0x78b/0x830".
uint32_t blocked_thread_kernel_frames(pid_t tid, struct kernel_symbols *symbols,
				      uint64_t ret[KERNEL_MAX_DEPTH])
{
	OWNED(free) char *text = procfs_read("/proc/%d/stack", tid);
	uint32_t depth = 0;
	for (char *rest = text, *line; depth < KERNEL_MAX_DEPTH && (line = strsep(&rest, "\n"));) {
		strsep(&line, " ");
		uint64_t address = line ? kernel_symbols_parse(symbols, line) : 0;
		// Every frame here is a return address, but a stack's first is taken to be exact.
		if (address)
			ret[depth] = address - !depth;
		depth += address != 0;
	}
	return depth;
}
