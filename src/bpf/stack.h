// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sends the current task's stack to user space, for a sample, a wait or a probe.
//
// The caller fills in the header, the kernel frames and the saved registers in its lane's `struct
// walk`, and calls stack_send(). That unwinds the user stack (walk.h), adds any interpreted frames
// (script.h), copies the rest of the stack if a table was missing (handover.h), and sends the
// mappings (mappings.h) and then the sample.
#pragma once

#include "bpf/digest.h"
#include "bpf/file.h"
#include "bpf/frame_step.h"
#include "bpf/scope.h"
#include "bpf/script_records.h"
#include "unwind/layout.h"

#include ARCH_HEADER(bpf)

struct code_mapping {
	struct code_range range;
	struct table_handle table;
};

#define SEARCHED_RANGE_SLOTS 128
#define NEW_MAPPING_LIMIT 64

// See mappings.h.
struct gathered_mappings {
	struct mappings_record record;
	uint32_t count, searches;
	bool has_gap; // the ring had no room for some of them
	bool has_generated_code;
	bool is_overwhelmed; // by too many searches or new files, so some were left out
	// Mappings whose files have yet to be described. Describing one needs more BPF stack than
	// is left where they are found, so mappings_finish() does it.
	uint32_t new_count;
	struct new_mapping {
		uint64_t vma;
		struct code_range range;
	} found, new[NEW_MAPPING_LIMIT];
	struct searched_range {
		uint64_t start, end;
		uint64_t time_ns; // of the sample that it was looked up for
	} searched[SEARCHED_RANGE_SLOTS];
};

#define RECENT_MAPPING_LIMIT 8

// See recent_mappings.h.
struct recent_mappings {
	// Whose they are, and as of when.
	uint64_t mm, exec_id, process_start_ns;
	uint32_t pid, changes;
	uint32_t count; // of those ever added; the newest replace the oldest
	struct recent_mapping {
		struct code_range range;
		uint64_t inode;
	} each[RECENT_MAPPING_LIMIT];
};

#define WINDOW_WORDS 64
#define NO_WINDOW 1

// A read of user memory costs as much as the rest of a step, whatever its size. So the aligned
// block around each word is read, and serves the next few frames.
struct stack_memory {
	uint64_t address;
	uint64_t words[WINDOW_WORDS];
};

struct walk {
	struct saved_registers saved; // where the walk begins
	struct cold_sample_record record; // its `registers` are those of the last frame
	struct unwind_registers caller;
	struct stack_memory window;
	// Stacks mostly go back and forth between two files, so the last two are remembered.
	struct code_mapping mappings[2];
	uint32_t newest_mapping;
	struct recent_mappings recent_mappings;
	uint32_t epoch; // of the tables, as the walk began
	uint32_t pieces_copied;
	struct interpreter interpreters[RUNTIME_SLOTS]; // that the walk has met
	struct frame_step step;
	uint32_t attachments[RUNTIME_SLOTS]; // of the process, once the walk has met generated code
	uint32_t note_count;
	bool has_new_note;
	// A rehearsal sends no stack. It only makes a digest, by which one that was sent is known.
	bool is_rehearsal;
	uint64_t digest;
	struct frame_places_record places;
	struct gathered_mappings gathered;
};

DEFINE_SCRATCH(walk, struct walk)

static __always_inline bool walk_is_rehearsal(const struct walk *walk)
{
	return (settings.key_parts & KEY_STACK) && walk->is_rehearsal;
}

static __always_inline void walk_digest_add(struct walk *walk, uint64_t word)
{
	walk->digest = digest_add(walk->digest, word);
}

// If `address` is in code, adds its mapping to those sent with the lane's sample. The sample's
// header must be set.
int mappings_note(uint32_t lane, uint64_t address);

// Each of the kernel's `struct perf_branch_entry` begins with two addresses.
static __always_inline void mappings_note_branches(uint32_t lane, const void *entries, long size,
						   long limit)
{
	for (long at = 0; at < limit * BRANCH_ENTRY_SIZE && at < size; at += BRANCH_ENTRY_SIZE) {
		const uint64_t *entry = (const void *)((const char *)entries + at);
		mappings_note(lane, entry[0]);
		mappings_note(lane, entry[1]);
	}
}

// Sends the mappings that are still unsent, and resets the list. Returns false if the ring had no
// room for some.
int mappings_finish(uint32_t lane);

// Sends the lane's sample, whose header, weight and kernel frames are filled in. Walks from `saved`
// first, if asked, and then shows `leaf` as the first frame unless that is 0. Returns whether the
// ring had room, or in a rehearsal, whether the walk needed no help from user space.
int stack_send(uint32_t lane, int with_user_frames, uint64_t leaf);

// Sends the frames of one of the walk's interpreters, after the walk.
int script_send(uint32_t lane, uint32_t slot);

// Has the process's runtimes fill in the walk's `step`. Returns an `enum walk_outcome`.
int runtimes_step(uint32_t lane);

// Sends the notes that those steps have left.
int runtimes_send_notes(uint32_t lane);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, ATTACHMENT_LIMIT);
	__type(key, uint32_t);
	__type(value, struct attachment);
} attachments __weak SEC(".maps");

// Defines NAME_step() from the function in the runtime's step.h, which returns whether the code is
// that runtime's.
#define DEFINE_RUNTIME_STEP(name)                                                           \
	__noinline int name##_step(uint32_t lane, uint32_t number)                          \
	{                                                                                   \
		struct walk *walk = walk_get(lane);                                         \
		struct attachment *attachment = bpf_map_lookup_elem(&attachments, &number); \
		return walk && attachment &&                                                \
		       name##_take_step((const void *)attachment->own, NULL,                \
					&walk->record.registers, &walk->step);              \
	}

// Only for asking libbpf whether the running kernel has a helper.
enum bpf_func_id___probe {
	BPF_FUNC_task_pt_regs___probe,
};

// Whether it was interrupted just now or entered the kernel earlier, the current task's user
// registers are at the top of its kernel stack.
static __always_inline const void *find_saved_registers(void)
{
	// Since Linux 5.15.
	if (bpf_core_enum_value_exists(enum bpf_func_id___probe, BPF_FUNC_task_pt_regs___probe))
		return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return arch_guess_saved_registers(current_task());
}

// Finds another task's user registers. They are at the same offset in every kernel stack, which is
// not quite the top on x86 with FRED.
static __always_inline const void *find_saved_registers_of(struct task_struct *task)
{
	struct task_struct *self = current_task();
	// The verifier allows no such arithmetic until the pointer has been read as a number.
	const void *own = find_saved_registers();
	uint64_t offset = (uint64_t)read_pointer(&own) - (uint64_t)BPF_CORE_READ(self, stack);
	return (char *)BPF_CORE_READ(task, stack) + offset;
}

// From the moment exec swaps the address space until it completes, the registers are the old
// image's and the memory is the new one's. `exec_id` is as in `struct task_state`.
static __always_inline bool has_user_stack(struct task_struct *task, uint32_t exec_id)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	if (!mm || (BPF_CORE_READ(task, flags) & PF_KTHREAD))
		return false;
	return !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ||
	       (BPF_CORE_READ(mm, end_code) &&
		(uint32_t)BPF_CORE_READ(task, self_exec_id) == exec_id);
}

// Sets the walk's registers from `saved`.
static __always_inline void walk_load_registers(struct walk *walk, struct task_struct *task)
{
	struct unwind_registers *registers = &walk->record.registers;
	arch_load_registers(&walk->saved, registers);
	registers->known = ALL_REGISTERS;
	registers->in_memory = 0;
	registers->initial_sp = BPF_CORE_READ(task, mm, start_stack);
	registers->signature_bits = settings.signature_bits;
	registers->interrupted = true;
	registers->stack_switches = 0;
}

// Leaves out the first `skip` frames. Returns the depth.
static __always_inline uint32_t read_kernel_stack(void *context, uint64_t frames[KERNEL_MAX_DEPTH],
						  unsigned skip)
{
	long size = bpf_get_stack(context, frames, KERNEL_MAX_DEPTH * sizeof(uint64_t), skip);
	uint32_t depth = size > 0 ? size / sizeof(uint64_t) : 0;
	if (!depth)
		counter_add(COUNTER_KERNEL_STACKS_FAILED, 1);
	else if (depth >= settings.kernel_depth_limit)
		counter_add(COUNTER_KERNEL_STACKS_CUT, 1);
	return depth;
}
