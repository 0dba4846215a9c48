#include "capture/tasks/node_logs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/files/own_mounts.h"

// A program is looked at often while it starts, and then only for the sake of new workers.
#define YOUNG SECOND
#define YOUNG_INTERVAL (20 * MILLISECOND)
#define OLD_INTERVAL SECOND

// A running program that may be Node. Its name would not tell, as many programs embed it.
struct suspect {
	uint64_t key; // its process's id
	pid_t pid, own_pid;
	char *directory; // at its exec
	int64_t start_ns, due_ns;
	bool has_new_log;
};

struct node_logs {
	const struct user *user;
	struct own_mounts mounts;
	int watch_fd;
	MAP(struct suspect) suspects;
};

struct node_logs *node_logs_create(const struct user *user, int epoll_fd)
{
	struct node_logs *logs = NEW(struct node_logs);
	logs->user = user;
	logs->mounts = own_mounts_find();
	// Without this, a log is only noticed a little later.
	logs->watch_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	inotify_add_watch(logs->watch_fd, ".", IN_CREATE);
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, logs->watch_fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	return logs;
}

static void remove_logs_in(const char *directory, const struct suspect *suspect)
{
	// An older one is another process's, which had the same PID. Files have a coarse clock.
	int64_t earliest_ns =
		clock_ns(CLOCK_REALTIME) - (monotonic_ns() - suspect->start_ns) - 2 * SECOND;
	OWNED(free) char *pattern = string_format("isolate-0x*-%d-v8.log", suspect->own_pid);
	OWNED(closedir) DIR *folder = opendir(directory);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		struct stat status;
		if (fnmatch(pattern, entry->d_name, 0) == 0 &&
		    fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode) && timespec_ns(status.st_mtim) >= earliest_ns)
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
}

static struct ember_error *remove_logs(const struct node_logs *logs, const struct suspect *suspect)
{
	// Node makes its perf map just after the log. Looking for that spares listing a folder for
	// every other program.
	OWNED(free) char *map = string_format("/tmp/perf-%d.map", suspect->own_pid);
	OWNED(free) char *own_map = string_format("/proc/%d/root%s", suspect->pid, map);
	struct stat status;
	if (!suspect->has_new_log && lstat(map, &status) < 0 && lstat(own_map, &status) < 0)
		return NULL;

	OWNED(free) char *current = string_format("/proc/%d/cwd", suspect->pid);
	WITH_RIGHTS_OF(logs->user);
	remove_logs_in(current, suspect);
	// Search the directory that it started in only if that is on an own mount, since the job
	// may be about to unmount any other. Skip it too for a process in another PID namespace,
	// where the log's name may match someone else's.
	CLEANUP(close_fd)
	int first = suspect->directory && suspect->pid == suspect->own_pid
			    ? own_mounts_open_directory(&logs->mounts, suspect->directory)
			    : -1;
	OWNED(free) char *link = string_format("/proc/self/fd/%d", first);
	if (first >= 0)
		remove_logs_in(link, suspect);
	return NULL;
}

static void dismiss(struct node_logs *logs, uint64_t process_id)
{
	struct suspect *suspect = map_find(&logs->suspects, process_id);
	if (!suspect)
		return;
	ember_error_destroy(remove_logs(logs, suspect));
	free(suspect->directory);
	map_remove(&logs->suspects, process_id);
}

void node_logs_destroy(struct node_logs *logs)
{
	if (!logs)
		return;
	while (logs->suspects.count)
		dismiss(logs, logs->suspects.items[0].key);
	map_free(&logs->suspects);
	close_fd(&logs->watch_fd);
	own_mounts_deinit(&logs->mounts);
	free(logs);
}

static bool asks_for_log(struct string_list arguments)
{
	static const char *const flags[] = {
		"--prof",	  "--prof[-_]*",      "--log[-_]code*", "--log",
		"--logfile*",	  "--log[-_]all",     "--log[-_]ic",	"--log[-_]maps*",
		"--log[-_]deopt", "--log[-_]*events", "--ll[-_]prof",	"--perf[-_]*"
	};
	const char *end = arguments.bytes + arguments.size;
	for (const char *word = arguments.bytes;
	     word < end && memchr(word, 0, (size_t)(end - word)); word += strlen(word) + 1)
		for (size_t i = 0; i < COUNT_OF(flags) && word[0] == '-'; i++)
			if (fnmatch(flags[i], word, 0) == 0)
				return true;
	return false;
}

static void add_suspect(struct node_logs *logs, const struct event *event)
{
	const struct process *process = event->thread->process;
	struct string_list arguments = event->exec->arguments;
	OWNED_ARRAY struct char_array line =
		ARRAY_IF(!arguments.bytes, procfs_read_list((pid_t)process->pid, "cmdline"));
	if (line.count > 1)
		arguments = (struct string_list){ .bytes = line.items, .size = line.count };
	if (!arguments.bytes || asks_for_log(arguments))
		return;

	const char *directory = event->exec->directory;
	struct suspect suspect = { .key = process->id,
				   .pid = (pid_t)process->pid,
				   .own_pid = (pid_t)(process->own_pid ?: process->pid),
				   .directory = directory && *directory == '/'
							? string_copy(directory)
							: NULL,
				   .start_ns = event->time_ns };
	map_put(&logs->suspects, suspect);
}

void node_logs_note(struct node_logs *logs, const struct event *event)
{
	if (event->kind == EVENT_EXEC || event->kind == EVENT_PROCESS_EXIT)
		dismiss(logs, event->thread->process->id);
	if (event->kind == EVENT_EXEC && !event->exec->is_earlier)
		add_suspect(logs, event);
}

// Marks each process whose log has just appeared, so that the sweep handles it at once.
static void read_watch(struct node_logs *logs)
{
	char events[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	for (ssize_t size; (size = read(logs->watch_fd, events, sizeof(events))) > 0;) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;
			const char *pid =
				event->len && fnmatch("isolate-0x*-*-v8.log", event->name, 0) == 0
					? strchr(event->name + strlen("isolate-"), '-') + 1
					: NULL;
			map_each(suspect, ARRAY_IF(pid, logs->suspects))
				suspect->has_new_log |= suspect->own_pid == strtol(pid, NULL, 10);
			at += sizeof(*event) + event->len;
		}
	}
}

void node_logs_sweep(struct node_logs *logs)
{
	read_watch(logs);
	int64_t now = monotonic_ns();
	map_each(suspect, logs->suspects) {
		if (!suspect->has_new_log && now < suspect->due_ns)
			continue;
		ember_error_destroy(remove_logs(logs, suspect));
		suspect->has_new_log = false;
		suspect->due_ns =
			now + (now - suspect->start_ns < YOUNG ? YOUNG_INTERVAL : OLD_INTERVAL);
	}
}
