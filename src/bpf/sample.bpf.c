// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Runs at every tick of every CPU's perf event, and samples the current task if it is in scope.
#include "bpf/stack.h"

// A task's title and quotas seldom change, so its samples look at them only once in about 8 ms.
#define LOOK_SHIFT 23

struct ticks {
	uint64_t last_counts[EVENT_LIMIT];
	struct branches_record branches;
};

DEFINE_SCRATCH(ticks, struct ticks)

// The real shape of a perf-event program's context. The verifier only offers it word by word.
struct bpf_perf_event_data {
	struct saved_registers regs;
	uint64_t sample_period;
};

// How far the event has counted on this CPU since the tick before, or 0 if that is not known.
static __always_inline uint64_t count_since_last_tick(struct bpf_perf_event_data *context,
						      struct ticks *ticks, unsigned event)
{
	struct bpf_perf_event_value value;
	uint64_t last = ticks->last_counts[event];
	if (!(settings.events[event].estimates_skips || settings.events[event].period_varies) ||
	    bpf_perf_prog_read_value(context, &value, sizeof(value)))
		return 0;
	ticks->last_counts[event] = value.counter;
	return last && value.counter > last ? value.counter - last : 0;
}

// Returns the weight of a sample, and counts the ticks that were dropped before it. The kernel
// drops a tick silently when another BPF program or map operation is active on the CPU, or when
// interrupts stay off for long. The event keeps counting, so the gap shows.
static __always_inline uint64_t weigh(unsigned event, uint64_t period, uint64_t counted)
{
	// In frequency mode the kernel keeps adjusting the period, and may report the next one in
	// place of the one that just ended.
	if (settings.events[event].period_varies)
		return counted ?: period;
	// A kernel may lengthen a period that it cannot keep up with, and report the longer one.
	uint64_t wanted = settings.events[event].period;
	uint64_t periods = wanted ? (counted + wanted / 2) / wanted : 0;
	if (periods > 1)
		counter_add(COUNTER_SAMPLES_SKIPPED, periods - 1);
	if (periods > 1 && settings.events[event].is_clock)
		counter_add(COUNTER_CLOCK_SKIPPED, periods - 1);
	return period;
}

static __always_inline void send_branches(struct bpf_perf_event_data *context,
					  const struct sample_record *sample,
					  struct branches_record *record)
{
	long size = bpf_read_branch_records(context, record->entries, sizeof(record->entries), 0);
	record->header = sample->header;
	record->header.type = RECORD_BRANCHES;
	record->size = size;
	if (size < 0 || !ring_send(record, sizeof(*record), false))
		counter_add(COUNTER_BRANCHES_LOST, 1);
	mappings_note_branches(SAMPLER_LANE, record->entries, size, BRANCH_LIMIT);
}

static __always_inline int on_tick(struct bpf_perf_event_data *context, unsigned event)
{
	struct ticks *ticks = ticks_get(0);
	struct walk *walk = walk_get(SAMPLER_LANE);
	if (!ticks || !walk)
		return 0;

	uint64_t counted = count_since_last_tick(context, ticks, event);
	struct task_struct *task = current_task();
	struct task_state *state = scope_find_anywhere(task);
	if (!state || state->awaits_exec)
		return 0;

	counter_add(COUNTER_SAMPLES_TAKEN, 1);
	if (settings.events[event].is_clock)
		counter_add(COUNTER_CLOCK_TAKEN, 1);
	struct sample_record *sample = &walk->record.sample;
	header_init(&sample->header, RECORD_SAMPLE, &state->who);
	sample->header.source = event;
	sample->weight = weigh(event, context->sample_period, counted);
	sample->cgroup_id = task_cgroup_id(task);

	bool is_in_user_mode = arch_is_user_mode(&context->regs);
	sample->kernel_depth = is_in_user_mode ? 0 : read_kernel_stack(context, sample->frames, 0);
	if (settings.events[event].with_branches)
		send_branches(context, sample, &ticks->branches);

	bpf_probe_read_kernel(&walk->saved, sizeof(walk->saved), find_saved_registers());
	// The interrupt came a little after the instruction that a precise event names.
	uint64_t precise_pc = settings.events[event].is_precise ? arch_pc(&context->regs) : 0;
	if (precise_pc && sample->kernel_depth)
		sample->frames[0] = precise_pc;
	uint64_t leaf = is_in_user_mode ? precise_pc : 0;
	if (!stack_send(SAMPLER_LANE, has_user_stack(task, state->exec_id), leaf))
		counter_add(COUNTER_SAMPLES_LOST, 1);
	if (settings.with_memory)
		memory_note();
	uint32_t look = sample->header.time_ns >> LOOK_SHIFT;
	if (look != state->last_look) {
		state->last_look = look;
		title_note(TITLE_AT_SAMPLE);
		quota_note((uint64_t)task);
	}
	return 0;
}

// Before Linux 5.15, a program cannot tell which event ran it. So each event has its own.
#define X(position)                                                 \
	SEC("perf_event")                                           \
	int on_tick_##position(struct bpf_perf_event_data *context) \
	{                                                           \
		return on_tick(context, position);                  \
	}
EVENT_POSITIONS(X)
#undef X
