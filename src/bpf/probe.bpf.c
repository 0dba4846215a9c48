// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The programs that the kernel runs when a probe is hit: one or two for each way of attaching.
//
// Each claims a lane of scratch memory, and puts what its hook offers into one form there: the
// registers, and a key for the call's frame. The rest is the same for all. call.bpf.c pairs entries
// with returns, and fetch.bpf.c runs the plans.
#include "bpf/standby.h"
#include "bpf/tracer.h"

// How many pages one hit may bring in.
#define TOUCH_LIMIT 8

// Set by user space: the first probe of each system call and fentry slot, and where that slot's
// result is among the words of its context.
uint16_t syscall_probes[SYSCALL_NUMBER_LIMIT];
uint16_t fentry_probes[FENTRY_SLOTS];
uint16_t fentry_argument_counts[FENTRY_SLOTS];

// For user space: whether a task in scope has hit any breakpoint of a file.
bool files_hit[COOKIE_FILE_LIMIT];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); // set by user space
	__type(key, struct site_key);
	__type(value, uint32_t);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); // set by user space
	__type(key, uint32_t);
	__type(value, struct usdt_site);
} usdt_sites SEC(".maps");

// Claims a free lane and returns its number, or 0 if there is none. Only programs on one CPU
// contend for a lane, so a count serves as a lock: a program that interrupts another sees the
// other's increment.
__noinline int claim_lane(void)
{
	for (uint32_t lane = first_probe_lane(settings.with_waits);
	     lane < LANE_LIMIT && lane < settings.lane_count; lane++) {
		struct tracer *tracer = tracer_get(lane);
		if (!tracer)
			break;
		__sync_fetch_and_add(&tracer->claims, 1);
		if (*(volatile uint64_t *)&tracer->claims == 1)
			return (int)lane;
		__sync_fetch_and_add(&tracer->claims, -1);
	}
	counter_add(COUNTER_CALLS_WITHOUT_LANE, 1);
	return 0;
}

struct hit {
	uint32_t lane;
	struct tracer *tracer;
	struct task_state *state; // NULL for the idle task
};

// Whether the current task's calls are wanted. emberline's own are left out unless they were asked
// for: reporting a call makes system calls, which would be reported in turn.
static __always_inline bool is_traced(struct task_state *state, enum site_kind kind)
{
	// Interrupts run in whatever task is there, and much of their work in the idle one.
	if (!state)
		return (site_traits(kind) & SITE_RUNS_IN_INTERRUPTS) && settings.all_tasks &&
		       !(uint32_t)bpf_get_current_pid_tgid();
	return !state->awaits_exec && (state->is_followed || state->who.pid != settings.own_pid);
}

static __always_inline bool hit_begin(struct hit *hit, struct task_state *state,
				      enum site_kind kind)
{
	hit->state = state;
	hit->lane = is_traced(state, kind) ? claim_lane() : 0;
	struct tracer *tracer = hit->tracer = hit->lane ? tracer_get(hit->lane) : NULL;
	if (!tracer)
		return false;

	__builtin_memset(&tracer->who, 0, sizeof(tracer->who));
	if (state) {
		tracer->who = state->who;
		tracer->exec_id = state->exec_id;
	}
	// An interrupt may open calls meanwhile, but it closes them before this program resumes, so
	// the count stays right.
	tracer->open_before = state ? state->open_calls : CALLS_IN_FRAME_LIMIT;
	tracer->traits = site_traits(kind);
	tracer->key.process_start_ns = tracer->who.process_start_ns;
	tracer->key.owner = (uint64_t)current_task();
	tracer->key.frame = tracer->return_address = tracer->missing_page = 0;
	tracer->opened = tracer->may_touch = 0;
	tracer->unknown_registers = 0;
	return true;
}

__noinline int send_mappings_of_branches(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	struct walk *walk = walk_get(lane);
	if (!settings.probes_take_branches || !tracer || !walk)
		return 0;
	header_init(&walk->record.sample.header, RECORD_SAMPLE, &tracer->who);
	mappings_note_branches(lane, tracer->branches, (long)tracer->branches_size,
			       SNAPSHOT_BRANCH_LIMIT);
	if (!mappings_finish(lane))
		counter_add(COUNTER_MAPPINGS_LOST, 1);
	return 0;
}

// Where the processor's branches wait until the hit has a lane.
struct snapshot {
	uint64_t serial;
	uint8_t branches[SNAPSHOT_BRANCH_LIMIT * BRANCH_ENTRY_SIZE];
};

DEFINE_SCRATCH(snapshot, struct snapshot)

static __always_inline bool entry_begin(struct hit *hit, enum site_kind kind)
{
	// The snapshot comes before even the test of the scope, since each branch that this program
	// takes pushes a wanted one out of the processor's record.
	struct snapshot *snapshot = settings.probes_take_branches ? snapshot_get(0) : NULL;
	uint64_t serial = 0;
	int size = 0;
	if (snapshot) {
		serial = ++snapshot->serial;
		size = (int)bpf_get_branch_snapshot(snapshot->branches, sizeof(snapshot->branches),
						    0);
	}
	if (!hit_begin(hit, scope_find_anywhere(current_task()), kind))
		return false;
	if (!snapshot)
		return true;

	bpf_probe_read_kernel(hit->tracer->branches, sizeof(snapshot->branches),
			      snapshot->branches);
	// Another hit on this CPU may have come in between.
	bool is_lost = size < 0 || *(volatile uint64_t *)&snapshot->serial != serial;
	hit->tracer->branches_size = is_lost ? 0 : size;
	hit->tracer->branches_are_lost = is_lost;
	if (hit->state)
		send_mappings_of_branches(hit->lane);
	return true;
}

static __always_inline bool return_begin(struct hit *hit, enum site_kind kind)
{
	struct task_state *state = scope_lookup(current_task());
	return (!state || state->open_calls) && hit_begin(hit, state, kind);
}

static __always_inline int hit_end(struct hit *hit)
{
	if (hit->state && hit->tracer->opened)
		__sync_fetch_and_add(&hit->state->open_calls, (uint32_t)hit->tracer->opened);
	__sync_fetch_and_add(&hit->tracer->claims, -1);
	return 0;
}

static __always_inline void load_registers(struct tracer *tracer, const void *saved)
{
	bpf_probe_read_kernel(&tracer->saved, sizeof(tracer->saved), saved);
	arch_load_registers(&tracer->saved, &tracer->registers);
}

// Where the registers are the program's context, it can read them without a helper.
static __always_inline void load_context(struct tracer *tracer, const volatile uint64_t *context)
{
	uint64_t *saved = (uint64_t *)&tracer->saved;
#pragma unroll
	for (unsigned i = 0; i < sizeof(tracer->saved) / sizeof(*saved); i++)
		saved[i] = context[i];
	arch_load_registers(&tracer->saved, &tracer->registers);
}

// `caller` is a frame that the kernel leaves out after the first, or 0.
static __always_inline void take_kernel_stack(void *context, struct tracer *tracer, uint32_t probe,
					      uint64_t caller)
{
	struct plan *plan = settings.probes_take_stacks ? plan_get(probe) : NULL;
	if (!plan || !plan->site_takes_kernel_stack)
		return;
	uint64_t *frames = tracer->kernel_stack, depth = read_kernel_stack(context, frames + 1, 0);
	tracer->kernel_stack_size = (depth + 1) * sizeof(*frames);
	// User space skips a frame of 0.
	frames[0] = 0;
	if (caller && depth > 1 && frames[2] != caller) {
		frames[0] = frames[1];
		frames[1] = caller;
	}
}

// Runs the probes of a site, from the first.
static __always_inline void enter(struct hit *hit, uint32_t probe, bool may_sleep)
{
	struct tracer *tracer = hit->tracer;
	if (!probe)
		counter_add(COUNTER_CALLS_UNIDENTIFIED, 1);
	for (int i = 0; i < PROBES_AT_SITE_LIMIT + (may_sleep ? TOUCH_LIMIT : 0); i++) {
		struct plan *plan = plan_get(probe);
		if (!plan)
			break;
		tracer->may_touch = may_sleep && i < TOUCH_LIMIT;
		int verdict = call_begin(hit->lane, probe);
		if (may_sleep && verdict == VERDICT_TOUCH) {
			bpf_copy_from_user(&tracer->value, 1, (void *)tracer->missing_page);
			continue;
		}
		if (verdict == VERDICT_PASS) {
			if (settings.probes_take_stacks)
				call_send_stack(hit->lane, STACK_AT_ENTRY);
			call_open(hit->lane);
		}
		probe = plan->next;
	}
}

// Ends the calls that wait in the hit's frame: all of them, or with SITE_RETURNS_SINGLY, those of
// the last site.
static __always_inline void leave(struct hit *hit)
{
	uint64_t now = now_ns();
	uint32_t lane = hit->lane;
	int count = call_count(lane);
	int site =
		count && hit_has(hit->tracer, SITE_RETURNS_SINGLY) ? call_site(lane, count - 1) : 0;
	for (int i = 0; i < CALLS_IN_FRAME_LIMIT && count-- > 0; i++) {
		if (site && call_site(lane, count) != site)
			break;
		if (!call_end(lane, count, now))
			continue;
		if (settings.probes_take_stacks)
			call_send_stack(lane, STACK_AT_RETURN);
		call_send(lane);
	}
}

static __always_inline uint32_t find_site(uint64_t address, uint64_t file_size)
{
	uint32_t *probe = bpf_map_lookup_elem(&sites, &(struct site_key){ address, file_size });
	return probe ? *probe : 0;
}

static __always_inline uint32_t first_syscall_probe(uint64_t number)
{
	OPAQUE(number);
	return number < SYSCALL_NUMBER_LIMIT ? syscall_probes[number] : 0;
}

SEC("raw_tp/sys_enter")
int on_syscall_entry(struct bpf_raw_tracepoint_args *context)
{
	const struct saved_registers *saved = (void *)context->args[0];
	uint32_t probe = first_syscall_probe(context->args[1]);
	if (!probe)
		return 0;
	struct hit hit;
	bool is_wanted = entry_begin(&hit, SITE_SYSCALL);
	standby_dismiss(STANDBY_SYSCALL_ENTRY, standby_begin(context, STANDBY_SYSCALL_ENTRY),
			hit.state, context->args[1]);
	if (!is_wanted)
		return 0;
	if (arch_is_32_bit_call(saved)) {
		counter_add(COUNTER_CALLS_32_BIT, 1);
		return hit_end(&hit);
	}
	load_registers(hit.tracer, saved);
	hit.tracer->return_address = context->args[1];
	take_kernel_stack(context, hit.tracer, probe, 0);
	enter(&hit, probe, false);
	return hit_end(&hit);
}

SEC("raw_tp")
int on_syscall_entry_standby(struct bpf_raw_tracepoint_args *context)
{
	if (!first_syscall_probe(context->args[1]))
		return 0;
	return standby_check(context, STANDBY_SYSCALL_ENTRY, context->args[1]);
}

// If a system call's return was missed, the next one's must not pass for it. But the kernel changes
// the number in rt_sigreturn, and in an exec.
__noinline int note_returning_number(uint32_t lane, uint64_t saved_address)
{
	struct tracer *tracer = tracer_get(lane);
	const struct saved_registers *saved = (void *)saved_address;
	int number = (int)arch_call_number(saved);
	uint64_t path;
	bool is_changed = number < 0 || arch_exec_path(saved, &path) || arch_is_32_bit_call(saved);
	if (tracer)
		tracer->return_address = is_changed ? RETURN_ADDRESS_UNKNOWN : (uint64_t)number;
	return 0;
}

SEC("raw_tp/sys_exit")
int on_syscall_return(struct bpf_raw_tracepoint_args *context)
{
	keep_own_stack(context);
	struct hit hit;
	if (!return_begin(&hit, SITE_SYSCALL))
		return 0;
	// A deferred fetch may read an argument again, and other calls have used the lane since.
	load_registers(hit.tracer, (void *)context->args[0]);
	hit.tracer->registers.value[REGISTER_RESULT] = context->args[1];
	note_returning_number(hit.lane, context->args[0]);
	leave(&hit);
	return hit_end(&hit);
}

// This needs no mark. If a call is still open, either its return was missed, or it is not a system
// call, and on_syscall_return leaves it alone.
SEC("raw_tp")
int on_syscall_return_standby(void *context)
{
	struct task_struct *task = current_task();
	struct task_state *state = scope_may_hold(task) ? scope_lookup(task) : NULL;
	if (state && state->open_calls)
		bpf_tail_call(context, &standby_targets, STANDBY_SYSCALL_RETURN);
	return 0;
}

// These two serve a kernel without cookies for tracepoints; see capture/probes/attach_tracepoint.c.
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1); // set by user space
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} tracepoint_programs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} running_tracepoints SEC(".maps");

static __always_inline void pass_tracepoint(void *context, uint32_t probe, bool is_too_deep)
{
	struct hit hit;
	if (!entry_begin(&hit, SITE_TRACEPOINT))
		return;
	if (is_too_deep) {
		counter_add(COUNTER_CALLS_WITHOUT_LANE, 1);
	} else {
		// The arguments are an array on the kernel's stack, so reading past them does no
		// harm.
		bpf_probe_read_kernel(hit.tracer->registers.value,
				      TRACEPOINT_ARGUMENTS * sizeof(uint64_t), context);
		take_kernel_stack(context, hit.tracer, probe, 0);
		enter(&hit, probe, false);
	}
	hit_end(&hit);
}

SEC("raw_tp")
int on_tracepoint(void *context)
{
	const uint64_t mask = (1 << PROBE_NUMBER_BITS) - 1;
	uint64_t *running = NULL, probes;
	if (settings.has_tracepoint_cookies)
		probes = bpf_get_attach_cookie(context);
	else if ((running = bpf_map_lookup_elem(&running_tracepoints, &(uint32_t){ 0 })))
		probes = *running;
	else
		return 0;
	// This program can hit a tracepoint itself, as by a page fault. Linux 5.10 lets that go on
	// until its stack overflows.
	pass_tracepoint(context, probes & mask,
			(probes & mask) == (probes >> PROBE_NUMBER_BITS & mask) ||
				probes >> 3 * PROBE_NUMBER_BITS);
	if (running)
		*running = probes >> PROBE_NUMBER_BITS;
	return 0;
}

SEC("kprobe")
int on_kprobe(void *context)
{
	struct hit hit;
	if (!entry_begin(&hit, SITE_KPROBE))
		return 0;
	struct tracer *tracer = hit.tracer;
	load_registers(tracer, context);
	tracer->key.frame = tracer->registers.value[REGISTER_SP];
	uint32_t probe = settings.has_cookies
				 ? bpf_get_attach_cookie(context)
				 : find_site(arch_pc(&tracer->saved) - KPROBE_PC_OFFSET, 0);
	take_kernel_stack(context, tracer, probe, arch_unrecorded_caller(&tracer->saved));
	enter(&hit, probe, false);
	return hit_end(&hit);
}

SEC("kretprobe")
int on_kretprobe(void *context)
{
	struct hit hit;
	if (!return_begin(&hit, SITE_KPROBE))
		return 0;
	load_registers(hit.tracer, context);
	hit.tracer->key.frame = hit.tracer->registers.value[REGISTER_SP] - CALL_PUSH_SIZE;
	leave(&hit);
	return hit_end(&hit);
}

// A call's fentry and fexit programs get the same context pointer, into the stack of the
// trampoline, so that identifies the frame.
static __always_inline int on_fentry(uint64_t *context, unsigned slot)
{
	static const uint8_t numbers[] = { ARGUMENT_REGISTERS };
	uint64_t arguments[FENTRY_ARGUMENTS];
	struct hit hit;
	if (!entry_begin(&hit, SITE_KPROBE))
		return 0;
	bpf_probe_read_kernel(arguments, sizeof(arguments), context);
#pragma unroll
	for (unsigned i = 0; i < FENTRY_ARGUMENTS; i++)
		hit.tracer->registers.value[numbers[i]] = arguments[i];
	hit.tracer->key.frame = (uint64_t)context;
	take_kernel_stack(context, hit.tracer, fentry_probes[slot], 0);
	enter(&hit, fentry_probes[slot], false);
	return hit_end(&hit);
}

static __always_inline int on_fexit(uint64_t *context, unsigned slot)
{
	struct hit hit;
	if (!return_begin(&hit, SITE_KPROBE))
		return 0;
	// Storing the pointer and reading it back makes it a scalar, to which the verifier lets us
	// add a variable offset.
	volatile uint64_t *frame = &hit.tracer->key.frame;
	*frame = (uint64_t)context;
	hit.tracer->registers.value[REGISTER_RESULT] =
		(uint64_t)read_pointer((uint64_t *)*frame + fentry_argument_counts[slot]);
	leave(&hit);
	return hit_end(&hit);
}

// An fentry or fexit program is bound to one function when it is loaded, so each probed function
// needs a pair of its own.
#define DEFINE_FENTRY_SLOT(slot)                              \
	SEC("fentry") int on_fentry_##slot(uint64_t *context) \
	{                                                     \
		return on_fentry(context, slot);              \
	}                                                     \
	SEC("fexit") int on_fexit_##slot(uint64_t *context)   \
	{                                                     \
		return on_fexit(context, slot);               \
	}

DEFINE_FENTRY_SLOT(0)
DEFINE_FENTRY_SLOT(1)
DEFINE_FENTRY_SLOT(2)
DEFINE_FENTRY_SLOT(3)
DEFINE_FENTRY_SLOT(4)
DEFINE_FENTRY_SLOT(5)
DEFINE_FENTRY_SLOT(6)
DEFINE_FENTRY_SLOT(7)

// A goroutine's stack is copied when it grows, but a frame keeps its distance from the top.
static __always_inline void find_user_frame(struct tracer *tracer, bool is_go)
{
	const uint64_t *registers = tracer->registers.value;
	tracer->traits = site_traits(SITE_UPROBE) | (is_go ? SITE_ON_GOROUTINE : 0);
	if (settings.uprobes_see_returns)
		tracer->return_address = arch_return_address(&tracer->registers);
	tracer->key.owner = (uint64_t)current_task();
	tracer->key.frame = registers[REGISTER_SP];
	if (is_go) {
		uint64_t *goroutine = (uint64_t *)registers[REGISTER_GOROUTINE], top;
		bpf_probe_read_user(&top, sizeof(top), goroutine + 1);
		tracer->key.owner = (uint64_t)goroutine;
		tracer->key.frame -= top;
	}
}

static __always_inline uint32_t find_user_site(uint64_t pc, uint64_t tag)
{
	struct vm_area_struct *vma = task_vma(current_task(), pc);
	return find_site(tag + pc - BPF_CORE_READ(vma, vm_start) +
				 (BPF_CORE_READ(vma, vm_pgoff) << settings.page_shift),
			 BPF_CORE_READ(vma, vm_file, f_inode, i_size));
}

// Sets the registers and the cookie of a hit in user code. `tag` is for find_user_site().
static __always_inline void identify_breakpoint(void *context, struct tracer *tracer, uint64_t tag)
{
	load_context(tracer, context);
	tracer->cookie = settings.has_cookies ? bpf_get_attach_cookie(context)
					      : find_user_site(arch_pc(&tracer->saved), tag);
	// All CPUs share this memory, so it is written only once.
	uint64_t file = tracer->cookie >> COOKIE_FILE_SHIFT;
	OPAQUE(file);
	if (file < COOKIE_FILE_LIMIT && !files_hit[file])
		files_hit[file] = true;
}

// Handles a uprobe on the instruction after a call. The registers are made to look as they did at
// the callee's return instruction.
static __always_inline void leave_at_return_site(struct hit *hit)
{
	struct tracer *tracer = hit->tracer;
	tracer->registers.value[REGISTER_SP] -= CALL_PUSH_SIZE;
	find_user_frame(tracer, false);
	// A jump can lead here too. But then the word below the stack pointer, or the link
	// register, holds the return address of some other call.
	if (tracer->return_address == arch_pc(&tracer->saved))
		leave(hit);
	tracer->registers.value[REGISTER_SP] += CALL_PUSH_SIZE;
}

SEC("uprobe")
int on_uprobe(void *context)
{
	keep_own_stack(context);
	struct hit hit;
	if (!entry_begin(&hit, SITE_UPROBE))
		return 0;
	struct tracer *tracer = hit.tracer;
	identify_breakpoint(context, tracer, 0);

	// Volatile, so that the verifier forgets each test of it, and has fewer paths to follow.
	volatile uint32_t *cookie = &tracer->cookie;
	if (*cookie & ROLE_RETURN_SITE)
		leave_at_return_site(&hit);
	find_user_frame(tracer, *cookie & (ROLE_GO_ENTRY | ROLE_GO_RETURN));
	if (*cookie & ROLE_LOOP_EXIT)
		call_mark_loop(hit.lane, false);
	if (!*cookie || (*cookie & (ROLE_ENTRY | ROLE_GO_ENTRY)))
		enter(&hit, (uint16_t)*cookie, settings.may_sleep);
	if (*cookie & ROLE_LOOP_JUMP)
		call_mark_loop(hit.lane, true);
	if (*cookie & (ROLE_RETURN | ROLE_GO_RETURN)) {
		leave(&hit);
	}
	return hit_end(&hit);
}

static __always_inline uint64_t extend(uint64_t value, uint32_t bits, bool is_signed)
{
	uint64_t rest = (64 - bits) & 63;
	return is_signed ? (uint64_t)((int64_t)(value << rest) >> rest) : value << rest >> rest;
}

static __always_inline uint64_t register_or_zero(const struct tracer *tracer, uint64_t number)
{
	OPAQUE(number);
	return number < REGISTER_COUNT ? tracer->registers.value[number] : 0;
}

// Works out one of the arguments of the lane's USDT site. Returns how many bytes at `missing_page`
// must be brought in for that, or 0.
__noinline int read_operand(uint32_t lane, uint32_t site_number, uint64_t number)
{
	struct tracer *tracer = tracer_get(lane);
	struct usdt_site *site = bpf_map_lookup_elem(&usdt_sites, &site_number);
	OPAQUE(number);
	if (!tracer || !site || number >= USDT_ARGUMENT_LIMIT)
		return 0;

	const struct operand *operand = &site->operands[number];
	uint64_t size = operand->size, index = register_or_zero(tracer, operand->index);
	uint64_t value = operand->number + register_or_zero(tracer, operand->base) +
			 (extend(index, operand->index_bits, operand->is_index_signed)
			  << (operand->scale & 63));
	if (operand->is_thread_local)
		value += arch_thread_pointer(current_task());
	OPAQUE(size);
	if (!size || size > sizeof(value))
		return 0;
	if (operand->is_in_memory) {
		tracer->missing_page = value;
		if ((int)bpf_probe_read_user(&value, size, (const void *)value))
			return (int)size;
	}
	tracer->arguments[number] =
		extend(value >> (operand->shift & 63), 8 * size, operand->is_signed);
	tracer->unknown_registers &= ~(1ULL << number);
	return 0;
}

SEC("uprobe")
int on_usdt(void *context)
{
	keep_own_stack(context);
	struct hit hit;
	if (!entry_begin(&hit, SITE_USDT))
		return 0;
	struct tracer *tracer = hit.tracer;
	identify_breakpoint(context, tracer, SITE_KEY_OF_USDT);
	uint32_t number = (uint16_t)tracer->cookie;
	const struct usdt_site *site = bpf_map_lookup_elem(&usdt_sites, &(uint32_t){ number });
	if (!site || (!number && tracer->cookie))
		return hit_end(&hit);

	tracer->unknown_registers = (1ULL << USDT_ARGUMENT_LIMIT) - 1;
	for (uint64_t i = 0; i < USDT_ARGUMENT_LIMIT && i < site->operand_count; i++) {
		// The newest kernels let no program that cannot sleep call a function that might.
		uint64_t missing = (uint32_t)read_operand(hit.lane, number, i);
		OPAQUE(missing);
		if (settings.may_sleep && missing && missing <= sizeof(tracer->value)) {
			bpf_copy_from_user(&tracer->value, missing, (void *)tracer->missing_page);
			read_operand(hit.lane, number, i);
		}
	}
	tracer->missing_page = 0;
	__builtin_memcpy(tracer->registers.value, tracer->arguments, sizeof(tracer->arguments));
	enter(&hit, site->probe, settings.may_sleep);
	return hit_end(&hit);
}
