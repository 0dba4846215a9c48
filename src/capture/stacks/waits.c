#include "capture/stacks/waits.h"

#include "base/memory.h"
#include "capture/stacks/wait_causes.h"

// A copy of a sample, which holds its address space.
struct held_stack {
	struct sample sample;
	ARRAY(uint64_t) frames; // the kernel's, then the user's
	// The thread may exec or go before the stack is passed on.
	struct task_identity who;
	uint64_t thread_id;
	char *program;
};

struct held_wait {
	struct held_stack own, waker;
	int64_t duration_ns;
	enum wait_reason reason;
	enum waker_kind waker_kind;
};

struct waiter {
	struct held_wait current, chosen; // `chosen` stands for the short waits
	bool has_chosen;
	uint64_t delivered_ns; // no part of a wait before this is left to deliver
};

struct waits {
	const struct source *source;
	struct processes *processes;
	const struct capture_sink *sink;
	struct cpu_counters *counters;
	struct kernel_clues clues;
	int64_t whole_scope_ns;
	MAP(PAIR(uint64_t, struct waiter *)) by_task;
};

struct waits *waits_create(const struct source *source, struct processes *processes,
			   const struct capture_sink *sink, struct cpu_counters *counters)
{
	struct waits *waits = NEW(struct waits);
	*waits = (struct waits){ .source = source,
				 .processes = processes,
				 .sink = sink,
				 .counters = counters,
				 .clues.symbols = sink->kernel,
				 .whole_scope_ns = INT64_MAX };
	return waits;
}

static void release(struct held_stack *held)
{
	address_space_release(held->sample.space);
	held->sample = (struct sample){ 0 };
	free(TAKE(held->program));
	array_clear(&held->frames);
}

static void hold(struct held_stack *held, const struct sample *sample)
{
	release(held);
	array_reserve(&held->frames, sample->kernel_depth + sample->user_depth + 1);
	for (uint32_t i = 0; i < sample->kernel_depth; i++)
		array_push(&held->frames, sample->kernel_frames[i]);
	for (uint32_t i = 0; i < sample->user_depth; i++)
		array_push(&held->frames, sample->user_frames[i]);
	held->sample = *sample;
	held->sample.thread = NULL;
	held->sample.space = address_space_hold(sample->space);
	held->sample.kernel_frames = held->frames.items;
	held->sample.user_frames = held->frames.items + sample->kernel_depth;
	held->who = sample->thread->who;
	held->thread_id = sample->thread->id;
	held->program = string_copy(sample->thread->process->name);
}

static void release_wait(struct held_wait *held)
{
	release(&held->own);
	release(&held->waker);
}

static void held_wait_deinit(struct held_wait *held)
{
	release_wait(held);
	array_free(&held->own.frames);
	array_free(&held->waker.frames);
}

static void waiter_destroy(struct waiter *waiter)
{
	held_wait_deinit(&waiter->current);
	held_wait_deinit(&waiter->chosen);
	free(waiter);
}

void waits_destroy(struct waits *waits)
{
	if (!waits)
		return;
	map_each(entry, waits->by_task)
		waiter_destroy(entry->value);
	map_free(&waits->by_task);
	kernel_clues_deinit(&waits->clues);
	free(waits);
}

void waits_note_whole_scope(struct waits *waits, int64_t time_ns)
{
	waits->whole_scope_ns = time_ns;
}

static struct waiter *waiter_of(struct waits *waits, uint64_t task)
{
	struct waiter *waiter = map_get(&waits->by_task, task);
	if (!waiter) {
		waiter = NEW(struct waiter);
		map_set(&waits->by_task, task, waiter);
	}
	return waiter;
}

void waits_add_stack(struct waits *waits, const struct sample *sample)
{
	if (sample->source->kind == SOURCE_WAKERS) {
		hold(&waiter_of(waits, sample->woken_task)->current.waker, sample);
		return;
	}
	// A walk from user space can come after the next wait has begun.
	struct held_stack *own = &waiter_of(waits, sample->thread->who.task)->current.own;
	if (sample->tag >= own->sample.tag)
		hold(own, sample);
}

bool waits_have_stack(const struct waits *waits, const struct record_header *header,
		      uint64_t start_ns)
{
	const struct waiter *waiter = map_get(&waits->by_task, header->who.task);
	return waiter && waiter->current.own.sample.tag >= start_ns;
}

static struct waker describe_waker(const struct waits *waits, const struct held_wait *held)
{
	const struct held_stack *stack = &held->waker;
	struct waker waker = { .kind = held->waker_kind, .stack.outcome = WALK_KERNEL_ONLY };
	if (waker.kind == WAKER_UNKNOWN || waker.kind == WAKER_OUTSIDE)
		return waker;
	waker.stack = stack->sample;
	if (waker.kind != WAKER_THREAD) {
		waker.stack.user_depth = 0;
		waker.stack.outcome = WALK_KERNEL_ONLY;
		return waker;
	}
	const struct thread *thread = processes_find_thread(waits->processes, &stack->who);
	waker.stack.thread = thread && thread->id == stack->thread_id ? thread : NULL;
	waker.thread_id = stack->thread_id;
	waker.pid = stack->who.pid;
	waker.tid = stack->who.tid;
	waker.program = stack->program;
	return waker;
}

static void emit(struct waits *waits, const struct held_wait *held, const struct thread *thread,
		 int64_t weight_ns, bool is_open)
{
	struct wait wait = { .stack = held->own.sample,
			     .program = held->own.program ?: thread->process->name,
			     .duration_ns = held->duration_ns,
			     .weight_ns = weight_ns,
			     .is_open = is_open,
			     .reason = held->reason,
			     .waker = describe_waker(waits, held) };
	wait.stack.thread = thread;
	uint64_t *counters = waits->counters[wait.stack.cpu].value;
	counters[COUNTER_SCRIPTS_EXPIRED] += script_frames_any_expired(
		wait.stack.script_frames, wait.stack.user_frames, wait.stack.user_depth);
	counters[COUNTER_WAIT_STACKS_LOST] += walk_lacked_room(wait.stack.outcome);
	counters[COUNTER_WAIT_STACKS_NO_TABLE] += walk_lacked_table(wait.stack.outcome);
	counters[COUNTER_WAKERS_UNKNOWN] += !is_open && wait.waker.kind == WAKER_UNKNOWN;
	waits->sink->wait(waits->sink->context, &wait);
}

// Fills in the rest of a wait from its record, for the part of it since `start_ns`.
static void complete(struct waits *waits, struct held_wait *held, const struct wait_record *record,
		     uint64_t start_ns)
{
	struct sample *own = &held->own.sample;
	if (own->tag != record->start_ns) {
		release(&held->own);
		*own = (struct sample){ .source = waits->source, .outcome = WALK_RING_FULL };
	}
	own->time_ns = (int64_t)start_ns;
	own->cpu = record->cpu;
	held->duration_ns = (int64_t)(record->header.time_ns - start_ns);
	bool has_waker = record->fate != WAIT_OPEN && held->waker.sample.tag == record->start_ns;
	held->waker_kind =
		has_waker ? wait_find_waker(&waits->clues, record->waking_task, &held->waker.sample)
			  : WAKER_UNKNOWN;
	if (held->waker_kind == WAKER_OUTSIDE && held->waker.sample.time_ns < waits->whole_scope_ns)
		held->waker_kind = WAKER_UNKNOWN;
	// An interrupt may come while any task is exiting, and that task has then woken nobody.
	struct wait_record ended = *record;
	ended.waker_is_exiting &=
		held->waker_kind != WAKER_TIMER && held->waker_kind != WAKER_INTERRUPT;
	held->reason = wait_find_reason(&waits->clues, &ended, own);
	if (!has_waker)
		return;
	struct thread *waker = processes_find_thread(waits->processes, &held->waker.who);
	if (waker && held->waker_kind == WAKER_THREAD)
		waker->is_waker = true;
}

// Delivers the chosen wait, with the weight of all the short ones.
static void settle(struct waits *waits, struct waiter *waiter, const struct thread *thread,
		   const struct wait_record *record)
{
	if (!waiter->has_chosen)
		waiter->chosen = (struct held_wait){
			.own = { .sample = { .time_ns = (int64_t)record->header.time_ns -
							record->short_ns,
					     .source = waits->source,
					     .outcome = WALK_RING_FULL },
				 .frames = waiter->chosen.own.frames },
			.waker.frames = waiter->chosen.waker.frames,
			.duration_ns = record->short_ns,
			.reason = REASON_OTHER,
			.waker_kind = WAKER_UNKNOWN,
		};
	emit(waits, &waiter->chosen, thread, record->short_ns, false);
	release_wait(&waiter->chosen);
	waiter->has_chosen = false;
}

void waits_end(struct waits *waits, const struct wait_record *record)
{
	struct thread *thread = processes_thread(waits->processes, &record->header);
	struct waiter *waiter = waiter_of(waits, thread->who.task);
	waits->counters[record->header.cpu].value[COUNTER_WAITS] += record->count;
	thread->was_sampled |= record->count > 0;

	// A report of a wait so far can cross with its end, and then has nothing to add.
	uint64_t start_ns =
		record->start_ns > waiter->delivered_ns ? record->start_ns : waiter->delivered_ns;
	if (record->fate != WAIT_SKIPPED && record->start_ns && record->header.time_ns > start_ns) {
		complete(waits, &waiter->current, record, start_ns);
		waiter->delivered_ns = record->header.time_ns;
		if (record->fate == WAIT_CHOSEN) {
			SWAP(waiter->current, waiter->chosen);
			waiter->has_chosen = true;
		} else {
			emit(waits, &waiter->current, thread, waiter->current.duration_ns,
			     record->fate == WAIT_OPEN);
		}
		if (record->fate != WAIT_OPEN)
			release_wait(&waiter->current);
	}
	if (record->short_ns)
		settle(waits, waiter, thread, record);
}

void waits_forget_thread(struct waits *waits, const struct task_identity *who)
{
	struct waiter *waiter = map_get(&waits->by_task, who->task);
	if (!waiter)
		return;
	waiter_destroy(waiter);
	map_remove(&waits->by_task, who->task);
}
