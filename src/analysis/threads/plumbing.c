// The lists are of shell patterns, with "|" between them. A name that is missing from them costs
// only precision: a report then names a wrapper in place of its caller, or says "futex" for a lock.
#include "analysis/threads/plumbing.h"

#include <fnmatch.h>

#include "base/memory.h"

static const char system_libraries[] =
	"libc.so*|libc-2*|libpthread*|ld-*|libstdc++*|libc++*|libgcc_s*|libgomp*|\\[vdso]";

static const char system_sources[] = "*/include/c++/*|/rustc/*";

static const char native_plumbing[] =
	// A C library that is linked in, and the standard libraries of C++, Rust and Go.
	"__*|_start|start_thread|clone|clone3|pthread_*|sem_*|futex_*|lll_*|syscall|read|write|poll|"
	"select|epoll_*|*nanosleep|usleep|sleep|std::*|void std::*|<std::*|core::*|<core::*|"
	"<&dyn core::*|<alloc::*|parking_lot*|runtime.*|runtime/*|internal/*|sync.*|syscall.*|os.(*|"
	// Interpreters and virtual machines.
	"Py*_*|_Py*|take_gil|drop_gil|os::*|Platform*::*|Parker::*|PosixSemaphore::*|Monitor::*|Mutex::*|"
	"thread_native_entry*|Thread::call_run*|uv_cond_*|uv_sem_*|uv_mutex_*|"
	// PostgreSQL builds its own locks from latches and semaphores.
	"WaitEventSetWait*|WaitLatch*|SetLatch|PGSemaphore*|LWLock*|ProcSleep|ProcWakeup|"
	"ProcLockWakeup|ProcReleaseLocks|WaitOnLock|CleanUpLock|LockAcquire*|LockRelease*|"
	"LockTuple|UnlockTuple|LockBuffer|XactLockTableWait|ConditionVariable*|ResourceOwnerRelease*";

static const char script_libraries[] =
	"threading.py|queue.py|selectors.py|socket.py|ssl.py|_base.py";

static const char script_plumbing[] =
	"*java.util.concurrent.*|*jdk.internal.*|*java.lang.Thread.*|*java.lang.Object.wait*|"
	"*java.lang.ref.*|StubRoutines*|*sun.nio.ch.*|*java.net.Socket*|Thread::*|Mutex#*|Monitor#*|Kernel#sleep";

static const char gil_takers[] = "take_gil|take_gil.*|PyEval_RestoreThread|PyEval_AcquireThread";

static const char signal_senders[] =
	"*send_signal*|complete_signal|zap_other_threads|do_group_exit";

// The first that matches applies. A missing list matches anything.
static const struct {
	enum wait_kind kind;
	const char *functions, *objects;
} meanings[] = {
	{ WAITED_GIL, gil_takers, NULL },
	{ WAITED_LOCK,
	  "*pthread_mutex_*lock*|*pthread_rwlock_*lock*|*lll_lock_wait*|*::lock_contended*|"
	  "*RwLock::*_contended*|parking_lot::raw_*|runtime.lock2|PyThread_acquire_lock*|"
	  "*PyMutex_Lock*|ObjectMonitor::enter*|*java.util.concurrent.locks.*Lock.lock*|"
	  "*Mutex#lock|*Mutex#synchronize|ProcSleep|LWLockAcquire*|LWLockWaitForVar|LockAcquire*|"
	  "XactLockTableWait",
	  NULL },
	{ WAITED_CONDITION,
	  "*pthread_cond_*wait*|*pthread_barrier_wait*|sem_*wait*|__new_sem_wait*|"
	  "std::condition_variable::*|*Condvar::wait*|std::thread::park*|runtime.note*sleep*|"
	  "ObjectMonitor::wait*|*ConditionObject.await*|*Queue#pop|ConditionVariable*Sleep|"
	  "_queue_SimpleQueue_get*|std::*::Thread::park*|<std::*::Thread>::park*",
	  NULL },
	{ WAITED_LOCK,
	  "rwsem_down_*|__mutex_lock*|locks_lock_*|fcntl_setlk*|*sys_flock|*semtimedop*",
	  "\\[kernel]" },
	{ WAITED_SLEEP, "JVM_Sleep*|*java.lang.Thread.sleep*|Kernel#sleep|rb_f_sleep", NULL },
	{ WAITED_CHILD, "*pthread_*join*", NULL },
	// Python makes its conditions and queues of locks.
	{ WAITED_CONDITION, "wait|*.wait|*join|*_wait_for_tstate_lock", "threading.py" },
	{ WAITED_CONDITION, NULL, "_queue.*" },
	{ WAITED_CONDITION, "_worker", "thread.py" },
	{ WAITED_ACCEPT, "accept|accept4|*libc_accept*|socket.accept|*SocketImpl.accept*", NULL },
	// A socket with a timeout is polled.
	{ WAITED_SOCKET, NULL, "socket.py|ssl.py" },
	{ WAITED_SOCKET, "*NioSocketImpl.read*|*NioSocketImpl.write*", NULL },
};

static bool matches(const char *patterns, const char *text)
{
	if (!patterns)
		return true;
	OWNED(free) char *copy = string_copy(patterns);
	for (char *rest = copy, *pattern; (pattern = strsep(&rest, "|"));)
		if (fnmatch(pattern, text, 0) == 0)
			return true;
	return false;
}

struct frame_role frame_role_of(const char *function, const char *object, const char *file,
				bool is_script)
{
	struct frame_role role = { 0 };
	if (is_script)
		role.is_plumbing =
			matches(script_libraries, object) || matches(script_plumbing, function);
	else
		role.is_plumbing = matches(system_libraries, object) ||
				   matches(system_sources, file) ||
				   matches(native_plumbing, function);
	role.sends_signal = strcmp(object, "[kernel]") == 0 && matches(signal_senders, function);
	for (size_t i = 0; i < COUNT_OF(meanings) && !role.kind; i++)
		if (matches(meanings[i].objects, object) &&
		    matches(meanings[i].functions, function))
			role.kind = meanings[i].kind;
	return role;
}

bool function_takes_gil(const char *function)
{
	return matches(gil_takers, function);
}
