// Finds who holds the lock that a thread is blocked on, and from that, deadlocks.
//
// /proc/TID/syscall gives the futex that a thread waits on. The C library's locks keep their
// owner's TID in that word or beside it, and the kernel lists the locks on files. Memory can hold
// anything, so a lock is believed only if all of it looks as it should.
#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "dump/dump.h"

// The start of glibc's pthread_mutex_t, on any 64-bit machine. The futex is its first word.
struct glibc_mutex {
	uint32_t word, depth, owner, users, kind;
};

#define MUTEX_IS_CONTENDED 2
#define MUTEX_KIND_LIMIT 1024
// The futexes of a pthread_rwlock_t are 8 and 12 bytes into it.
#define RWLOCK_FUTEXES 8
#define RWLOCK_WRITER 24
// musl's plain mutex has this where its other kinds have the owner.
#define MUSL_BUSY 16

struct system_call {
	long number;
	uint64_t arguments[4];
};

static struct system_call read_call(pid_t tid)
{
	struct system_call call = { .number = -1 };
	OWNED(free) char *line = procfs_read("/proc/%d/syscall", tid);
	char *rest = line;
	if (!line || strncmp(line, "running", strlen("running")) == 0)
		return call;
	call.number = strtol(line, &rest, 10);
	for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
		call.arguments[i] = strtoull(rest, &rest, 16);
	return call;
}

// Locks hold TIDs as their own PID namespace has them.
struct own_tid {
	uint64_t namespace, tid;
};
DEFINE_MAP(own_tid_map, PAIR(struct own_tid, pid_t));

static struct own_tid read_own_tid(pid_t tid)
{
	OWNED(free) char *namespace = procfs_link(tid, "ns/pid");
	OWNED(free) char *status = procfs_read("/proc/%d/status", tid);
	const char *line = status ? strstr(status, "\nNSpid:") : NULL;
	const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
	const char *number = namespace ? strchr(namespace, '[') : NULL;
	return (struct own_tid){ number ? strtoull(number + 1, NULL, 10) : 0,
				 last ? strtoull(last, NULL, 10) : (uint64_t)tid };
}

static bool is_within(const struct dumped_thread *thread, const char *function)
{
	array_each(frame, thread->frames)
		if (frame->kind == EMBER_FRAME_NATIVE && strstr(frame->function, function))
			return true;
	return false;
}

static bool is_in_nameless_libc(const struct dumped_thread *thread)
{
	array_each(frame, thread->frames)
		if (frame->kind != EMBER_FRAME_KERNEL)
			return !frame->is_named && frame->object &&
			       strncmp(frame->object, "libc.so", strlen("libc.so")) == 0;
	return false;
}

// The owner's `tid` is still in the process's own namespace.
static struct lock_owner read_futex(const struct dumped_thread *thread, struct system_call call)
{
	OWNED(free) char *path = string_format("/proc/%d/mem", thread->key);
	CLEANUP(close_fd) int memory = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t address = call.arguments[0];
	uint32_t operation = (uint32_t)call.arguments[1], expected = (uint32_t)call.arguments[2];
	bool is_inheriting = (operation & FUTEX_CMD_MASK) == FUTEX_LOCK_PI;
	struct glibc_mutex mutex = { 0 };
	if (pread(memory, &mutex, sizeof(mutex), (off_t)address) < (ssize_t)sizeof(mutex.word) ||
	    (mutex.word != expected && !is_inheriting))
		return (struct lock_owner){ 0 };

	if (is_within(thread, "pthread_rwlock_")) {
		uint32_t writer = 0;
		address = (address & ~7ULL) - RWLOCK_FUTEXES;
		return pread(memory, &writer, sizeof(writer), (off_t)(address + RWLOCK_WRITER)) > 0
			       ? (struct lock_owner){ "rwlock", address, .tid = (pid_t)writer }
			       : (struct lock_owner){ 0 };
	}
	// A mutex that is robust, or inherits priority, follows the kernel's own convention.
	uint32_t in_word = mutex.word & FUTEX_TID_MASK;
	if (is_inheriting || ((mutex.word & FUTEX_WAITERS) && in_word != MUSL_BUSY &&
			      is_within(thread, "pthread_mutex_")))
		return (struct lock_owner){ "mutex", address, .tid = (pid_t)in_word };
	if (mutex.word == MUTEX_IS_CONTENDED && mutex.users && mutex.kind < MUTEX_KIND_LIMIT &&
	    ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT || is_within(thread, "pthread_mutex_")))
		return (struct lock_owner){ "mutex", address, .tid = (pid_t)mutex.owner };
	// A thread is joined by waiting on its TID, which the kernel clears. A stripped C library
	// has no name for that wait, but nothing else in it has a shared futex and no function of
	// its own.
	if (!(operation & FUTEX_PRIVATE_FLAG) &&
	    (is_within(thread, "pthread_join") || is_within(thread, "pthread_clockjoin") ||
	     (is_in_nameless_libc(thread) && !is_within(thread, "pthread_") &&
	      !is_within(thread, "sem_"))))
		return (struct lock_owner){ "join", .tid = (pid_t)mutex.word };
	return (struct lock_owner){ 0 };
}

static struct lock_owner find_futex_owner(const struct dump *dump, struct own_tid_map tids,
					  const struct dumped_thread *thread,
					  struct system_call call)
{
	struct lock_owner owner = read_futex(thread, call);
	owner.has_timeout = call.arguments[3];
	if (owner.tid <= 0)
		return (struct lock_owner){ 0 };
	struct own_tid wanted = { read_own_tid(thread->key).namespace, (uint64_t)owner.tid };
	const struct dumped_thread *holder = map_find(&dump->threads, map_get(&tids, wanted));
	bool is_private = (call.arguments[1] & FUTEX_PRIVATE_FLAG) || !owner.address;
	if (holder && (holder->pid == thread->pid || !is_private)) {
		owner.pid = holder->pid;
		owner.tid = holder->key;
		return owner;
	}
	owner.pid = thread->pid;
	owner.has_exited = true;
	return is_private && is_within(thread, "pthread_mutex_") ? owner : (struct lock_owner){ 0 };
}

// A line about a lock on a file, after its number:
//
//   FLOCK  ADVISORY  WRITE 812 fe:01:2754 0 EOF
struct file_lock {
	pid_t pid;
	char file[64];
};

static struct file_lock parse_file_lock(const char *text)
{
	struct file_lock lock = { 0 };
	char number[16] = "";
	sscanf(text, "%*s %*s %*s %*s %15s %63s", number, lock.file);
	lock.pid = (pid_t)strtol(number, NULL, 10);
	return lock;
}

// In /proc/locks, each lock is followed by those that wait for it, marked "->". Only processes are
// named, so one that waits for two locks gets no answer.
static struct file_lock find_awaited_lock(pid_t waiter)
{
	OWNED(free) char *locks = procfs_read("/proc/locks");
	struct file_lock held = { 0 }, found = { 0 };
	for (char *rest = locks, *line; (line = strsep(&rest, "\n"));) {
		const char *arrow = strstr(line, "->");
		struct file_lock lock = parse_file_lock(arrow ?: line);
		if (!arrow)
			held = lock;
		else if (lock.pid == waiter && found.pid)
			return (struct file_lock){ 0 };
		else if (lock.pid == waiter)
			found = held;
	}
	return found;
}

// flock()'s lock belongs to an open file. The process that took it is still named after it has
// closed its descriptor and left the lock to a child.
static bool is_still_held(struct file_lock lock)
{
	OWNED(free) char *folder = string_format("/proc/%d/fdinfo", lock.pid);
	OWNED(closedir) DIR *descriptors = opendir(folder);
	for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		OWNED(free) char *text = procfs_read("%s/%s", folder, entry->d_name);
		for (const char *line = text; line && (line = strstr(line, "\nlock:"));) {
			line += strlen("\nlock:");
			if (strcmp(parse_file_lock(line).file, lock.file) == 0)
				return true;
		}
	}
	return false;
}

static struct lock_owner find_file_owner(const struct dumped_thread *thread)
{
	struct file_lock lock = find_awaited_lock(thread->pid);
	if (lock.pid <= 0 || !is_still_held(lock))
		return (struct lock_owner){ 0 };
	return (struct lock_owner){ "file", .pid = lock.pid,
				    .tid = procfs_status(lock.pid, "Threads") == 1 ? lock.pid : 0 };
}

static struct dumped_thread *awaited_by(struct dump *dump, const struct dumped_thread *thread)
{
	return thread->owner.lock && !thread->owner.has_exited && !thread->owner.has_timeout
		       ? map_find(&dump->threads, thread->owner.tid)
		       : NULL;
}

// Each thread waits for at most one other, so a walk that meets its own trail has found a cycle.
static void find_deadlocks(struct dump *dump)
{
	MAP(PAIR(pid_t, pid_t)) trails = { 0 };
	map_each(start, dump->threads) {
		struct dumped_thread *thread = start;
		for (; thread && !map_get(&trails, thread->key); thread = awaited_by(dump, thread))
			map_set(&trails, thread->key, start->key);
		if (!thread || map_get(&trails, thread->key) != start->key)
			continue;
		dump->deadlock_count++;
		for (; thread && !thread->deadlock; thread = awaited_by(dump, thread))
			thread->deadlock = dump->deadlock_count;
	}
	map_free(&trails);
}

static uint64_t count_switches(pid_t tid)
{
	return procfs_status(tid, "voluntary_ctxt_switches");
}

void dump_find_lock_owners(struct dump *dump)
{
	struct own_tid_map tids = { 0 };
	MAP(PAIR(pid_t, uint64_t)) switches = { 0 };
	map_each(thread, dump->threads) {
		map_set(&tids, read_own_tid(thread->key), thread->key);
		if (thread->is_still_blocked && thread->reason &&
		    strcmp(thread->reason, "lock") == 0)
			map_set(&switches, thread->key, count_switches(thread->key));
	}

	map_each(entry, switches) {
		struct dumped_thread *thread = map_find(&dump->threads, entry->key);
		struct system_call call = read_call(thread->key);
		if (call.number == SYS_futex)
			thread->owner = find_futex_owner(dump, tids, thread, call);
		else if (call.number == SYS_flock || call.number == SYS_fcntl)
			thread->owner = find_file_owner(thread);
	}

	// Locks that were read at different moments can seem to form a cycle. So an owner counts
	// only if its waiter has stayed blocked throughout.
	map_each(entry, switches)
		if (read_call(entry->key).number < 0 || count_switches(entry->key) != entry->value)
			map_find(&dump->threads, entry->key)->owner = (struct lock_owner){ 0 };
	map_free(&tids);
	map_free(&switches);
	find_deadlocks(dump);
}
