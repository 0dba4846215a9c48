#include "store/event_writer.h"

#include "base/json.h"
#include "base/text.h"
#include "capture/exec.h"

// A short process changes several times between two commits, and is written once.
struct changed_process {
	uint64_t key;
	struct process process; // without what it points to
	struct value name;
};

struct changed_thread {
	uint64_t key, process_id;
	struct thread thread; // likewise
};

struct event_writer {
	struct store *store;
	int64_t origin_ns;
	struct changed_process *processes; // map
	struct changed_thread *threads; // map
};

struct event_writer *event_writer_create(struct store *store, int64_t origin_ns)
{
	struct event_writer *writer = NEW(struct event_writer);
	writer->store = store;
	writer->origin_ns = origin_ns;
	return writer;
}

void event_writer_destroy(struct event_writer *writer)
{
	if (!writer)
		return;
	hmfree(writer->processes);
	hmfree(writer->threads);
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

// Sets `*is_exact` to false if a byte had to be escaped.
static char *strings_json(struct string_list list, bool *is_exact)
{
	if (!list.bytes)
		return NULL;
	OWNED_ARRAY char **strings = string_list_split(list);
	OWNED(json_decref) json_t *array = json_texts(strings, arrlenu(strings));
	for (size_t i = 0; i < arrlenu(strings); i++)
		*is_exact &= json_string_length(json_array_get(array, i)) == strlen(strings[i]);
	return json_dumps(array, JSON_COMPACT);
}

static void write_exec(struct event_writer *writer, const struct event *event)
{
	struct store *store = writer->store;
	const struct exec *exec = event->exec;
	bool is_exact = true;
	OWNED(free) char *arguments = strings_json(exec->arguments, &is_exact);
	OWNED(free) char *environment = strings_json(exec->environment, &(bool){ true });

	STORE(store, "INSERT INTO exec VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	      INTEGER(event->thread->process->id), time_value(writer, event->time_ns),
	      store_string(store, exec->path), store_string(store, exec->directory),
	      INTEGER(exec->uid), TEXT(arguments),
	      BLOB(is_exact ? NULL : exec->arguments.bytes, exec->arguments.size),
	      TEXT(environment), INTEGER(exec->arguments.is_cut || exec->environment.is_cut),
	      INTEGER(exec->is_earlier));
}

void event_writer_add(struct event_writer *writer, const struct event *event)
{
	struct store *store = writer->store;
	const struct thread *thread = event->thread;
	const struct process *process = thread->process;

	if (event->kind == EVENT_EXEC)
		write_exec(writer, event);
	else if (event->kind == EVENT_FAILED_EXEC)
		STORE(store, "INSERT INTO failed_exec VALUES (?, ?, ?, ?, ?)", INTEGER(process->id),
		      time_value(writer, event->time_ns), store_string(store, event->exec->path),
		      INTEGER(event->exec->error),
		      store_string(store, strerror(event->exec->error)));
	else if (event->kind == EVENT_RENAME)
		STORE(store, "INSERT INTO renaming VALUES (?, ?, ?)", INTEGER(thread->id),
		      time_value(writer, event->time_ns), store_string(store, thread->name));

	struct changed_process changed = { process->id, *process,
					   store_string(store, process->name) };
	hmputs(writer->processes, changed);
	hmputs(writer->threads, ((struct changed_thread){ thread->id, process->id, *thread }));
}

static void write_process(struct event_writer *writer, const struct process *process,
			  struct value name)
{
	const struct usage *usage = &process->usage;
	uint64_t system_ns = usage_system_ns(usage);
	STORE(writer->store,
	      "INSERT OR REPLACE INTO process VALUES"
	      " (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	      INTEGER(process->id), store_id(process->parent_id), INTEGER(process->pid), name,
	      INTEGER(process->origin), INTEGER(process->is_command),
	      time_value(writer, process->start_ns), end_value(writer, process->end_ns),
	      INTEGER_IF(process->end_ns && process->wait_status != WAIT_STATUS_UNKNOWN,
			 process->wait_status),
	      INTEGER(process->oom_killed), INTEGER(usage->cpu_ns - system_ns), INTEGER(system_ns),
	      INTEGER(usage->runnable_ns), INTEGER(process->max_rss_bytes),
	      INTEGER(process_peak_is_inherited(process)), INTEGER(usage->minor_faults),
	      INTEGER(usage->major_faults), INTEGER(usage->voluntary_switches),
	      INTEGER(usage->involuntary_switches), INTEGER(usage->read_bytes),
	      INTEGER(usage->written_bytes), INTEGER(usage->storage_read_bytes),
	      INTEGER(usage->storage_written_bytes), store_id(process->pipes.input),
	      store_id(process->pipes.output));
}

static void write_thread(struct event_writer *writer, const struct thread *thread,
			 uint64_t process_id)
{
	STORE(writer->store, "INSERT OR REPLACE INTO thread VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
	      INTEGER(thread->id), INTEGER(process_id), INTEGER(thread->tid),
	      store_string(writer->store, thread->name), time_value(writer, thread->start_ns),
	      end_value(writer, thread->end_ns), INTEGER(thread->usage.cpu_ns),
	      INTEGER(thread->usage.runnable_ns));
}

void event_writer_flush(struct event_writer *writer)
{
	map_each(changed, writer->processes)
		write_process(writer, &changed->process, changed->name);
	map_each(changed, writer->threads)
		write_thread(writer, &changed->thread, changed->process_id);
	hmfree(writer->processes);
	hmfree(writer->threads);
}
