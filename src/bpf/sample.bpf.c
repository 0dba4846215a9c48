// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Runs at every tick of every CPU's perf event, and samples the current task if it is in scope.
#include "bpf/handover.h"
#include "bpf/scope.h"

#include ARCH_HEADER(bpf)

struct ticks {
	uint64_t last_count;
	struct saved_registers saved;
	struct branches_record branches;
};

DEFINE_SCRATCH(ticks, struct ticks)

// The real shape of a perf-event program's context. The verifier only offers it word by word.
struct bpf_perf_event_data {
	struct saved_registers regs;
	uint64_t sample_period;
};

// Only for asking libbpf whether the running kernel has a helper.
enum bpf_func_id___probe {
	BPF_FUNC_task_pt_regs___probe,
};

static __always_inline const void *find_saved_registers(struct task_struct *task)
{
	// Since Linux 5.15.
	if (bpf_core_enum_value_exists(enum bpf_func_id___probe, BPF_FUNC_task_pt_regs___probe))
		return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return arch_guess_saved_registers(task);
}

// How far the event has counted on this CPU since the tick before, or 0 if that is not known.
static __always_inline uint64_t count_since_last_tick(struct bpf_perf_event_data *context,
						      struct ticks *ticks)
{
	struct bpf_perf_event_value value;
	uint64_t last = ticks->last_count;
	if (!(settings.estimates_skips || settings.period_varies) ||
	    bpf_perf_prog_read_value(context, &value, sizeof(value)))
		return 0;
	ticks->last_count = value.counter;
	return last && value.counter > last ? value.counter - last : 0;
}

// The kernel drops a tick, without a trace, when another BPF program or map operation is active on
// the CPU or interrupts stay off for long. The event's count goes on, so the gap shows.
static __always_inline uint64_t weigh(uint64_t period, uint64_t counted)
{
	// While it steers a frequency, the kernel may give the next period in place of the last.
	if (settings.period_varies)
		return counted ?: period;
	uint64_t periods = period ? (counted + period / 2) / period : 0;
	if (periods > 1)
		counter_add(COUNTER_SAMPLES_SKIPPED, periods - 1);
	return period;
}

// From the moment exec swaps the address space until it completes, the registers are the old
// image's and the memory is the new one's.
static __always_inline bool has_user_stack(struct task_struct *task, const struct task_state *state)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	if (!mm || (BPF_CORE_READ(task, flags) & PF_KTHREAD))
		return false;
	return !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ||
	       (BPF_CORE_READ(mm, end_code) &&
		(uint32_t)BPF_CORE_READ(task, self_exec_id) == state->exec_id);
}

static __always_inline void walk_begin(struct walk *walk, const struct saved_registers *saved)
{
	struct task_struct *task = current_task();
	struct unwind_registers *registers = &walk->record.registers;
	arch_load_registers(saved, registers);
	registers->known = ALL_REGISTERS;
	registers->in_memory = 0;
	registers->initial_sp = BPF_CORE_READ(task, mm, start_stack);
	registers->signature_bits = settings.signature_bits;
	registers->interrupted = true;
	registers->stack_switches = 0;
	walk->record.sample.user_depth = 0;
	walk->record.sample.recovered = false;
}

static __always_inline enum walk_outcome walk_user_stack(struct walk *walk,
							 const struct saved_registers *saved)
{
	struct cold_sample_record *record = &walk->record;
	walk_begin(walk, saved);
	// Workers that the kernel runs for a process, such as io_uring's, never enter user mode.
	if (!record->registers.value[REGISTER_PC])
		return WALK_KERNEL_ONLY;
	if (arch_is_32_bit(saved)) {
		walk_push(&record->sample, registers_frame(&record->registers));
		return WALK_32_BIT;
	}

	uint64_t epoch = cell_read(NULL, CELL_EPOCH);
	enum walk_outcome outcome = walk_stack();
	if (cell_read(NULL, CELL_EPOCH) == epoch)
		return outcome;

	// The tables were evicted under the walk, so none of it can be trusted.
	walk_begin(walk, saved);
	walk_push(&record->sample, registers_frame(&record->registers));
	record->file.inode = 0;
	return WALK_HANDED_OVER;
}

static __always_inline bool send_sample(struct cold_sample_record *record)
{
	uint64_t depth = (uint64_t)record->sample.kernel_depth + record->sample.user_depth;
	OPAQUE(depth);
	if (depth > KERNEL_MAX_DEPTH + WALK_MAX_DEPTH)
		return false;

	uint64_t size = offsetof(struct sample_record, frames) + depth * sizeof(uint64_t);
	if (record->sample.outcome == WALK_HANDED_OVER)
		return ring_send(record, offsetof(struct cold_sample_record, sample) + size, true);
	return ring_send(&record->sample, size, false);
}

static __always_inline void read_kernel_stack(struct bpf_perf_event_data *context,
					      struct sample_record *sample)
{
	long size = bpf_get_stack(context, sample->frames, KERNEL_MAX_DEPTH * sizeof(uint64_t), 0);
	sample->kernel_depth = size > 0 ? size / sizeof(uint64_t) : 0;
	if (size <= 0)
		counter_add(COUNTER_KERNEL_STACKS_FAILED, 1);
	else if (sample->kernel_depth >= settings.kernel_depth_limit)
		counter_add(COUNTER_KERNEL_STACKS_CUT, 1);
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
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
	struct ticks *ticks = ticks_get();
	struct walk *walk = walk_get();
	if (!ticks || !walk)
		return 0;

	uint64_t counted = count_since_last_tick(context, ticks);
	struct task_struct *task = current_task();
	struct task_state *state = scope_is_changing() ? scope_lookup(task) : scope_find(task);
	if (!state || state->awaits_exec)
		return 0;

	counter_add(COUNTER_SAMPLES_TAKEN, 1);
	struct sample_record *sample = &walk->record.sample;
	header_init(&sample->header, RECORD_SAMPLE, &state->who);
	sample->period = weigh(context->sample_period, counted);
	sample->kernel_depth = sample->user_depth = 0;
	sample->recovered = false;

	bool is_in_user_mode = arch_is_user_mode(&context->regs);
	if (!is_in_user_mode)
		read_kernel_stack(context, sample);
	if (settings.with_branches)
		send_branches(context, sample, &ticks->branches);

	// Whether it was interrupted just now or entered the kernel earlier, the task's user
	// registers are at the top of its kernel stack.
	sample->outcome = WALK_KERNEL_ONLY;
	if (has_user_stack(task, state)) {
		bpf_probe_read_kernel(&ticks->saved, sizeof(ticks->saved),
				      find_saved_registers(task));
		sample->outcome = walk_user_stack(walk, &ticks->saved);
	}
	// The interrupt came a little after the instruction that a precise event names.
	if (settings.is_precise && is_in_user_mode && sample->user_depth)
		sample->frames[0] = arch_pc(&context->regs) | FRAME_EXACT;
	if (sample->outcome == WALK_HANDED_OVER)
		hand_over(walk, task);

	if (!send_sample(&walk->record))
		counter_add(COUNTER_SAMPLES_LOST, 1);
	return 0;
}
