#include "recorder/event_writer.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/text_pool.h"
#include "capture/tasks/exec.h"

// With EXECS_BRIEF, longer arguments are written once, and not remembered for later files.
#define KEPT_ARGUMENTS_LIMIT 16384

struct kept_exec {
	char *path, *directory, *arguments, *environment;
	struct char_array bytes; // of the arguments, if their JSON is not exact
	int64_t time_ns;
	uint32_t uid;
	bool is_cut;
	bool is_inherited; // it is that of an ancestor
};

// A short process changes several times between two commits, and is written once.
struct known_process {
	uint64_t key; // the capture's id
	uint32_t row, parent_row; // 0 while it is not in this file
	bool is_changed, is_carried_over;
	struct process copy; // owns its name and cgroup; its other pointers must not be used
	struct kept_exec exec;
	char *title; // redacted
};

struct known_thread {
	uint64_t key;
	uint32_t row, process_row;
	bool is_changed;
	uint64_t cgroup_id;
	struct thread copy;
};

struct quota_row {
	struct quota_key {
		uint64_t cgroup_id, parent_row;
	} key;
	struct cpu_quota written;
	int64_t seen_ns;
};

struct event_writer {
	struct store *store;
	struct redactor *redactor;
	enum exec_memory memory;
	int64_t origin_ns;
	uint32_t last_process, last_thread;
	MAP(struct known_process) processes;
	MAP(struct known_thread) threads; // of those in this file
	MAP(PAIR(uint64_t, uint32_t)) gone_wakers; // their rows in this file
	struct text_pool *cgroup_texts;
	struct text_array cgroups;
	MAP(struct quota_row) quotas;
};

struct event_writer *event_writer_create(struct store *store, struct redactor *redactor,
					 enum exec_memory memory)
{
	struct event_writer *writer = NEW(struct event_writer);
	writer->store = store;
	writer->redactor = redactor;
	writer->memory = memory;
	return writer;
}

static void kept_exec_deinit(struct kept_exec *exec)
{
	free(exec->path);
	free(exec->directory);
	free(exec->arguments);
	free(exec->environment);
	array_free(&exec->bytes);
}

static void known_process_deinit(struct known_process *known)
{
	free(known->copy.name);
	free(known->copy.cgroup);
	kept_exec_deinit(&known->exec);
	free(known->title);
}

void event_writer_begin(struct event_writer *writer, int64_t origin_ns)
{
	writer->origin_ns = origin_ns;
	writer->last_process = writer->last_thread = 0;
	map_each(known, writer->processes) {
		known->row = known->parent_row = 0;
		known->is_carried_over = true;
		known->copy.usage = (struct usage){ 0 };
	}
	map_free(&writer->threads);
	map_free(&writer->gone_wakers);
	map_free(&writer->quotas);
	array_free(&writer->cgroups);
	text_pool_destroy(TAKE(writer->cgroup_texts));
}

void event_writer_destroy(struct event_writer *writer)
{
	if (!writer)
		return;
	event_writer_begin(writer, 0);
	map_each(known, writer->processes)
		known_process_deinit(known);
	map_free(&writer->processes);
	free(writer);
}

static struct value time_value(const struct event_writer *writer, int64_t time_ns)
{
	return INTEGER(time_ns - writer->origin_ns);
}

static struct value end_value(const struct event_writer *writer, int64_t end_ns)
{
	return INTEGER_IF(end_ns, end_ns - writer->origin_ns);
}

static void write_exec(struct event_writer *writer, uint32_t process, const struct kept_exec *exec,
		       bool is_earlier)
{
	struct store *store = writer->store;
	STORE_ROW(store, "exec", { "process_id", INTEGER(process) },
		  { "time_ns", time_value(writer, exec->time_ns) },
		  { "path_id", store_string(store, exec->path) },
		  { "cwd_id", store_string(store, exec->directory) }, { "uid", INTEGER(exec->uid) },
		  { "argv", TEXT(exec->arguments) },
		  { "argv_bytes", BLOB(exec->bytes.items, exec->bytes.count) },
		  { "env", TEXT(exec->environment) }, { "is_cut", INTEGER(exec->is_cut) },
		  { "is_earlier", INTEGER(is_earlier) });
}

// A parent's row comes before its child's.
static void give_rows(struct event_writer *writer, struct known_process *process)
{
	OWNED_ARRAY ARRAY(struct known_process *) line = { 0 };
	for (; process && !process->row;
	     process = map_find(&writer->processes, process->copy.parent_id))
		array_push(&line, process);
	for (uint32_t parent_row = process ? process->row : 0; line.count;
	     parent_row = process->row) {
		process = array_pop(&line);
		process->row = ++writer->last_process;
		process->parent_row = parent_row;
		process->is_changed = true;
		if (process->exec.path && !(process->exec.is_inherited && parent_row))
			write_exec(writer, process->row, &process->exec, true);
	}
}

static struct known_thread *note_change(struct event_writer *writer, const struct thread *thread)
{
	const struct process *process = thread->process;
	struct known_process *known = map_obtain(&writer->processes, process->id);
	free(known->copy.name);
	free(known->copy.cgroup);
	known->copy = *process;
	known->copy.name = string_copy(process->name);
	known->copy.cgroup = process->cgroup ? string_copy(process->cgroup) : NULL;
	known->is_changed = true;
	give_rows(writer, known);

	uint32_t row = map_entry(&writer->threads, thread->id).row ?: ++writer->last_thread;
	return map_put(&writer->threads, (struct known_thread){ thread->id, row, known->row, true,
								process->cgroup_id, *thread });
}

uint32_t event_writer_thread(struct event_writer *writer, const struct thread *thread)
{
	if (!thread->id)
		return 0;
	const struct known_thread *known = map_find(&writer->threads, thread->id);
	return (known && known->cgroup_id == thread->process->cgroup_id
			? known
			: note_change(writer, thread))
		->row;
}

uint32_t event_writer_gone_waker(const struct event_writer *writer, uint64_t thread_id)
{
	return map_get(&writer->gone_wakers, thread_id);
}

static struct string_array safe_strings(struct event_writer *writer, struct string_list list)
{
	OWNED_ARRAY struct string_array strings = string_list_split(list);
	return redact_arguments(writer->redactor, strings.items, strings.count);
}

// Gives the strings as JSON. If a byte had to be escaped, `ret_bytes` gets them all as they were.
static char *strings_json(struct string_array strings, struct char_array *ret_bytes)
{
	bool is_exact = true;
	OWNED(json_decref) json_t *array = json_texts(strings.items, strings.count);
	for (size_t i = 0; i < strings.count; i++)
		is_exact &=
			json_string_length(json_array_get(array, i)) == strlen(strings.items[i]);
	array_each(string, ARRAY_IF(ret_bytes && !is_exact, strings))
		stpcpy(array_extend(ret_bytes, strlen(*string) + 1), *string);
	return json_dumps(array, JSON_COMPACT);
}

static void add_exec(struct event_writer *writer, const struct event *event,
		     struct known_process *process)
{
	const struct exec *exec = event->exec;
	CLEANUP(strings_free)
	struct string_array variables = safe_strings(writer, exec->environment);
	CLEANUP(strings_free) struct string_array arguments = safe_strings(writer, exec->arguments);
	CLEANUP(kept_exec_deinit)
	struct kept_exec kept = {
		.path = string_copy(exec->path),
		.directory = exec->directory ? string_copy(exec->directory) : NULL,
		.environment = exec->environment.bytes ? strings_json(variables, NULL) : NULL,
		.time_ns = event->time_ns,
		.uid = exec->uid,
		.is_cut = exec->arguments.is_cut || exec->environment.is_cut,
	};
	kept.arguments = exec->arguments.bytes ? strings_json(arguments, &kept.bytes) : NULL;
	write_exec(writer, process->row, &kept, exec->is_earlier);
	if (writer->memory == EXECS_BRIEF) {
		free(TAKE(kept.environment));
		array_free(&kept.bytes);
		if (exec->arguments.size > KEPT_ARGUMENTS_LIMIT) {
			free(TAKE(kept.arguments));
			kept.is_cut = true;
		}
	}
	if (writer->memory != EXECS_FORGOTTEN)
		SWAP(process->exec, kept);
}

// A daemon never execs, and the parent that did is soon gone.
static void inherit_exec(struct event_writer *writer, struct known_process *child)
{
	const struct known_process *parent = map_find(&writer->processes, child->copy.parent_id);
	if (!parent || !parent->exec.path || child->copy.has_own_image)
		return;
	const struct kept_exec *exec = &parent->exec;
	child->exec = (struct kept_exec){
		.path = string_copy(exec->path),
		.directory = exec->directory ? string_copy(exec->directory) : NULL,
		.arguments = exec->arguments ? string_copy(exec->arguments) : NULL,
		.time_ns = child->copy.start_ns,
		.uid = exec->uid,
		.is_cut = exec->is_cut,
		.is_inherited = true,
	};
}

// Returns the row of the innermost quota, or 0.
static uint32_t write_quotas(struct event_writer *writer, const struct process *process)
{
	uint32_t row = 0;
	for (size_t i = QUOTA_LIMIT; i-- > 0;) {
		const struct cpu_quota *quota = &process->quotas.each[i];
		if (!quota->quota_us)
			continue;
		struct quota_key key = { quota->cgroup_id, row };
		row = (uint32_t)map_intern(&writer->quotas, key) + 1;
		struct quota_row *known = map_find(&writer->quotas, key);
		// A parent that slept through a change still has the value from before.
		if (process->quotas_ns < known->seen_ns)
			continue;
		known->seen_ns = process->quotas_ns;
		if (memcmp(&known->written, quota, sizeof(*quota)) == 0)
			continue;
		known->written = *quota;
		STORE_REPLACING(writer->store, "cpu_quota", { "id", INTEGER(row) },
				{ "parent_id", store_id((uint32_t)key.parent_row) },
				{ "cgroup_inode", INTEGER(quota->cgroup_id) },
				{ "quota_ns", INTEGER(quota->quota_us * MICROSECOND) },
				{ "period_ns", INTEGER(quota->period_us * MICROSECOND) });
	}
	return row;
}

static void write_process(struct event_writer *writer, struct known_process *known)
{
	const struct process *process = &known->copy;
	const struct usage *usage = &process->usage;
	uint64_t system_ns = usage_system_ns(usage);
	uint32_t quota = write_quotas(writer, process);
	known->is_changed = false;
	if (process->cgroup &&
	    text_pool_number(&writer->cgroup_texts, process->cgroup) == writer->cgroups.count)
		array_push(&writer->cgroups, text_pool_add(&writer->cgroup_texts, process->cgroup));
	STORE_REPLACING(
		writer->store, "process", { "id", INTEGER(known->row) },
		{ "parent_id", store_id(known->parent_row) }, { "pid", INTEGER(process->pid) },
		{ "name_id", store_string(writer->store, process->name) },
		{ "origin", INTEGER(known->is_carried_over ? ORIGIN_EARLIER : process->origin) },
		{ "is_command", INTEGER(process->is_command) },
		{ "start_ns", time_value(writer, process->start_ns) },
		{ "end_ns", end_value(writer, process->end_ns) },
		{ "wait_status",
		  INTEGER_IF(process->end_ns && process->wait_status != WAIT_STATUS_UNKNOWN,
			     process->wait_status) },
		{ "oom_killed", INTEGER(process->oom_killed) },
		{ "user_ns", INTEGER(usage->cpu_ns - system_ns) },
		{ "system_ns", INTEGER(system_ns) }, { "runnable_ns", INTEGER(usage->runnable_ns) },
		{ "max_rss_bytes", INTEGER(process->max_rss_bytes) },
		{ "max_rss_inherited", INTEGER(process_peak_is_inherited(process)) },
		{ "minor_faults", INTEGER(usage->minor_faults) },
		{ "major_faults", INTEGER(usage->major_faults) },
		{ "voluntary_switches", INTEGER(usage->voluntary_switches) },
		{ "involuntary_switches", INTEGER(usage->involuntary_switches) },
		{ "read_bytes", INTEGER(usage->read_bytes) },
		{ "written_bytes", INTEGER(usage->written_bytes) },
		{ "storage_read_bytes", INTEGER(usage->storage_read_bytes) },
		{ "storage_written_bytes", INTEGER(usage->storage_written_bytes) },
		{ "stdin_pipe", store_id(process->pipes.input) },
		{ "stdout_pipe", store_id(process->pipes.output) },
		{ "cgroup_id", store_string(writer->store, process->cgroup) },
		{ "throttled_ns", INTEGER(usage->throttled_ns) },
		{ "cpu_quota_id", store_id(quota) },
		{ "title_id", store_string(writer->store, known->title) });
}

static void write_thread(struct event_writer *writer, struct known_thread *known)
{
	const struct thread *thread = &known->copy;
	known->is_changed = false;
	STORE_REPLACING(writer->store, "thread", { "id", INTEGER(known->row) },
			{ "process_id", INTEGER(known->process_row) },
			{ "tid", INTEGER(thread->tid) },
			{ "name_id", store_string(writer->store, thread->name) },
			{ "start_ns", time_value(writer, thread->start_ns) },
			{ "end_ns", end_value(writer, thread->end_ns) },
			{ "cpu_ns", INTEGER(thread->usage.cpu_ns) },
			{ "runnable_ns", INTEGER(thread->usage.runnable_ns) },
			{ "throttled_ns", INTEGER(thread->usage.throttled_ns) });
}

static void keep_title(struct event_writer *writer, struct known_process *known, const char *title)
{
	free(TAKE(known->title));
	if (title)
		known->title = writer->redactor ? redact_unquoted(writer->redactor, title)
						: string_copy(title);
}

void event_writer_add(struct event_writer *writer, const struct event *event)
{
	struct store *store = writer->store;
	const struct thread *thread = event->thread;
	struct known_thread *known = note_change(writer, thread);
	struct known_process *process = map_obtain(&writer->processes, thread->process->id);

	if (event->kind == EVENT_PROCESS_START && writer->memory == EXECS_WHOLE)
		inherit_exec(writer, process);
	if (event->kind == EVENT_EXEC)
		add_exec(writer, event, process);
	else if (event->kind == EVENT_FAILED_EXEC)
		STORE_ROW(store, "failed_exec", { "process_id", INTEGER(process->row) },
			  { "time_ns", time_value(writer, event->time_ns) },
			  { "path_id", store_string(store, event->exec->path) },
			  { "errno", INTEGER(event->exec->error) },
			  { "error_id", store_string(store, strerror(event->exec->error)) });
	else if (event->kind == EVENT_RENAME)
		STORE_ROW(store, "renaming", { "thread_id", INTEGER(known->row) },
			  { "time_ns", time_value(writer, event->time_ns) },
			  { "name_id", store_string(store, thread->name) });
	if (event->kind == EVENT_PROCESS_START || event->kind == EVENT_EXEC ||
	    event->kind == EVENT_TITLE)
		keep_title(writer, process, thread->process->title);
	if (event->kind != EVENT_USAGE)
		return;

	write_thread(writer, known);
	if (thread->is_waker)
		map_set(&writer->gone_wakers, thread->id, known->row);
	map_remove(&writer->threads, thread->id);
	if (thread->process->thread_count == 1) {
		write_process(writer, process);
		known_process_deinit(process);
		map_remove(&writer->processes, thread->process->id);
	}
}

void event_writer_flush(struct event_writer *writer)
{
	map_each(known, writer->processes)
		if (known->is_changed)
			write_process(writer, known);
	map_each(known, writer->threads)
		if (known->is_changed)
			write_thread(writer, known);
}

struct text_array event_writer_cgroups(const struct event_writer *writer)
{
	return writer->cgroups;
}
