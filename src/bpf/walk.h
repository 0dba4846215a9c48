// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Walks the current task's user stack with the tables that user space has loaded.
#pragma once

#include "bpf/mappings.h"
#include "unwind/lookup.h"
#include "unwind/step.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); // set by user space
	__type(key, uint32_t);
	__type(value, uint64_t);
} table_cells SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, TABLE_MAX_RULES);
	__type(key, uint32_t);
	__type(value, struct unwind_rule);
} table_rules SEC(".maps");

// By the id of the file. User space knows every file that is here.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TABLE_MAX_FILES);
	__type(key, uint64_t);
	__type(value, struct table_handle);
} table_files SEC(".maps");

static __always_inline uint64_t cell_read(const struct table_cells *cells __attribute__((unused)),
					  uint32_t index)
{
	volatile uint64_t *cell = bpf_map_lookup_elem(&table_cells, &index);
	return cell ? *cell : 0;
}

// `memory` may be NULL.
static __always_inline bool stack_read(struct stack_memory *memory, uint64_t address, uint64_t *ret)
{
	uint64_t start = address & ~(sizeof(memory->words) - sizeof(*ret));
	if (!memory || start % sizeof(*ret))
		return !bpf_probe_read_user(ret, sizeof(*ret), (void *)address);
	if (start != memory->address) {
		memory->address = NO_WINDOW;
		if (bpf_probe_read_user(memory->words, sizeof(memory->words), (void *)start))
			return false;
		memory->address = start;
	}
	*ret = memory->words[address / sizeof(*ret) % WINDOW_WORDS];
	return true;
}

// Makes the mapping that holds `address` the newest. Returns an `enum walk_outcome`.
__noinline int walk_find_mapping(uint32_t lane, uint64_t address)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return WALK_NO_MAPPING;

	struct code_mapping *mapping = &walk->mappings[++walk->newest_mapping & 1];
	struct code_range *range = &mapping->range;
	if (address >= range->start && address < range->end)
		return WALK_CONTINUES;

	__builtin_memset(mapping, 0, sizeof(*mapping));
	struct vm_area_struct *vma = task_vma(current_task(), address);
	if (!vma)
		return WALK_HANDED_OVER;
	if (!code_range_read(vma, settings.page_shift, range))
		return WALK_NO_MAPPING;

	if (range->file != FILE_ID_NONE) {
		struct table_handle *table = bpf_map_lookup_elem(&table_files, &range->file);
		if (!table)
			return WALK_HANDED_OVER;
		if (!table->directory && table->outcome == WALK_JIT_CODE)
			range->file = FILE_ID_NONE;
		mapping->table = *table;
	}
	mappings_add(walk, range);
	uint32_t number = mapping->table.interpreter, first = walk->interpreters[0].number;
	if (number)
		walk->interpreters[first && first != number] =
			(struct interpreter){ range->start, range->file_offset, number, 0 };
	return range->file == FILE_ID_NONE || mapping->table.directory
		       ? WALK_CONTINUES
		       : (int)mapping->table.outcome;
}

__noinline int walk_find_rule(uint64_t table, uint64_t file_offset)
{
	struct table_handle handle = { .directory = table, .page_count = table >> 32 };
	return table_lookup(NULL, handle, file_offset);
}

static __always_inline bool walk_push(struct walk *walk, uint64_t frame)
{
	struct sample_record *sample = &walk->record.sample;
	uint64_t depth = sample->user_depth, index = sample->kernel_depth + depth;
	OPAQUE(depth);
	OPAQUE(index);
	if (depth >= WALK_MAX_DEPTH || index >= KERNEL_MAX_DEPTH + WALK_MAX_DEPTH)
		return false;
	walk->places.sp[depth] = walk->record.registers.value[REGISTER_SP];
	sample->frames[index] = frame;
	sample->user_depth++;
	return true;
}

// Moves to the caller by the numbered rule. Returns an `enum walk_outcome`.
__noinline int walk_follow_rule(uint32_t lane, uint32_t number)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return WALK_UNSUPPORTED_RULE;
	struct unwind_rule *rule = number == RULE_NUMBER_OF_RUNTIME
					   ? &walk->step.rule
					   : bpf_map_lookup_elem(&table_rules, &number);
	if (!rule)
		return WALK_UNSUPPORTED_RULE;
	if (number != RULE_NUMBER_OF_RUNTIME && quirk_trusts_frame_pointer(rule->quirk)) {
		walk->step.rule = *rule;
		return WALK_ASKS_RUNTIME;
	}

	struct sample_record *sample = &walk->record.sample;
	sample->recovered |= rule->recovered;
	if (rule_follows_no_call(rule)) {
		sample->user_depth--;
		walk_push(walk, walk->record.registers.value[REGISTER_PC] | FRAME_EXACT);
	}

	enum walk_outcome outcome =
		unwind_step(rule, &walk->record.registers, &walk->window, &walk->caller);
	if (outcome == WALK_CONTINUES)
		walk->record.registers = walk->caller;
	return outcome;
}

// Adds the current frame to the sample and moves to its caller. Returns an `enum walk_outcome`.
__noinline int walk_frame(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return WALK_NO_MAPPING;

	uint64_t frame = registers_frame(&walk->record.registers);
	if (!walk_push(walk, frame))
		return WALK_DEPTH_LIMIT;

	uint64_t address = frame_instruction(frame);
	enum walk_outcome outcome = WALK_CONTINUES;
	struct code_mapping *mapping = &walk->mappings[walk->newest_mapping & 1];
	if (address < mapping->range.start || address >= mapping->range.end) {
		outcome = walk_find_mapping(lane, address);
		mapping = &walk->mappings[walk->newest_mapping & 1];
	}

	uint64_t file_offset = address - mapping->range.start + mapping->range.file_offset;
	walk->record.file = mapping->range.file;
	// A place in a file is the same in every process. Generated code is a process's own.
	if (walk_is_rehearsal(walk)) {
		const struct task_identity *who = &walk->record.sample.header.who;
		walk_digest_add(walk, mapping->range.file ?: who->process_start_ns + who->pid);
		walk_digest_add(walk, mapping->range.file ? file_offset : address);
	}
	// While a compiler writes to its code, that may not be executable, and yet have called it.
	// The walk goes on if a runtime knows the frame.
	bool needs_note = outcome == WALK_NO_MAPPING;
	if (outcome != WALK_CONTINUES && !needs_note)
		return outcome;
	uint64_t table = (uint64_t)mapping->table.page_count << 32 | mapping->table.directory;
	uint32_t number = mapping->range.file == FILE_ID_NONE ? RULE_NUMBER_JIT
							      : walk_find_rule(table, file_offset);
	if (number == RULE_NUMBER_NOT_LOADED || number == RULE_NUMBER_NO_CFI)
		return WALK_HANDED_OVER;

	outcome = walk_follow_rule(lane, number);
	if (outcome != WALK_ASKS_RUNTIME)
		return outcome;
	uint32_t note_count = walk->note_count;
	outcome = runtimes_step(lane);
	if (needs_note && walk->note_count == note_count)
		return WALK_NO_MAPPING;
	return outcome == WALK_CONTINUES ? walk_follow_rule(lane, RULE_NUMBER_OF_RUNTIME)
					 : (int)outcome;
}

// Walks from `record.registers`, after the sample's kernel frames. Returns an `enum walk_outcome`.
__noinline int walk_stack(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return WALK_NO_MAPPING;

	walk->window.address = NO_WINDOW;
	walk->attachments[0] = ATTACHMENT_UNKNOWN;
	walk->mappings[0].range.end = walk->mappings[1].range.end = 0;
	for (int depth = 0; depth <= WALK_MAX_DEPTH; depth++) {
		int outcome = walk_frame(lane);
		if (outcome != WALK_CONTINUES)
			return outcome;
	}
	return WALK_DEPTH_LIMIT;
}
