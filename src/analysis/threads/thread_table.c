#include "analysis/threads/thread_table.h"

#include <ctype.h>
#include <errno.h>

#include "analysis/labels.h"
#include "base/memory.h"
#include "base/text_pool.h"
#include "model/redactor.h"

// A thread is idle if it was active for under this part of its life.
#define IDLE_DIVISOR 100
// But each thread of a large pool may be as quiet as that. If together they were active for this
// part of a life, only those are idle that were active for under this part of their mean.
#define POOL_DIVISOR 10
#define LISTED_NAMES 12
#define FEWEST_SAMPLES 5

struct loader {
	struct thread_table *table;
	const struct selection *selection;
};

static bool load_thread(void *context, const struct query_row *row)
{
	const struct loader *loader = context;
	const struct selection *selection = loader->selection;
	const struct process_tree *tree = selection->tree;
	int64_t process = row_number(row, 1);
	if ((size_t)row_number(row, 0) != loader->table->rows.count || process < 1 ||
	    (size_t)process >= tree->nodes.count)
		return false;

	const struct process_node *owner = &tree->nodes.items[process];
	int64_t start = clamp(row_number(row, 4), 0, tree->duration_ns);
	int64_t end = row_type(row, 5) == SQLITE_NULL
			      ? tree->duration_ns
			      : clamp(row_number(row, 5), start, tree->duration_ns);
	int64_t cpu = clamp(row_number(row, 6), 0, ROW_NUMBER_LIMIT),
		runnable = clamp(row_number(row, 7), 0, ROW_NUMBER_LIMIT);
	struct thread_row thread = {
		.process = (uint32_t)process,
		.tid = (uint32_t)row_number(row, 2),
		.name = text_pool_add(&loader->table->texts,
				      *row_text(row, 3) ? row_text(row, 3) : owner->name),
		.life_ns = (uint64_t)(end - start),
		.times = { .cpu_ns = (uint64_t)cpu,
			   .runnable_ns = (uint64_t)runnable,
			   .throttled_ns = (uint64_t)clamp(row_number(row, 9), 0, runnable) },
		.is_selected = row_number(row, 8) && owner->is_selected &&
			       start <= selection->to_ns && end >= selection->from_ns,
	};
	// Some programs also give the start of their title to the thread that sets it.
	OWNED(free) char *title = process_title(tree, thread.process);
	thread.is_titled =
		title && (thread.tid == owner->pid || strcmp(thread.name, owner->name) == 0 ||
			  strncmp(thread.name, owner->title, strlen(thread.name)) == 0);
	if (thread.is_titled) {
		// Once a pattern has replaced its digits, a secret can no longer be recognised.
		OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
		OWNED(free) char *safe = redact_unquoted(redactor, title);
		thread.name = text_pool_add(&loader->table->texts, safe);
	}
	// A recording that was cut short lacks the times of its last threads.
	if (!loader->table->has_waits && row_type(row, 6) != SQLITE_NULL)
		thread.times.blocked_ns = (uint64_t)clamp(end - start - cpu - runnable, 0, end);
	array_push(&loader->table->rows, thread);
	return true;
}

struct ember_error *thread_table_load(struct reader *reader, const struct selection *selection,
				      struct thread_table *ret)
{
	ret->has_waits = metric_find_source(reader, WAITS_SOURCE_NAME);
	ret->is_of_chosen_threads = selection->thread;
	array_push(&ret->rows, (struct thread_row){ .name = "" });
	OWNED(free) char *is_chosen = thread_condition(selection->thread);
	OWNED(free)
	char *query = string_format(
		"SELECT id, process_id, tid, name, start_ns, end_ns, cpu_ns, runnable_ns, %s, throttled_ns "
		"FROM (SELECT *, id AS thread_id FROM threads) ORDER BY id",
		is_chosen);
	return reader_each(reader, query, load_thread, &(struct loader){ ret, selection });
}

void thread_table_deinit(struct thread_table *table)
{
	array_each(group, table->groups)
		array_free(&group->threads);
	array_free(&table->groups);
	array_free(&table->rows);
	map_free(&table->hottest_by_process);
	text_pool_destroy(table->texts);
}

// Turns "pool-1-thread-12" into "pool-*-thread-*".
static const char *name_pattern(struct thread_table *table, const char *name)
{
	OWNED(free) char *pattern = string_copy(name);
	char *out = pattern;
	for (const char *at = name; *at; at++) {
		if (!isdigit((unsigned char)*at))
			*out++ = *at;
		else if (!isdigit((unsigned char)at[1]))
			*out++ = '*';
	}
	*out = '\0';
	return text_pool_add(&table->texts, pattern);
}

// Given two names of one pattern, keeps the numbers that they share.
static const char *common_name(struct thread_table *table, const char *a, const char *b)
{
	static const char numeric[] = "0123456789*";
	if (a == b)
		return a;
	OWNED(free) char *common = string_copy(a);
	char *out = common;
	while (*a && *b) {
		size_t a_size = strspn(a, numeric) ?: 1, b_size = strspn(b, numeric) ?: 1;
		if (a_size == b_size && memcmp(a, b, a_size) == 0)
			out = mempcpy(out, a, a_size);
		else
			*out++ = '*';
		a += a_size;
		b += b_size;
	}
	*out = '\0';
	return text_pool_add(&table->texts, common);
}

static uint64_t activity_ns(const struct thread_row *thread)
{
	return thread->times.cpu_ns + thread->held_ns;
}

struct likeness {
	const char *program, *pattern, *task;
	uint64_t is_idle;
};

static struct likeness likeness_of(struct thread_table *table, const struct process_tree *tree,
				   const struct thread_row *thread)
{
	const struct process_node *process = &tree->nodes.items[thread->process];
	bool is_nameless = thread->tid != process->pid &&
			   (thread->is_titled || strcmp(thread->name, process->name) == 0);
	return (struct likeness){ process->name, name_pattern(table, thread->name),
				  is_nameless && thread->task
					  ? text_pool_add(&table->texts, thread->task)
					  : NULL,
				  thread->is_idle };
}

struct pool {
	struct likeness key;
	uint64_t count, activity_ns;
};

// Without its waits, a thread that was starved by a lock would look idle too.
static void find_idle(struct thread_table *table, const struct process_tree *tree)
{
	MAP(struct pool) pools = { 0 };
	array_each(thread, ARRAY_IF(table->has_waits, table->rows)) {
		if (!thread->is_selected)
			continue;
		struct pool *pool = map_obtain(&pools, likeness_of(table, tree, thread));
		pool->count++;
		pool->activity_ns += activity_ns(thread);
	}
	array_each(thread, ARRAY_IF(table->has_waits, table->rows)) {
		if (!thread->is_selected || activity_ns(thread) >= thread->life_ns / IDLE_DIVISOR)
			continue;
		struct pool *pool = map_find(&pools, likeness_of(table, tree, thread));
		thread->is_idle =
			pool->activity_ns < thread->life_ns / POOL_DIVISOR ||
			activity_ns(thread) < pool->activity_ns / pool->count / POOL_DIVISOR;
	}
	map_free(&pools);
}

static void add_times(struct thread_times *sum, const struct thread_times *times)
{
	sum->cpu_ns += times->cpu_ns;
	sum->runnable_ns += times->runnable_ns;
	sum->throttled_ns += times->throttled_ns;
	sum->blocked_ns += times->blocked_ns;
	for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
		sum->waited_ns[kind] += times->waited_ns[kind];
}

static void form_groups(struct thread_table *table, const struct process_tree *tree)
{
	MAP(struct { struct likeness key; }) numbers = { 0 };
	array_each(thread, table->rows) {
		if (!thread->is_selected)
			continue;
		struct likeness likeness = likeness_of(table, tree, thread);
		thread->group = (uint32_t)map_intern(&numbers, likeness);
		if (thread->group == table->groups.count)
			array_push(&table->groups,
				   (struct thread_group){ .name = thread->name,
							  .program = likeness.program,
							  .task = likeness.task,
							  .is_idle = thread->is_idle,
							  .is_titled = thread->is_titled });
		struct thread_group *group = &table->groups.items[thread->group];
		group->name = common_name(table, group->name, thread->name);
		group->activity_ns += activity_ns(thread);
		add_times(&group->times, &thread->times);
		array_push(&group->threads, (uint32_t)(thread - table->rows.items));
	}
	map_free(&numbers);
}

static const int code_ranks[] = {
	[CODE_KERNEL] = 1, [CODE_USER] = 2, [CODE_JIT] = 3, [CODE_MARK] = 0
};

static int highest_rank(const struct profile *profile)
{
	int highest = 0;
	array_each(object, profile->objects)
		highest = code_ranks[object->kind] > highest ? code_ranks[object->kind] : highest;
	return highest;
}

// The innermost function of a script, or else of user code, or else of the kernel. The search ends
// at the `highest` rank that the profile has.
static const char *running_function(const struct profile *profile, uint32_t stack, int highest)
{
	const char *function = NULL;
	for (int best = 0; stack && best < highest; stack = profile->stacks.items[stack].parent) {
		const struct profile_frame *frame =
			&profile->frames.items[profile->stacks.items[stack].frame];
		int rank = code_ranks[profile->objects.items[frame->object].kind];
		if (rank > best) {
			best = rank;
			function = frame->lines.items->function;
		}
	}
	return function;
}

static struct thread_row *selected_row(const struct thread_table *table, uint32_t id)
{
	return id < table->rows.count && table->rows.items[id].is_selected ? &table->rows.items[id]
									   : NULL;
}

static void find_hottest(struct thread_table *table, const struct profile *samples, bool by_process)
{
	struct use {
		uint64_t owner; // a process or a group
		const char *function; // NULL for all of them
	};
	MAP(PAIR(struct use, uint64_t)) sums = { 0 };
	int highest = highest_rank(samples);
	map_each(share, samples->thread_shares) {
		const struct thread_row *thread = selected_row(table, share->key.thread);
		uint32_t stack = samples->entries.items[share->key.entry].key.stack;
		if (!thread || !stack)
			continue;
		struct use all = { by_process ? thread->process : thread->group, NULL },
			   own = { all.owner, running_function(samples, stack, highest) };
		map_obtain(&sums, all)->value += share->value;
		map_obtain(&sums, own)->value += share->value;
	}
	map_each(sum, sums) {
		struct use all = { sum->key.owner, NULL };
		uint64_t total = map_get(&sums, all);
		if (!sum->key.function || total < FEWEST_SAMPLES)
			continue;
		struct hottest *hottest =
			by_process ? &map_obtain(&table->hottest_by_process, all.owner)->value
				   : &table->groups.items[all.owner].hottest;
		double share = (double)sum->value / (double)total;
		if (share > hottest->share)
			*hottest = (struct hottest){ sum->key.function, share };
	}
	map_free(&sums);
}

static void find_tasks(struct thread_table *table, const struct profile *samples)
{
	CLEANUP(site_finder_deinit) struct site_finder finder = { 0 };
	map_each(share, samples->thread_shares) {
		struct thread_row *thread = selected_row(table, share->key.thread);
		struct profile_key key = samples->entries.items[share->key.entry].key;
		if (thread && !thread->task &&
		    samples->outcomes.items[key.outcome].class == STACK_COMPLETE)
			thread->task = site_of_stack(&finder, samples, key.stack).outermost;
	}
}

static int most_active_first(const void *left, const void *right)
{
	const struct thread_group *a = left, *b = right;
	return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->activity_ns, a->activity_ns) ?: COMPARE(a->threads.items[0], b->threads.items[0]);
}

void thread_table_group(struct thread_table *table, const struct process_tree *tree,
			const struct profile *samples)
{
	if (!table->rows.count)
		return;
	if (samples->metric.is_sampled)
		find_tasks(table, samples);
	find_idle(table, tree);
	form_groups(table, tree);
	if (samples->metric.is_sampled)
		find_hottest(table, samples, false);
	if (samples->metric.counts_samples && table->has_waits && !table->is_of_chosen_threads)
		find_hottest(table, samples, true);
	array_sort(&table->groups, most_active_first);
	array_each(group, table->groups)
		array_each(id, group->threads)
			table->rows.items[*id].group = (uint32_t)(group - table->groups.items);
}

struct ember_error *thread_choice_check(struct reader *reader, const struct selection *selection)
{
	if (!selection->thread)
		return NULL;
	CLEANUP(thread_table_deinit) struct thread_table chosen = { 0 };
	TRY(thread_table_load(reader, selection, &chosen));
	array_each(thread, chosen.rows)
		if (thread->is_selected)
			return NULL;

	struct selection any_thread = *selection;
	any_thread.thread = NULL;
	CLEANUP(thread_table_deinit) struct thread_table all = { 0 };
	TRY(thread_table_load(reader, &any_thread, &all));
	all.has_waits = false; // so that none is set apart as idle
	thread_table_group(&all, selection->tree, &(struct profile){ 0 });

	OWNED(free) char *list = NULL;
	for (size_t i = 0; i < all.groups.count && i < LISTED_NAMES; i++) {
		const struct thread_group *group = &all.groups.items[i];
		string_append(&list, "%s'%s' (TID %u", i ? ", " : "", group->name,
			      all.rows.items[group->threads.items[0]].tid);
		if (group->threads.count > 1)
			string_append(&list, " and %zu more", group->threads.count - 1);
		string_append(&list, ")");
	}
	if (all.groups.count > LISTED_NAMES)
		string_append(&list, ", and %zu other names in the threads view",
			      all.groups.count - LISTED_NAMES);
	return error_new(ENOENT, "no thread matches '%s'; %s%s", selection->thread,
			 list ? "choose from " : "there are none", list ?: "");
}
