#include "analysis/threads/wait_findings.h"

#include "base/clock.h"
#include "base/memory.h"
#include "model/wait.h"

#define SLIGHT_DIVISOR 100
// Nearly any function may wait for the GIL, and all for the same reason.
#define GIL_CAUSES 2
// Between the parts of a wait, a thread may have had to wait for a CPU.
#define PART_GAP (100 * MILLISECOND)

struct wait_sum {
	struct wait_sum_key {
		uint32_t thread, program, stack, kind;
		struct waker_key waker;
	} key;
	uint64_t value;
};

struct blocking {
	struct wait_sum_key key;
	uint32_t waker_thread; // or 0
	const char *function;
	int64_t start_ns, end_ns;
	uint64_t weight_ns;
};

// The latest waits of one thread.
struct history {
	struct blocking for_lock;
	struct blocking open; // not yet counted, since more of it may follow
};

struct loader {
	const struct selection *selection;
	struct thread_table *threads;
	struct wait_findings *causes;
	struct history *histories; // by thread
};

// Frames may correct a reason only in the ways that they can be trusted to.
enum wait_kind wait_kind_of_row(const struct query_row *row, enum wait_kind by_frames)
{
	if (row_type(row, WAIT_COLUMN_REASON) == SQLITE_NULL)
		return by_frames;
	switch (row_number(row, WAIT_COLUMN_REASON)) {
	case REASON_LOCK:
		return by_frames == WAITED_UNKNOWN || by_frames == WAITED_SOCKET ||
				       by_frames == WAITED_ACCEPT
			       ? WAITED_FUTEX
			       : by_frames;
	case REASON_POLL:
		return by_frames == WAITED_UNKNOWN || by_frames == WAITED_GIL ||
				       by_frames == WAITED_CHILD
			       ? WAITED_POLL
			       : by_frames;
	case REASON_SOCKET:
		return by_frames == WAITED_ACCEPT ? by_frames : WAITED_SOCKET;
	case REASON_GIL:
		return WAITED_GIL;
	case REASON_SLEEP:
		return WAITED_SLEEP;
	case REASON_CHILD:
		return WAITED_CHILD;
	case REASON_PIPE:
		return WAITED_PIPE;
	case REASON_DISK:
		return WAITED_DISK;
	default:
		return WAITED_OTHER;
	}
}

// When a lock that was held for long is released, its waiters get it in turn, and each is woken by
// the one before. So if the waker spent most of this wait blocked in the same function, the blame
// goes to whoever kept it waiting.
static void follow_convoy(struct loader *loader, struct blocking *wait)
{
	const struct blocking *before = &loader->histories[wait->waker_thread].for_lock;
	int64_t shared_ns = before->end_ns - clamp(before->start_ns, wait->start_ns, INT64_MAX);
	if (before->waker_thread && before->function == wait->function &&
	    before->end_ns <= wait->end_ns && shared_ns > (wait->end_ns - wait->start_ns) / 2) {
		wait->key.waker = before->key.waker;
		wait->waker_thread = before->waker_thread;
	}
	loader->histories[wait->key.thread].for_lock = *wait;
}

// A read that lasts through the whole selection is more likely of a connection that nobody uses.
static bool holds_up(const struct loader *loader, const struct blocking *wait)
{
	bool is_throughout = wait->start_ns <= loader->selection->from_ns &&
			     wait->key.waker.ender == ENDED_NEVER;
	return wait_kind_traits(wait->key.kind)->holds_up &&
	       !(is_throughout &&
		 (wait->key.kind == WAITED_PIPE || wait->key.kind == WAITED_SOCKET));
}

static void count_wait(struct loader *loader, struct blocking wait)
{
	if (!wait.weight_ns)
		return;
	struct thread_row *rows = loader->threads->rows.items, *own = &rows[wait.key.thread];
	if (wait.key.kind == WAITED_LOCK) {
		follow_convoy(loader, &wait);
		rows[wait.waker_thread].held_ns += wait.weight_ns;
	}
	own->times.blocked_ns += wait.weight_ns;
	own->times.waited_ns[wait.key.kind] += wait.weight_ns;
	own->held_ns += holds_up(loader, &wait) ? wait.weight_ns : 0;
	map_obtain(&loader->causes->sums, wait.key)->value += wait.weight_ns;
}

// Joins the parts of a wait, so that all of it goes to the waker that ended it. The agent cuts
// waits at the end of each interval, and a thread may wake now and then to try a lock again.
static void add_part(struct loader *loader, struct blocking wait)
{
	struct blocking *open = &loader->histories[wait.key.thread].open;
	if (open->weight_ns && open->key.stack == wait.key.stack &&
	    llabs(wait.start_ns - open->end_ns) < PART_GAP) {
		wait.start_ns = open->start_ns;
		wait.weight_ns += open->weight_ns;
		*open = (struct blocking){ 0 };
	}
	if (wait.key.waker.ender == ENDED_NEVER ||
	    (wait.key.waker.ender == ENDED_BY_TIMER && wait.key.kind == WAITED_LOCK))
		SWAP(wait, *open);
	count_wait(loader, wait);
}

static bool load_wait(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	const struct profile *profile = loader->causes->profile;
	uint64_t id = (uint64_t)row_number(row, SAMPLE_THREAD),
		 program = (uint64_t)row_number(row, SAMPLE_PROGRAM),
		 stack = (uint64_t)row_number(row, SAMPLE_STACK),
		 outcome = (uint64_t)row_number(row, SAMPLE_OUTCOME),
		 waker_id = (uint64_t)row_number(row, WAIT_COLUMN_WAKER_THREAD);
	struct waker_key waker;
	if (!id || id >= loader->threads->rows.count || waker_id >= loader->threads->rows.count ||
	    program >= profile->strings.count || stack >= profile->recorded_stacks ||
	    outcome >= profile->outcomes.count || !waker_of_row(profile, row, &waker))
		return false;
	struct thread_row *thread = &loader->threads->rows.items[id];
	int64_t start_ns = row_number(row, SAMPLE_TIME);
	if (!selection_has_sample(loader->selection, thread->process,
				  profile->strings.items[program], start_ns))
		return true;

	struct call_site site = site_of_stack(&loader->causes->sites, profile, (uint32_t)stack);
	if (profile->outcomes.items[outcome].class == STACK_COMPLETE)
		thread->task = thread->task ?: site.outermost;
	// Whoever kills a thread that waits for a lock has not released it. But a poll may well be
	// for a signal, as PostgreSQL's are, and so may a wait for a child.
	if (row_number(row, WAIT_COLUMN_REASON) != REASON_POLL &&
	    row_number(row, WAIT_COLUMN_REASON) != REASON_CHILD &&
	    site_of_stack(&loader->causes->sites, profile, waker.stack).sends_signal) {
		waker = (struct waker_key){ .ender = ENDED_BY_SIGNAL };
		waker_id = 0;
	}
	int64_t weight_ns = microseconds_ns((uint64_t)row_number(row, SAMPLE_WEIGHT));
	add_part(loader, (struct blocking){
				 .key = { (uint32_t)id, (uint32_t)program, (uint32_t)stack,
					  wait_kind_of_row(row, site.kind), waker },
				 .waker_thread = (uint32_t)waker_id,
				 .function = site.function,
				 .start_ns = start_ns,
				 .end_ns = row_number(row, WAIT_COLUMN_END),
				 .weight_ns = (uint64_t)weight_ns,
			 });
	return true;
}

struct ember_error *wait_findings_load(struct reader *reader, const struct selection *selection,
				       const struct profile *waits, struct thread_table *threads,
				       struct wait_findings *ret)
{
	ret->profile = waits;
	OWNED(free)
	struct history *histories = memory_zeroed(threads->rows.count, sizeof(*histories));
	struct loader loader = { selection, threads, ret, histories };
	struct sample_filter filter = selection_filter(selection);
	OWNED(free) char *query = profile_query(waits, &filter);
	TRY(reader_each(reader, query, load_wait, &loader));
	for (size_t id = 1; id < threads->rows.count; id++)
		count_wait(&loader, histories[id].open);
	return NULL;
}

struct path_key {
	uint64_t is_of_waker, owner; // a position among the causes or the wakers
	const char *calls[SITE_PATH_DEPTH];
};

struct ranker {
	struct wait_findings *causes;
	const struct thread_table *threads;
	MAP(struct wait_finding) by_site;
	MAP(struct cause_waker) wakers;
	MAP(PAIR(struct path_key, uint64_t)) paths;
};

static void add_path(struct ranker *ranker, struct path_key key, const struct call_site *site,
		     uint64_t length_ns, struct usual_path *usual)
{
	memcpy(key.calls, site->path, sizeof(key.calls));
	uint64_t sum = map_obtain(&ranker->paths, key)->value += length_ns;
	if (sum > usual->blocked_ns) {
		memcpy(usual->calls, site->path, sizeof(usual->calls));
		usual->blocked_ns = sum;
	}
}

static void add_waker(struct ranker *ranker, uint64_t cause, const struct wait_sum *sum)
{
	const struct profile *profile = ranker->causes->profile;
	struct waker_key waker = sum->key.waker;
	struct cause_waker_key key = { .cause = cause, .ender = waker.ender };
	struct call_site site = { 0 };
	if (waker.ender == ENDED_BY_THREAD) {
		site = site_of_stack(&ranker->causes->sites, profile, waker.stack);
		key.program = waker.program ? profile->strings.items[waker.program] : NULL;
		key.function = site.function;
	}
	struct cause_waker *total = map_obtain(&ranker->wakers, key);
	total->blocked_ns += sum->value;
	add_path(ranker,
		 (struct path_key){ .is_of_waker = true,
				    .owner = (uint64_t)(total - ranker->wakers.items) },
		 &site, sum->value, &total->path);
}

static void add_sum(struct ranker *ranker, const struct wait_sum *sum)
{
	const struct thread_row *thread = &ranker->threads->rows.items[sum->key.thread];
	bool is_idle = thread->is_idle;
	struct wait_findings *causes = ranker->causes;
	struct call_site site = site_of_stack(&causes->sites, causes->profile, sum->key.stack);
	struct wait_finding_key key = { causes->profile->strings.items[sum->key.program],
					site.function, site.function ? NULL : site.path[0],
					sum->key.kind, is_idle };
	struct wait_finding *cause = map_obtain(&ranker->by_site, key);
	uint64_t number = (uint64_t)(cause - ranker->by_site.items);
	cause->blocked_ns += sum->value;
	*(is_idle ? &causes->idle_ns : &causes->waited_ns[key.kind]) += sum->value;
	add_path(ranker, (struct path_key){ .owner = number }, &site, sum->value, &cause->path);
	add_waker(ranker, number, sum);
	if (key.kind == WAITED_GIL && sum->value > cause->holder_ns) {
		cause->holder_ns = sum->value;
		cause->gil_holder =
			map_get(&ranker->threads->hottest_by_process, thread->process).function;
	}
}

static int longest_waker_first(const void *left, const void *right)
{
	const struct cause_waker *a = left, *b = right;
	return COMPARE(b->blocked_ns, a->blocked_ns) ?: COMPARE(a->key.ender, b->key.ender) ?: strcmp(a->key.function ?: "", b->key.function ?: "");
}

static int most_telling_first(const void *left, const void *right)
{
	const struct wait_finding *a = left, *b = right;
	return COMPARE(a->rank, b->rank) ?: COMPARE(b->blocked_ns, a->blocked_ns) ?: strcmp(a->key.function ?: "", b->key.function ?: "");
}

void wait_findings_rank(struct wait_findings *causes, const struct thread_table *threads)
{
	struct ranker ranker = { .causes = causes, .threads = threads };
	map_each(sum, causes->sums)
		add_sum(&ranker, sum);
	map_each(waker, ranker.wakers)
		array_push(&ranker.by_site.items[waker->key.cause].wakers, *waker);

	uint64_t active_ns = 0;
	for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
		active_ns += causes->waited_ns[kind];
	map_each(cause, ranker.by_site) {
		if (cause->key.is_idle)
			cause->rank = CAUSE_IDLE;
		else if (cause->blocked_ns < active_ns / SLIGHT_DIVISOR)
			cause->rank = CAUSE_SLIGHT;
		else if (!wait_kind_traits(cause->key.kind)->holds_up)
			cause->rank = CAUSE_OTHER;
		array_sort(&cause->wakers, longest_waker_first);
		array_push(&causes->all, *cause);
	}
	array_sort(&causes->all, most_telling_first);
	size_t gil_causes = 0;
	array_each(cause, causes->all)
		if (cause->rank == CAUSE_HOLDS_UP && cause->key.kind == WAITED_GIL &&
		    ++gil_causes > GIL_CAUSES)
			cause->rank = CAUSE_SLIGHT;
	array_sort(&causes->all, most_telling_first);
	map_free(&ranker.by_site);
	map_free(&ranker.wakers);
	map_free(&ranker.paths);
}

void wait_findings_deinit(struct wait_findings *causes)
{
	array_each(cause, causes->all)
		array_free(&cause->wakers);
	array_free(&causes->all);
	site_finder_deinit(&causes->sites);
	map_free(&causes->sums);
}
