// Prints a dump. Threads that are doing the same thing are shown once.
#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "display.h"
#include "dump/dump.h"

#define LISTED_THREADS 6

struct group {
	const char *key;
	ARRAY(const struct dumped_thread *) threads; // by TID
	int rank;
};
DEFINE_ARRAY(group_array, struct group);

static char *describe_state(const struct dumped_thread *thread)
{
	const struct lock_owner *owner = &thread->owner;
	if (owner->lock && strcmp(owner->lock, "join") == 0)
		return string_format("waiting for thread %d to end", owner->tid);
	if (owner->lock && !owner->address)
		return string_format("waiting for a file that process %d has locked", owner->pid);
	if (owner->lock)
		return string_format("waiting%s for the %s at 0x%" PRIx64 ", which thread %d %s",
				     owner->has_timeout ? " with a timeout" : "", owner->lock,
				     owner->address, owner->tid,
				     owner->has_exited ? "held when it exited" : "holds");
	const char *awaited = wait_kind_traits(thread->kind)->awaited;
	return *awaited ? string_format("waiting%s", awaited) : string_copy(thread->state);
}

static bool is_interpreted(const struct ember_frame *frame)
{
	return frame->source_file && *frame->source_file;
}

static char *describe_frame(const struct ember_frame *frame)
{
	// A name such as "<module> app.py" has its file already.
	const char *name = frame->function;
	int length = (int)(name[0] == '<' ? strcspn(name, " ") : strlen(name));
	if (is_interpreted(frame) && frame->line)
		return string_format("%.*s %s:%" PRId64, length, name, frame->source_file,
				     frame->line);
	if (is_interpreted(frame))
		return string_format("%.*s %s", length, name, frame->source_file);
	if (!frame->is_named || !frame->object || !*frame->object)
		return string_copy(frame->function);
	return string_format(frame->object[0] == '[' ? "%s %s" : "%s (%s)", frame->function,
			     frame->object);
}

// Deadlocks come first, then the rest of what has to do with locks, and idle threads last.
static int rank_of(const struct dumped_thread *thread, bool is_awaited)
{
	return thread->deadlock							? 0
	       : is_awaited							? 1
	       : thread->owner.lock || wait_kind_traits(thread->kind)->holds_up ? 2
	       : strcmp(thread->state, "blocked") != 0				? 3
										: 4;
}

static int by_tid(const void *left, const void *right)
{
	const struct dumped_thread *const *a = left, *const *b = right;
	return COMPARE((*a)->key, (*b)->key);
}

static int by_interest(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	return COMPARE(a->rank, b->rank) ?: by_tid(a->threads.items, b->threads.items);
}

static struct group_array make_groups(const struct dump *dump)
{
	MAP(PAIR(pid_t, bool)) awaited = { 0 };
	map_each(thread, dump->threads)
		if (thread->owner.lock)
			map_set(&awaited, thread->owner.tid, true);

	TEXT_MAP(struct group) by_key = { 0 };
	map_each(thread, dump->threads) {
		int rank = rank_of(thread, map_get(&awaited, thread->key));
		OWNED(free) char *key = describe_state(thread);
		string_append(&key, "\n%d %s %s", rank, thread->program, thread->outcome ?: "");
		array_each(frame, thread->frames) {
			OWNED(free) char *line = describe_frame(frame);
			string_append(&key, "\n%s", line);
		}
		struct group *group = map_obtain(&by_key, key);
		group->rank = rank;
		array_push(&group->threads, thread);
	}

	struct group_array groups = { 0 };
	map_each(group, by_key) {
		array_sort(&group->threads, by_tid);
		array_push(&groups, (struct group){ NULL, group->threads, group->rank });
	}
	map_free(&awaited);
	map_free(&by_key);
	array_sort(&groups, by_interest);
	return groups;
}

static void groups_free(struct group_array *groups)
{
	array_each(group, *groups)
		array_free(&group->threads);
	array_free(groups);
}

static bool has_managed_frames(const struct dumped_thread *thread)
{
	array_each(frame, thread->frames)
		if (is_interpreted(frame))
			return true;
	return false;
}

// A stripped interpreter has many nameless frames, which would bury those of its program.
static void print_stack(const struct dumped_thread *thread)
{
	const struct ember_frame *frames = thread->frames.items;
	bool folds = has_managed_frames(thread);
	for (size_t i = 0, run; i < thread->frames.count; i += run) {
		for (run = 1; folds && !frames[i].is_named && i + run < thread->frames.count &&
			      !frames[i + run].is_named && frames[i + run].path == frames[i].path;)
			run++;
		OWNED(free) char *line = describe_frame(&frames[i]);
		if (run > 1)
			display_line("    (%zu frames without names in %s)", run,
				     frames[i].object ?: "unknown code");
		else
			display_line("    %s", line);
	}
	if (!thread->outcome && strcmp(thread->state, "running") == 0)
		display_line("    (no stack: it did not get a CPU)");
	else if (thread->outcome && strcmp(thread->outcome, "complete") != 0 &&
		 strcmp(thread->outcome, "kernel_only") != 0)
		display_line("    (the rest is missing: %s)", thread->outcome);
}

static void print_group(const struct group *group)
{
	const struct dumped_thread *first = group->threads.items[0];
	size_t count = group->threads.count;
	OWNED(free) char *state = describe_state(first);
	if (count == 1) {
		display_heading("%s, thread %d of %s (%d): %s", first->name, first->key,
				first->program, first->pid, state);
	} else {
		OWNED(free) char *list = NULL;
		for (size_t i = 0; i < count && i < LISTED_THREADS; i++)
			string_append(&list, "%s%s (%d)", i ? ", " : "",
				      group->threads.items[i]->name, group->threads.items[i]->key);
		if (count > LISTED_THREADS)
			string_append(&list, " and %zu more", count - LISTED_THREADS);
		display_heading("%zu threads of %s: %s", count, first->program, state);
		display_line("  %s", list);
	}
	print_stack(first);
}

// The threads of a deadlock, each of which waits for the next.
static struct pid_array cycle_of(const struct dump *dump, unsigned number)
{
	const struct dumped_thread *thread = dump->threads.items;
	while (thread->deadlock != number)
		thread++;
	struct pid_array cycle = { 0 };
	do {
		array_push(&cycle, thread->key);
		thread = map_find(&dump->threads, thread->owner.tid);
	} while (thread->key != cycle.items[0]);
	return cycle;
}

static bool has_goroutines(const struct dump *dump)
{
	map_each(thread, dump->threads)
		array_each(frame, thread->frames)
			if (strcmp(frame->function, "runtime.mcall") == 0 ||
			    strcmp(frame->function, "runtime.sysmon") == 0)
				return true;
	return false;
}

void dump_print_text(const struct dump *dump)
{
	size_t blocked = 0, running = 0;
	map_each(thread, dump->threads) {
		blocked += strcmp(thread->state, "blocked") == 0;
		running += strcmp(thread->state, "running") == 0;
	}
	display_line("%zu thread%s: %zu running, %zu blocked", dump->threads.count,
		     dump->threads.count == 1 ? "" : "s", running, blocked);
	if (has_goroutines(dump))
		display_line("A goroutine that Go has parked holds no thread, and is not shown.");

	for (unsigned number = 1; number <= dump->deadlock_count; number++) {
		OWNED_ARRAY struct pid_array cycle = cycle_of(dump, number);
		OWNED(free) char *line = NULL;
		for (size_t i = 0; i <= cycle.count; i++) {
			const struct dumped_thread *thread =
				map_find(&dump->threads, cycle.items[i % cycle.count]);
			string_append(&line, "%s%s (%d)",
				      i > 1 ? ", which waits for "
				      : i   ? " waits for "
					    : "",
				      thread->name, thread->key);
		}
		display_heading("Deadlock: %s", line);
	}

	CLEANUP(groups_free) struct group_array groups = make_groups(dump);
	array_each(group, groups)
		print_group(group);
}

static json_t *frame_json(const struct ember_frame *frame)
{
	static const char *const kinds[] = { [EMBER_FRAME_NATIVE] = "native",
					     [EMBER_FRAME_KERNEL] = "kernel",
					     [EMBER_FRAME_JIT] = "managed" };
	return json_pack("{so ss so so so}", "function", json_text(frame->function), "kind",
			 kinds[frame->kind], "object", json_text(frame->path), "file",
			 json_text(is_interpreted(frame) ? frame->source_file : NULL), "line",
			 frame->line ? json_integer(frame->line) : json_null());
}

static json_t *thread_json(const struct dumped_thread *thread, size_t group)
{
	const struct lock_owner *owner = &thread->owner;
	json_t *stack = json_array();
	array_each(frame, thread->frames)
		json_array_append_new(stack, frame_json(frame));
	json_t *awaited =
		owner->lock ? json_pack("{ss so si so sb}", "lock", owner->lock, "address",
					owner->address ? json_sprintf("0x%" PRIx64, owner->address)
						       : json_null(),
					"pid", owner->pid, "tid",
					owner->tid ? json_integer(owner->tid) : json_null(),
					"has_exited", owner->has_exited)
			    : json_null();
	return json_pack("{si si so so ss ss? ss? so sI ss? so}", "pid", thread->pid, "tid",
			 thread->key, "program", json_text(thread->program), "name",
			 json_text(thread->name), "state", thread->state, "reason", thread->reason,
			 "wait", thread->kind ? wait_kind_traits(thread->kind)->name : NULL,
			 "waits_for", awaited, "group", NUMBER(group), "outcome", thread->outcome,
			 "stack", stack);
}

void dump_print_json(const struct dump *dump)
{
	CLEANUP(groups_free) struct group_array groups = make_groups(dump);
	json_t *threads = json_array(), *deadlocks = json_array();
	for (size_t i = 0; i < groups.count; i++)
		array_each(thread, groups.items[i].threads)
			json_array_append_new(threads, thread_json(*thread, i + 1));
	for (unsigned number = 1; number <= dump->deadlock_count; number++) {
		OWNED_ARRAY struct pid_array cycle = cycle_of(dump, number);
		json_t *tids = json_array();
		array_each(tid, cycle)
			json_array_append_new(tids, json_integer(*tid));
		json_array_append_new(deadlocks, tids);
	}
	OWNED(json_decref)
	json_t *answer = json_pack("{so so}", "threads", threads, "deadlocks", deadlocks);
	json_dumpf(answer, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}
