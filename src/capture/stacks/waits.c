#include "capture/stacks/waits.h"

#include "base/clock.h"
#include "base/memory.h"

#define SHORT_WAIT MILLISECOND

struct held_wait {
	struct wait wait; // holds its address space
	ARRAY(uint64_t) frames; // the kernel's, then the user's
	char *program; // only once it is chosen, since an exec may come before it is passed on
};

struct waiter {
	struct held_wait current, chosen; // `chosen` is the sample of the short waits
	int64_t short_ns; // the sum of the short waits not yet delivered
};

struct waits {
	const struct source *source;
	struct processes *processes;
	const struct capture_sink *sink;
	struct cpu_counters *counters;
	MAP(PAIR(uint64_t, struct waiter *)) by_thread;
	unsigned short random[3];
};

struct waits *waits_create(const struct source *source, struct processes *processes,
			   const struct capture_sink *sink, struct cpu_counters *counters)
{
	struct waits *waits = NEW(struct waits);
	*waits = (struct waits){ .source = source,
				 .processes = processes,
				 .sink = sink,
				 .counters = counters,
				 .random = { 1 } };
	return waits;
}

static void held_clear(struct held_wait *held)
{
	address_space_release(held->wait.stack.space);
	held->wait = (struct wait){ 0 };
	free(TAKE(held->program));
	array_clear(&held->frames);
}

static void waiter_destroy(struct waiter *waiter)
{
	held_clear(&waiter->current);
	held_clear(&waiter->chosen);
	array_free(&waiter->current.frames);
	array_free(&waiter->chosen.frames);
	free(waiter);
}

void waits_destroy(struct waits *waits)
{
	if (!waits)
		return;
	map_each(entry, waits->by_thread)
		waiter_destroy(entry->value);
	map_free(&waits->by_thread);
	free(waits);
}

static struct waiter *waiter_of(struct waits *waits, const struct thread *thread)
{
	struct waiter *waiter = map_get(&waits->by_thread, thread->id);
	if (!waiter) {
		waiter = NEW(struct waiter);
		map_set(&waits->by_thread, thread->id, waiter);
	}
	return waiter;
}

void waits_add_stack(struct waits *waits, const struct sample *sample)
{
	struct held_wait *held = &waiter_of(waits, sample->thread)->current;
	held_clear(held);
	array_reserve(&held->frames, sample->kernel_depth + sample->user_depth + 1);
	for (uint32_t i = 0; i < sample->kernel_depth; i++)
		array_push(&held->frames, sample->kernel_frames[i]);
	for (uint32_t i = 0; i < sample->user_depth; i++)
		array_push(&held->frames, sample->user_frames[i]);

	struct sample *stack = &held->wait.stack;
	*stack = *sample;
	stack->space = address_space_hold(sample->space);
	stack->kernel_frames = held->frames.items;
	stack->user_frames = held->frames.items + sample->kernel_depth;
}

static void emit(struct waits *waits, struct held_wait *held, const struct thread *thread,
		 int64_t weight_ns)
{
	held->wait.weight_ns = weight_ns;
	held->wait.stack.thread = thread;
	held->wait.program = held->program ?: thread->process->name;
	const struct sample *stack = &held->wait.stack;
	waits->counters[stack->cpu].value[COUNTER_SCRIPTS_EXPIRED] += script_frames_any_expired(
		stack->script_frames, stack->user_frames, stack->user_depth);
	waits->sink->wait(waits->sink->context, &held->wait);
	held_clear(held);
}

void waits_end(struct waits *waits, const struct wait_record *record)
{
	const struct thread *thread = processes_thread(waits->processes, &record->header);
	struct waiter *waiter = waiter_of(waits, thread);
	struct wait *wait = &waiter->current.wait;
	uint64_t *counters = waits->counters[record->header.cpu].value;
	counters[COUNTER_WAITS]++;
	if (wait->stack.time_ns != (int64_t)record->start_ns) {
		counters[COUNTER_WAIT_STACKS_LOST]++;
		held_clear(&waiter->current);
		wait->stack = (struct sample){ .time_ns = (int64_t)record->start_ns,
					       .source = waits->source,
					       .outcome = WALK_RING_FULL };
	}
	int64_t length = wait->duration_ns = (int64_t)(record->header.time_ns - record->start_ns);
	wait->is_open = record->is_open;
	if (length >= SHORT_WAIT || wait->is_open) {
		emit(waits, &waiter->current, thread, length);
		return;
	}

	waiter->short_ns += length;
	if (erand48(waits->random) * (double)waiter->short_ns < (double)length) {
		SWAP(waiter->current, waiter->chosen);
		waiter->chosen.program = string_copy(thread->process->name);
	}
	held_clear(&waiter->current);
	if (waiter->short_ns >= SHORT_WAIT) {
		emit(waits, &waiter->chosen, thread, waiter->short_ns);
		waiter->short_ns = 0;
	}
}

void waits_forget_thread(struct waits *waits, const struct task_identity *who)
{
	const struct thread *thread = processes_find_thread(waits->processes, who);
	struct waiter *waiter = thread ? map_get(&waits->by_thread, thread->id) : NULL;
	if (!waiter)
		return;
	if (waiter->short_ns > 0)
		emit(waits, &waiter->chosen, thread, waiter->short_ns);
	waiter_destroy(waiter);
	map_remove(&waits->by_thread, thread->id);
}
