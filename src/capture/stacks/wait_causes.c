#include "capture/stacks/wait_causes.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/memory.h"

// The first pattern that matches a function counts.
static const struct {
	const char *pattern;
	enum kernel_clue clue;
} functions[] = {
	// The kernel's own locks, and calls that are restarted under another number after a stop.
	{ "rwsem_down_*", CLUE_LOCK },
	{ "__mutex_lock*", CLUE_LOCK },
	{ "locks_lock_*_wait*", CLUE_LOCK },
	{ "fcntl_setlk*", CLUE_LOCK },
	{ "futex_wait_restart", CLUE_LOCK },
	{ "hrtimer_nanosleep_restart", CLUE_SLEEP },
	{ "do_restart_poll", CLUE_POLL },
	{ "fifo_open", CLUE_PIPE },
	{ "pipe_wait*", CLUE_PIPE },
	{ "get_signal", CLUE_STOPPED },
	{ "ptrace_stop*", CLUE_STOPPED },

	{ "hrtimer_wakeup", CLUE_TIMER },
	{ "__hrtimer_run_queues", CLUE_TIMER },
	{ "hrtimer_interrupt", CLUE_TIMER },
	{ "call_timer_fn", CLUE_TIMER },
	{ "__run_timer*", CLUE_TIMER },
	{ "run_timer_softirq", CLUE_TIMER },

	// On its way back from an interrupt, a task may exit or do other work of its own.
	{ "do_exit", CLUE_OWN_WORK },
	{ "*exit_to_user_mode*", CLUE_OWN_WORK },
	{ "do_notify_resume", CLUE_OWN_WORK },
	{ "task_work_run", CLUE_OWN_WORK },

	// A packet to this machine is delivered in a soft interrupt, but by the task that sends it.
	{ "process_backlog", CLUE_LOOPBACK },
	{ "handle_softirqs*", CLUE_SOFT_INTERRUPT },
	{ "__do_softirq", CLUE_SOFT_INTERRUPT },

	{ "*handle_irq_event*", CLUE_INTERRUPT },
	{ "*irq_exit*", CLUE_INTERRUPT },
	{ "*sysvec_*", CLUE_INTERRUPT },
	{ "*common_interrupt", CLUE_INTERRUPT },
	{ "gic_handle_irq", CLUE_INTERRUPT },
	{ "el[01]*_irq*", CLUE_INTERRUPT },
	{ "el[01]_interrupt", CLUE_INTERRUPT },
};

void kernel_clues_deinit(struct kernel_clues *clues)
{
	map_free(&clues->by_address);
}

static enum kernel_clue clue_of_frame(struct kernel_clues *clues, uint64_t return_address)
{
	__auto_type known = map_find(&clues->by_address, return_address);
	if (known)
		return (enum kernel_clue)known->value;
	struct kernel_location location = kernel_symbols_find(clues->symbols, return_address - 1);
	enum kernel_clue clue = location.problem ? CLUE_NO_NAMES : CLUE_NONE;
	for (size_t i = 0; i < COUNT_OF(functions) && location.function && !clue; i++)
		if (fnmatch(functions[i].pattern, location.function, 0) == 0)
			clue = functions[i].clue;
	map_set(&clues->by_address, return_address, clue);
	return clue;
}

static enum wait_reason reason_of_file(uint16_t mode)
{
	return S_ISFIFO(mode)					 ? REASON_PIPE
	       : S_ISSOCK(mode)					 ? REASON_SOCKET
	       : S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode) ? REASON_DISK
								 : REASON_OTHER;
}

static enum wait_reason reason_of_descriptor(const struct wait_cause *cause)
{
	// The calls that take one as their first argument.
	static const uint32_t calls[] = {
		SYS_read,     SYS_readv,     SYS_pread64,	  SYS_preadv,	 SYS_preadv2,
		SYS_write,    SYS_writev,    SYS_pwrite64,	  SYS_pwritev,	 SYS_pwritev2,
		SYS_fsync,    SYS_fdatasync, SYS_sync_file_range, SYS_fallocate, SYS_getdents64,
		SYS_sendfile, SYS_splice,    SYS_copy_file_range, SYS_accept,	 SYS_accept4,
		SYS_connect,  SYS_recvfrom,  SYS_recvmsg,	  SYS_recvmmsg,	 SYS_sendto,
		SYS_sendmsg,  SYS_sendmmsg
	};
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (cause->call == calls[i])
			return reason_of_file(cause->file_mode);
	return REASON_OTHER;
}

static enum wait_reason reason_of_call(const struct wait_record *record)
{
	const struct wait_cause *cause = &record->cause;
	switch (cause->call) {
	case SYS_futex:
		// The kernel itself wakes a thread that is joining another.
		return record->waker_is_exiting ? REASON_CHILD : REASON_LOCK;
	case SYS_futex_waitv:
	case SYS_flock:
	case SYS_semop:
	case SYS_semtimedop:
		return REASON_LOCK;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return REASON_SLEEP;
#ifdef SYS_pause
	case SYS_pause:
#endif
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
		return record->waker_is_exiting ? REASON_CHILD : REASON_SLEEP;
#ifdef SYS_vfork
	case SYS_vfork:
#endif
	case SYS_clone:
	case SYS_clone3:
	case SYS_wait4:
	case SYS_waitid:
		return REASON_CHILD;
		// Without any descriptors, these are a way to sleep.
#ifdef SYS_select
	case SYS_select:
#endif
	case SYS_pselect6:
		return (uint32_t)cause->arguments[0] ? REASON_POLL : REASON_SLEEP;
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return (uint32_t)cause->arguments[1] ? REASON_POLL : REASON_SLEEP;
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_uring_enter:
		return REASON_POLL;
	case SYS_sync:
	case SYS_syncfs:
	case SYS_msync:
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return REASON_DISK;
	default:
		return cause->is_io_wait ? REASON_DISK : reason_of_descriptor(cause);
	}
}

enum wait_reason wait_find_reason(struct kernel_clues *clues, const struct wait_record *record,
				  const struct sample *waiter)
{
	for (uint32_t i = 0; i < waiter->kernel_depth; i++) {
		switch (clue_of_frame(clues, waiter->kernel_frames[i])) {
		case CLUE_LOCK:
			return REASON_LOCK;
		case CLUE_SLEEP:
			return REASON_SLEEP;
		case CLUE_POLL:
			return REASON_POLL;
		case CLUE_PIPE:
			return REASON_PIPE;
		case CLUE_STOPPED:
			return REASON_OTHER;
		default:
			break;
		}
	}
	if (record->cause.call == SYS_futex &&
	    record->cause.arguments[0] - waiter->global_lock.start < waiter->global_lock.size)
		return REASON_GIL;
	return reason_of_call(record);
}

enum waker_kind wait_find_waker(struct kernel_clues *clues, enum waking_task task,
				struct sample *waker)
{
	bool is_loopback = false, is_own_work = false, has_names = waker->kernel_depth;
	for (uint32_t i = 0; i < waker->kernel_depth && !is_own_work; i++) {
		enum kernel_clue clue = clue_of_frame(clues, waker->kernel_frames[i]);
		if (clue == CLUE_TIMER || clue == CLUE_INTERRUPT ||
		    (clue == CLUE_SOFT_INTERRUPT && !is_loopback)) {
			waker->kernel_depth = i + 1;
			return clue == CLUE_TIMER ? WAKER_TIMER : WAKER_INTERRUPT;
		}
		is_loopback |= clue == CLUE_LOOPBACK;
		is_own_work = clue == CLUE_OWN_WORK || clue == CLUE_STOPPED;
		has_names &= clue != CLUE_NO_NAMES;
	}
	// Without names, the task on the CPU may have had nothing to do with it.
	return !has_names		      ? WAKER_UNKNOWN
	       : task == WAKING_IN_SCOPE      ? WAKER_THREAD
	       : task == WAKING_OUTSIDE	      ? WAKER_OUTSIDE
	       : task == WAKING_KERNEL_THREAD ? WAKER_KERNEL
	       : task == WAKING_IDLE	      ? WAKER_INTERRUPT
					      : WAKER_UNKNOWN;
}
