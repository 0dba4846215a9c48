#include "capture/tasks/scope.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "bpf/wait_records.h"
#include "capture/tasks/cgroups.h"

// Room for tasks that start while recording, or have exited and wait to be freed.
#define TASK_HEADROOM 32768
// The most passes over /proc. A process tree that still has new tasks after these is recorded as
// found.
#define SEARCH_LIMIT 8

static struct ember_error *check_procfs(void)
{
	char self[32] = "";
	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		return error_new(ENOENT,
				 "/proc is missing or belongs to another PID namespace; mount it "
				 "afresh, as unshare --mount-proc does");
	return NULL;
}

// The fourth field of /proc/loadavg is "RUNNING/ALL".
static uint32_t count_tasks(void)
{
	OWNED(free) char *load = procfs_read("/proc/loadavg");
	const char *slash = load ? strchr(load, '/') : NULL;
	return slash ? (uint32_t)strtoul(slash + 1, NULL, 10) : 0;
}

struct ember_error *scope_configure(const struct ember_capture_options *options,
				    struct programs_options *programs)
{
	int kinds = !!options->pid_count + !!options->cgroup + options->all_processes;
	if (kinds > 1)
		return error_new(
			EINVAL,
			"give only one of a list of processes, a cgroup, and all processes");
	if (options->no_children && !options->pid_count)
		return error_new(EINVAL, "--no-children is for the processes of -p");
	TRY(check_procfs());

	struct stat status;
	if (stat("/proc/self/ns/pid", &status) < 0)
		return error_errno("cannot identify our PID namespace");
	programs->settings.pid_namespace = (uint32_t)status.st_ino;
	programs->settings.all_tasks = options->all_processes;
	programs->settings.without_children = options->no_children;
	programs->reports_mappings = options->pid_count || (kinds && options->off_cpu);
	programs->task_limit = TASK_HEADROOM + (kinds ? count_tasks() : 0);
	return options->cgroup ? cgroup_find(options->cgroup, &programs->settings.cgroup_id) : NULL;
}

struct search {
	struct programs *programs;
	const struct scope_helpers *helpers;
	enum adopt_mode mode;
	bool with_children, with_mappings, with_waits, found_new;
	struct pid_array adopted;
};

static void drain(const struct search *search)
{
	search->helpers->drain(search->helpers->context);
}

static void report_mapping(void *context, const struct mapping_report *mapping)
{
	struct search *search = context;
	programs_report_mapping(search->programs, (pid_t)mapping->pid, mapping->start);
	drain(search);
}

static struct ember_error *adopt_process(struct search *search, pid_t pid)
{
	OWNED_ARRAY struct pid_array threads = procfs_threads(pid);
	bool is_in_scope = false, is_new = false;
	array_each(tid, threads) {
		enum adoption adoption;
		TRY(programs_adopt(search->programs, *tid, search->mode, &adoption));
		is_new |= adoption == ADOPTION_NEW;
		is_in_scope |= is_new || adoption == ADOPTION_KNOWN;
		if (is_in_scope && search->with_waits)
			programs_inspect_thread(search->programs, *tid, WAIT_ADOPT);
		drain(search);
	}
	search->found_new |= is_new;
	if (is_in_scope && (is_new || search->mode == ADOPT_IF_COVERED))
		array_push(&search->adopted, pid);
	return NULL;
}

// A thread that is already blocked is unwound from user space, so no sample brings its mappings.
// Those also show an interpreter ahead of its first stack. This is slow, so it is left until all
// are in scope, and their waits are being timed.
static void describe_process(struct search *search, pid_t pid)
{
	procfs_each_code_mapping(procfs_live_thread(pid), report_mapping, search);
	if (search->mode == ADOPT_AND_FOLLOW)
		search->helpers->meet(search->helpers->context, pid);
	OWNED_ARRAY struct pid_array threads = ARRAY_IF(search->with_waits, procfs_threads(pid));
	array_each(tid, threads) {
		programs_inspect_thread(search->programs, *tid, WAIT_SEND_REGISTERS);
		drain(search);
	}
}

struct family {
	pid_t key;
	ARRAY(pid_t) children;
	bool is_adopted;
};
DEFINE_MAP(family_map, struct family);

static void families_free(struct family_map *families)
{
	map_each(family, *families)
		array_free(&family->children);
	map_free(families);
}

static struct family *family_of(struct family_map *families, pid_t pid)
{
	return map_obtain(families, pid);
}

// Parents go before their children, so that each child finds its parent already known.
static struct ember_error *adopt_trees(struct search *search, const pid_t *roots, size_t root_count)
{
	CLEANUP(families_free) struct family_map families = { 0 };
	OWNED_ARRAY struct pid_array all = procfs_processes();
	array_each(pid, all) {
		struct family *family = family_of(&families, (pid_t)procfs_status(*pid, "PPid"));
		array_push(&family->children, *pid);
	}

	OWNED_ARRAY ARRAY(pid_t) queue = { 0 };
	for (size_t i = 0; i < root_count; i++)
		array_push(&queue, roots[i]);
	for (size_t i = 0; i < queue.count; i++) {
		struct family *family = family_of(&families, queue.items[i]);
		if (family->is_adopted)
			continue;
		family->is_adopted = true;
		TRY(adopt_process(search, queue.items[i]));
		array_each(child, ARRAY_IF(search->with_children, family->children))
			array_push(&queue, *child);
	}
	return NULL;
}

struct ember_error *scope_adopt(const struct ember_capture_options *options,
				struct programs *programs, const struct scope_helpers *helpers)
{
	struct search search = { programs,
				 helpers,
				 .mode = options->pid_count ? ADOPT_AND_FOLLOW : ADOPT_IF_COVERED,
				 .with_children = !options->no_children,
				 .with_mappings =
					 options->off_cpu || (options->pid_count && helpers->meet),
				 .with_waits = options->off_cpu };
	// PID 0 is the parent of everything that has no other.
	struct ember_error *error = options->cgroup || options->all_processes
					    ? adopt_trees(&search, &(pid_t){ 0 }, 1)
					    : NULL;

	// A task may fork between being listed and being adopted, so search until nothing is new.
	search.found_new = options->pid_count;
	for (int i = 0; i < SEARCH_LIMIT && search.found_new && !error; i++) {
		search.found_new = false;
		error = adopt_trees(&search, options->pids, options->pid_count);
	}
	helpers->note_complete(helpers->context);
	array_each(pid, ARRAY_IF(search.with_mappings && !error, search.adopted))
		describe_process(&search, *pid);
	array_free(&search.adopted);
	return error;
}
