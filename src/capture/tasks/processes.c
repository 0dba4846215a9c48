#include "capture/tasks/processes.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/tasks/cgroups.h"
#include "capture/tasks/exec.h"
#include "capture/tasks/titles.h"

// The latest threads to go are remembered, in this many slots and for this long.
#define GONE_SLOTS 251
#define GONE_TIME SECOND

struct processes {
	const struct settings *settings;
	struct files *files;
	struct cgroup_paths *cgroups; // once there is a process
	const struct capture_sink *sink;
	struct cpu_counters *counters;
	// It owns the threads, and through them the processes.
	MAP(PAIR(uint64_t, struct thread *)) by_task;
	MAP(PAIR(uint32_t, struct process *)) by_pid; // to the latest process with each PID
	uint64_t last_process_id, last_thread_id;
	bool has_stopped;
	struct record_header gone[GONE_SLOTS];
};

struct processes *processes_create(const struct settings *settings, struct files *files,
				   const struct capture_sink *sink, struct cpu_counters *counters)
{
	struct processes *processes = NEW(struct processes);
	*processes = (struct processes){
		.settings = settings, .files = files, .sink = sink, .counters = counters
	};
	return processes;
}

// Its program has ended or been replaced.
static void forget_image(struct process *process)
{
	if (process->generated_code)
		jit_names_finish(process->generated_code->jit_names);
	object_release(TAKE(process->generated_code));
	object_release(TAKE(process->inherited_code));
	address_space_release(TAKE(process->space));
	process->has_own_image = true;
}

static void thread_destroy(struct processes *processes, struct thread *thread)
{
	struct process *process = thread->process;
	array_free(&thread->arguments);
	array_free(&thread->environment);
	free(thread);
	if (--process->thread_count)
		return;

	if (map_get(&processes->by_pid, process->pid) == process)
		map_remove(&processes->by_pid, process->pid);
	forget_image(process);
	free(process->name);
	free(process->title);
	free(process->first_argument);
	free(process->cgroup);
	free(process);
}

void processes_destroy(struct processes *processes)
{
	if (!processes)
		return;
	map_each(entry, processes->by_task)
		thread_destroy(processes, entry->value);
	map_free(&processes->by_task);
	map_free(&processes->by_pid);
	cgroup_paths_destroy(processes->cgroups);
	free(processes);
}

static void emit(const struct processes *processes, enum event_kind kind, int64_t time_ns,
		 const struct thread *thread, const struct exec *exec)
{
	if (processes->sink->event)
		processes->sink->event(processes->sink->context,
				       &(struct event){ kind, time_ns, thread, exec });
}

static void count(struct processes *processes, const struct record_header *header, unsigned counter)
{
	processes->counters[header->cpu].value[counter]++;
}

static void process_rename(struct process *process, char *name)
{
	free(process->name);
	process->name = name;
}

static void note_first_argument(const struct processes *processes, struct process *process,
				const struct exec *exec)
{
	free(TAKE(process->title));
	free(TAKE(process->first_argument));
	if (!processes->settings->with_titles || !exec->arguments.size)
		return;
	process->title =
		exec->is_earlier ? title_from_arguments(exec->arguments, exec->path) : NULL;
	if (!process->title)
		process->first_argument = string_format("%.*s", TITLE_SIZE, exec->arguments.bytes);
}

static bool is_same_title(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "") == 0;
}

static void note_title(struct processes *processes, struct thread *thread, const char *text,
		       int64_t time_ns)
{
	struct process *process = thread->process;
	OWNED(free) char *title = title_from_change(process->first_argument, text);
	// Without the original, a title cannot be told from it.
	if ((!process->first_argument && !process->title) || is_same_title(title, process->title))
		return;
	SWAP(process->title, title);
	emit(processes, EVENT_TITLE, time_ns, thread, NULL);
}

static void note_cgroup(struct processes *processes, struct process *process, uint64_t id)
{
	if (!id || process->cgroup_id == id)
		return;
	processes->cgroups = processes->cgroups ?: cgroup_paths_create();
	const char *path = cgroup_paths_find(processes->cgroups, id);
	free(process->cgroup);
	process->cgroup = path ? string_copy(path) : NULL;
	process->cgroup_id = id;
}

static struct process *find_exactly(struct processes *processes, const struct task_identity *who)
{
	struct process *process = map_get(&processes->by_pid, who->pid);
	return process && process->identity_ns == who->process_start_ns ? process : NULL;
}

struct process *processes_find(struct processes *processes, uint32_t pid)
{
	struct process *process = map_get(&processes->by_pid, pid);
	return process && !process->end_ns ? process : NULL;
}

bool processes_are_running(const struct processes *processes)
{
	map_each(entry, processes->by_pid)
		if (!entry->value->end_ns)
			return true;
	return false;
}

// The process that this one was forked from, if both still run the same program.
static struct process *find_original(struct processes *processes, const struct process *copy)
{
	struct process *parent = processes_find(processes, copy->parent_pid);
	return !copy->has_own_image && parent && parent->id == copy->parent_id &&
			       parent->program_start_ns <= copy->start_ns
		       ? parent
		       : NULL;
}

struct object *processes_generated_code(struct processes *processes, struct process *process)
{
	if (process->generated_code)
		return process->generated_code;
	// A child may be the first to run what its parent generated.
	struct process *original = find_original(processes, process);
	if (original && !original->generated_code)
		original->generated_code = files_create_generated_code(processes->files, original,
								       original->inherited_code);
	process->generated_code = files_create_generated_code(processes->files, process,
							      original ? original->generated_code
								       : process->inherited_code);
	return process->generated_code;
}

static void handle_mappings(struct processes *processes, const struct thread *thread,
			    const struct mappings_record *record, size_t size)
{
	struct process *process = thread->process;
	size_t count =
		(size - offsetof(struct mappings_record, ranges)) / sizeof(struct code_range);
	for (const struct code_range *range = record->ranges; range < record->ranges + count;
	     range++) {
		struct object *object = files_find_mapped(processes->files, thread, range)
						?: processes_generated_code(processes, process);
		struct mapping mapping = { range->start, range->end,
					   object->kind == OBJECT_ANONYMOUS ? range->start
					   : object->kind == OBJECT_FILE    ? range->file_offset
									    : 0,
					   object };
		if (!address_space_has(process->space, mapping))
			address_space_add(&process->space, mapping);
	}
}

static struct process *process_create(struct processes *processes,
				      const struct start_record *record, enum process_origin origin)
{
	const struct task_identity *who = &record->header.who;
	struct process *parent = find_exactly(processes, &record->parent);
	bool is_forked = origin == ORIGIN_FORK || origin == ORIGIN_VFORK;

	struct process *process = NEW(struct process);
	*process = (struct process){
		.id = ++processes->last_process_id,
		.parent_id = parent ? parent->id : 0,
		.pid = who->pid,
		.parent_pid = record->parent.pid,
		.origin = origin,
		.is_command = record->is_command,
		.is_kernel_thread = record->is_kernel_thread,
		.name = string_copy(parent && is_forked ? parent->name : record->name),
		.start_ns = (int64_t)who->process_start_ns,
		.identity_ns = who->process_start_ns,
		.mount_namespace = record->mount_namespace,
		.has_own_image = !is_forked,
		.own_pid = record->own_pid,
		.uid = record->uid,
		.program_start_ns = (int64_t)who->process_start_ns,
	};
	map_set(&processes->by_pid, process->pid, process);
	note_cgroup(processes, process, record->cgroup_id);

	if (parent && is_forked) {
		struct object *code = parent->generated_code ?: parent->inherited_code;
		process->inherited_code = code ? object_hold(code) : NULL;
		process->space = address_space_hold(parent->space);
		process->title = parent->title ? string_copy(parent->title) : NULL;
		process->first_argument =
			parent->first_argument ? string_copy(parent->first_argument) : NULL;
	}
	return process;
}

static void describe_earlier_exec(struct processes *processes, const struct thread *thread)
{
	struct process *process = thread->process;
	CLEANUP(exec_storage_deinit) struct exec_storage storage = { 0 };
	struct exec exec;
	if (exec_from_procfs(procfs_live_thread((pid_t)process->pid), processes->settings, &storage,
			     &exec)) {
		process_rename(process, exec_program_name(exec.path, process->name));
		note_first_argument(processes, process, &exec);
		emit(processes, EVENT_EXEC, process->start_ns, thread, &exec);
	}
}

// If the exit record was lost, the time at which the task was freed stands in for it.
static void note_freed(struct thread *thread, int64_t time_ns)
{
	struct process *process = thread->process;
	thread->end_ns = thread->end_ns ?: time_ns;
	if (!process->end_ns && process->thread_count == 1) {
		process->end_ns = thread->end_ns;
		process->wait_status = WAIT_STATUS_UNKNOWN;
	}
}

static struct thread *thread_start(struct processes *processes, const struct start_record *record,
				   enum process_origin origin)
{
	const struct task_identity *who = &record->header.who;
	struct process *process = find_exactly(processes, who);
	bool starts_process = !process;

	struct thread *thread = NEW(struct thread);
	thread->id = ++processes->last_thread_id;
	thread->tid = who->tid;
	thread->who = *who;
	thread->process = process ?: process_create(processes, record, origin);
	thread->process->thread_count++;
	thread->start_ns = (int64_t)record->start_ns;
	thread->reported = record->usage;
	memcpy(thread->name, record->name, sizeof(thread->name) - 1);

	// The kernel has reused the task, so the record of the old one's end was lost.
	struct thread *stale = map_get(&processes->by_task, who->task);
	if (stale) {
		note_freed(stale, (int64_t)record->header.time_ns);
		emit(processes, EVENT_USAGE, (int64_t)record->header.time_ns, stale, NULL);
		thread_destroy(processes, stale);
	}
	map_set(&processes->by_task, who->task, thread);

	emit(processes, starts_process ? EVENT_PROCESS_START : EVENT_THREAD_START, thread->start_ns,
	     thread, NULL);
	if (starts_process && origin == ORIGIN_EARLIER)
		describe_earlier_exec(processes, thread);
	return thread;
}

struct thread *processes_find_thread(struct processes *processes, const struct task_identity *who)
{
	struct thread *thread = map_get(&processes->by_task, who->task);
	return thread && thread->process->identity_ns == who->process_start_ns ? thread : NULL;
}

struct thread *processes_thread(struct processes *processes, const struct record_header *header)
{
	struct thread *thread = processes_find_thread(processes, &header->who);
	if (thread)
		return thread;

	struct start_record made_up = { .header = *header,
					.start_ns = header->who.process_start_ns,
					.name = "[unknown]" };
	return thread_start(processes, &made_up, ORIGIN_UNSEEN);
}

bool processes_is_late(struct processes *processes, const struct record_header *header)
{
	struct record_header *gone = &processes->gone[header->who.task % GONE_SLOTS];
	bool is_same = memcmp(&gone->who, &header->who, sizeof(gone->who)) == 0;
	// A thread can come back into scope, and a new one can have the same task and TID.
	if (is_same && (header->type == RECORD_ADOPTED || header->type == RECORD_START))
		gone->time_ns = 0;
	if (header->type == RECORD_GONE)
		*gone = *header;
	else if (is_same && gone->time_ns)
		return header->time_ns < gone->time_ns + GONE_TIME;
	return false;
}

static void handle_start(struct processes *processes, const struct start_record *record)
{
	if (record->header.type == RECORD_ADOPTED) {
		thread_start(processes, record, ORIGIN_EARLIER);
	} else {
		count(processes, &record->header, COUNTER_STARTS);
		thread_start(processes, record, record->shares_memory ? ORIGIN_VFORK : ORIGIN_FORK);
	}
}

static void handle_exec(struct processes *processes, struct thread *thread,
			const struct exec_record *record, size_t size)
{
	struct process *process = thread->process;
	CLEANUP(exec_storage_deinit) struct exec_storage storage = { 0 };
	struct exec exec = exec_from_record(record, size, thread, processes->settings, &storage);

	if (!exec.error) {
		thread->tid = record->header.who.tid;
		memcpy(thread->name, record->name, sizeof(thread->name) - 1);
		process_rename(process, exec_program_name(exec.path, thread->name));
		note_first_argument(processes, process, &exec);
		process->inherited_rss_bytes = record->max_rss_pages
					       << processes->settings->page_shift;
		process->is_kernel_thread = false;
		process->pipes = record->pipes;
		process->uid = record->uid;
		note_cgroup(processes, process, record->cgroup_id);
		process->program_start_ns = (int64_t)record->header.time_ns;
		process->mount_namespace = record->mount_namespace;
		forget_image(process);
	}
	if (exec.arguments.is_cut || exec.environment.is_cut)
		count(processes, &record->header, COUNTER_ARGUMENTS_CUT);
	count(processes, &record->header, exec.error ? COUNTER_FAILED_EXECS : COUNTER_EXECS);
	emit(processes, exec.error ? EVENT_FAILED_EXEC : EVENT_EXEC,
	     (int64_t)record->header.time_ns, thread, &exec);
}

static void handle_rename(struct processes *processes, struct thread *thread,
			  const struct rename_record *record)
{
	memcpy(thread->name, record->name, sizeof(thread->name) - 1);
	if (thread->process->is_kernel_thread)
		process_rename(thread->process, string_copy(thread->name));
	count(processes, &record->header, COUNTER_RENAMES);
	emit(processes, EVENT_RENAME, (int64_t)record->header.time_ns, thread, NULL);
}

static void note_usage(const struct processes *processes, struct thread *thread,
		       const struct usage_record *record)
{
	struct process *process = thread->process;
#define X(field)                                                                        \
	if (!thread->has_final_usage && record->usage.field > thread->reported.field) { \
		thread->usage.field += record->usage.field - thread->reported.field;    \
		process->usage.field += record->usage.field - thread->reported.field;   \
		thread->reported.field = record->usage.field;                           \
	}
	USAGE_FIELDS(X)
#undef X
	// The kernel settles the peak only when a process ends.
	uint64_t peak = record->max_rss_pages << processes->settings->page_shift;
	if (record->header.type == RECORD_GONE && !record->is_freed && thread->tid == process->pid)
		peak = process->end_ns
			       ? peak
			       : procfs_status(procfs_live_thread((pid_t)process->pid), "VmHWM")
					 << 10;
	if (peak > process->max_rss_bytes)
		process->max_rss_bytes = peak;
}

static void handle_exit(struct processes *processes, struct thread *thread,
			const struct usage_record *record)
{
	struct process *process = thread->process;
	thread->end_ns = (int64_t)record->header.time_ns;
	note_usage(processes, thread, record);

	bool ends_process = record->ends_process && !process->end_ns;
	if (ends_process) {
		int status = process->wait_status = record->wait_status;
		process->end_ns = thread->end_ns;
		note_cgroup(processes, process, record->cgroup_id);
		// Many programs close their pipes before they exit, so those seen at the exec are
		// preferred. A subshell has no exec, and gets the ones seen now.
		process->pipes.input = process->pipes.input ?: record->pipes.input;
		process->pipes.output = process->pipes.output ?: record->pipes.output;
		process->oom_killed =
			record->oom_victim && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
		if (process->generated_code)
			jit_names_finish(process->generated_code->jit_names);
	}
	count(processes, &record->header, COUNTER_EXITS);
	emit(processes, ends_process ? EVENT_PROCESS_EXIT : EVENT_THREAD_EXIT, thread->end_ns,
	     thread, NULL);
}

static void handle_gone(struct processes *processes, struct thread *thread,
			const struct usage_record *record)
{
	if (record->is_freed)
		note_freed(thread, (int64_t)record->header.time_ns);
	note_usage(processes, thread, record);
	emit(processes, EVENT_USAGE, (int64_t)record->header.time_ns, thread, NULL);
	map_remove(&processes->by_task, record->header.who.task);
	thread_destroy(processes, thread);
}

void processes_handle(struct processes *processes, const struct record_header *header, size_t size)
{
	const void *record = header;
	if (header->type == RECORD_START || header->type == RECORD_ADOPTED) {
		handle_start(processes, record);
		return;
	}

	struct thread *thread = processes_thread(processes, header);
	switch (header->type) {
	case RECORD_FILE:
		files_describe(processes->files, record, size);
		break;
	case RECORD_MAPPINGS:
		handle_mappings(processes, thread, record, size);
		break;
	case RECORD_STRINGS:
		exec_add_strings(thread, record, size);
		break;
	case RECORD_EXEC:
	case RECORD_FAILED_EXEC:
		handle_exec(processes, thread, record, size);
		break;
	case RECORD_RENAME:
		handle_rename(processes, thread, record);
		break;
	case RECORD_TITLE:
		note_title(processes, thread, ((const struct title_record *)record)->text,
			   (int64_t)header->time_ns);
		break;
	case RECORD_QUOTA:
		thread->process->quotas = ((const struct quota_record *)record)->quotas;
		thread->process->quotas_ns = (int64_t)header->time_ns;
		break;
	case RECORD_EXIT:
		handle_exit(processes, thread, record);
		break;
	case RECORD_USAGE:
		note_usage(processes, thread, record);
		if (processes->has_stopped)
			thread->has_final_usage = true;
		else if (thread->was_sampled ||
			 memcmp(&thread->usage, &(struct usage){ 0 }, sizeof(struct usage)) != 0)
			emit(processes, EVENT_USAGE_SO_FAR, (int64_t)header->time_ns, thread, NULL);
		break;
	case RECORD_GONE:
		handle_gone(processes, thread, record);
		break;
	default:
		break;
	}
}

void processes_note_sample(struct processes *processes, struct thread *thread, uint64_t cgroup_id)
{
	thread->was_sampled = true;
	note_cgroup(processes, thread->process, cgroup_id);
}

struct u64_array processes_tasks(const struct processes *processes, bool only_sampled)
{
	struct u64_array tasks = { 0 };
	map_each(entry, processes->by_task)
		if (entry->value->was_sampled || !only_sampled)
			array_push(&tasks, entry->key);
	return tasks;
}

void processes_read_titles(struct processes *processes, struct programs *programs, int64_t since_ns)
{
	map_each(entry, processes->by_task) {
		struct thread *thread = entry->value;
		struct process *process = thread->process;
		if (thread->tid != process->pid || process->end_ns || process->is_kernel_thread ||
		    process->program_start_ns < since_ns)
			continue;
		pid_t reader = thread->end_ns ? procfs_live_thread((pid_t)process->pid)
					      : (pid_t)process->pid;
		OWNED(free) char *text = procfs_read("/proc/%d/cmdline", reader);
		OWNED(free)
		char *title = text ? title_from_change(process->first_argument, text) : NULL;
		if (title && !is_same_title(title, process->title) &&
		    programs_confirm_title(programs, &thread->who, process->program_start_ns))
			note_title(processes, thread, text, monotonic_ns());
	}
}

void processes_note_stop(struct processes *processes)
{
	processes->has_stopped = true;
}

void processes_restart_usage(struct processes *processes)
{
	map_each(entry, processes->by_task) {
		entry->value->was_sampled = false;
		entry->value->usage = entry->value->process->usage = (struct usage){ 0 };
	}
}
