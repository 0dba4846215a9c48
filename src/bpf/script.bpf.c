// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sends the frames of the interpreter that a native stack has run into.
#include "bpf/script.h"
#include "bpf/find_task.h"

// Loops of this many steps, one inside the other, are far quicker to verify than one long one.
#define STEPS_IN_BATCH 64

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RUNTIME_LIMIT);
	__type(key, uint32_t);
	__type(value, struct runtime_layout);
} runtimes SEC(".maps");

// Seeds the digests of functions. User space changes it before it drops its table of functions, so
// that each is described again.
volatile uint64_t code_epoch;

__noinline int script_steps(uint32_t lane, uint32_t kind)
{
	int step = SCRIPT_GOES_ON;
#define X(constant, name)                                                                        \
	for (int i = 0; kind == (constant) && i < STEPS_IN_BATCH && step == SCRIPT_GOES_ON; i++) \
		step = name##_read(lane);
	INTERPRETERS(X)
#undef X
	return step;
}

// A walk that stopped early may not have come as far as the interpreter, so a process remembers it.
static __always_inline void recall_interpreter(struct walk *walk, struct task_struct *task)
{
	struct task_state *process = scope_lookup(BPF_CORE_READ(task, group_leader));
	struct interpreter *first = &walk->interpreters[0];
	first->exec_id = walk->interpreters[1].exec_id = BPF_CORE_READ(task, self_exec_id);
	if (process && first->number)
		process->interpreter = *first;
	else if (process && process->interpreter.exec_id == first->exec_id)
		*first = process->interpreter;
}

static __always_inline bool send_stack(struct script *script, struct walk *walk)
{
	uint64_t depth = walk->record.sample.user_depth, count = script->stack.count;
	OPAQUE(depth);
	OPAQUE(count);
	walk->places.header = script->stack.header;
	walk->places.header.type = RECORD_FRAME_PLACES;
	return depth <= WALK_MAX_DEPTH && count <= SCRIPT_MAX_DEPTH + 1 &&
	       ring_send(&walk->places,
			 offsetof(struct frame_places_record, sp) + depth * sizeof(uint32_t),
			 false) &&
	       ring_send(&script->stack,
			 offsetof(struct script_stack_record, entries) +
				 count * sizeof(struct script_entry),
			 false);
}

// A mark's position is an address on the stack, which differs from one thread to the next.
__noinline int script_digest_entry(uint32_t lane, uint64_t index)
{
	struct walk *walk = walk_get(lane);
	struct script *script = script_get(lane);
	OPAQUE(index);
	if (!walk || !script || index >= script->stack.count || index > SCRIPT_MAX_DEPTH)
		return false;
	const struct script_entry *entry = &script->stack.entries[index];
	walk_digest_add(walk, entry->code);
	walk_digest_add(walk, entry->code ? entry->position : 0);
	return true;
}

__noinline int script_send(uint32_t lane, uint32_t slot)
{
	struct walk *walk = walk_get(lane);
	struct script *script = script_get(lane);
	if (!walk || !script)
		return 0;
	recall_interpreter(walk, current_task());
	const struct interpreter *interpreter =
		slot ? &walk->interpreters[1] : &walk->interpreters[0];
	struct runtime_layout *layout =
		bpf_map_lookup_elem(&runtimes, &(uint32_t){ interpreter->number });
	if (!interpreter->number || !layout)
		return 0;
	if (layout->kind == RUNTIME_UNKNOWN_VERSION) {
		counter_add(COUNTER_SCRIPTS_UNKNOWN, 1);
		return 0;
	}

	const struct record_header *header = &walk->record.sample.header;
	script->layout = *layout;
	script->load_bias = interpreter->start - interpreter->file_offset -
			    (interpreter->file_offset < layout->last_offset ? layout->first_bias
									    : layout->last_bias);
	script->seed = digest_add(digest_add(code_epoch, header->who.process_start_ns),
				  (uint64_t)header->who.pid << 32 | interpreter->exec_id);
	struct task_state *state = scope_lookup(current_task());
	script->hint = state && !slot ? state->script_hint : 0;
	script->thread_pointer = arch_thread_pointer(current_task());
	script_reset(script, header, interpreter->number, slot);
#define X(constant, name)               \
	if (layout->kind == (constant)) \
		name##_begin(lane);
	INTERPRETERS(X)
#undef X

	int step = SCRIPT_GOES_ON;
	for (int i = 0; i < STEPS_IN_BATCH && step == SCRIPT_GOES_ON; i++)
		step = script_steps(lane, script->layout.kind);
	if (state && !slot)
		state->script_hint = script->hint;
	if (step != SCRIPT_ENDED)
		counter_add(COUNTER_SCRIPTS_UNREADABLE, 1);
	for (int i = 0;
	     i <= SCRIPT_MAX_DEPTH && walk_is_rehearsal(walk) && script_digest_entry(lane, i); i++)
		;
	if (!walk_is_rehearsal(walk) && !send_stack(script, walk))
		counter_add(COUNTER_SCRIPTS_LOST, 1);
	return 0;
}

// User space runs this when it has met a task's interpreter before any walk here has. If the
// task is 0, a TID stands for it.
SEC("raw_tp")
int tell_interpreter(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0] ?: find_task(context->args[5]);
	struct interpreter interpreter = { context->args[1], context->args[2], context->args[3],
					   BPF_CORE_READ(task, self_exec_id) };
	struct task_state *process = scope_process_unchanged(task, context->args[4]);
	if (process)
		process->interpreter = interpreter;
	return 0;
}
