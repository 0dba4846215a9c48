// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Walks the current task's user stack with the tables that user space has loaded.
//
// walk_frame() can unwind any frame: it finds the mapping, searches the file's table, and follows
// the rule. But a CPU meets the same return addresses again and again, so it keeps the plain rules
// that it has found, and walk_plain_frame() follows those without a search.
#pragma once

#include "bpf/mappings.h"
#include "bpf/recent_mappings.h"
#include "unwind/lookup.h"
#include "unwind/plain_step.h"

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

#define RECENT_RULE_BITS 10

// A direct-mapped cache of the plain rules that a lane's walks have looked up. It is keyed by a
// place in the tables, which means the same code in every process until the epoch changes. So
// nothing that a process does to its mappings can make an entry wrong.
struct recent_rules {
	struct recent_rule {
		uint64_t place; // see table_place(); 0 if the entry is empty
		uint32_t epoch;
		struct plain_rule rule;
	} each[1 << RECENT_RULE_BITS];
};

DEFINE_SCRATCH(recent_rules, struct recent_rules)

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
	if (!recent_mappings_find(lane, address)) {
		struct vm_area_struct *vma = task_vma(current_task(), address);
		if (!vma)
			return WALK_HANDED_OVER;
		if (!code_range_read(vma, settings.page_shift, range)) {
			range->end = 0;
			return WALK_NO_MAPPING;
		}
		recent_mappings_add(lane, (uint64_t)vma);
	}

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

static __always_inline uint64_t range_file_offset(const struct code_range *range, uint64_t address)
{
	return address - range->start + range->file_offset;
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

static __always_inline struct recent_rule *recent_rule_at(struct recent_rules *recent,
							  uint64_t place)
{
	return &recent->each[place * 0x9e3779b97f4a7c15 >> (64 - RECENT_RULE_BITS)];
}

// Keeps the numbered rule for later walks, if it is plain.
__noinline int walk_remember_rule(uint32_t lane, uint64_t place, uint32_t number)
{
	struct walk *walk = walk_get(lane);
	struct recent_rules *recent = recent_rules_get(lane);
	struct unwind_rule *rule = bpf_map_lookup_elem(&table_rules, &number);
	if (!walk || !recent || !rule)
		return 0;
	struct recent_rule *entry = recent_rule_at(recent, place);
	entry->epoch = walk->epoch;
	entry->place = plain_rule_make(rule, &entry->rule) ? place : 0;
	return 0;
}

// Adds a frame at this address of this mapping to a rehearsal's digest. A place in a file is the
// same in every process. Generated code is a process's own.
static __always_inline void walk_digest_frame(struct walk *walk, const struct code_range *range,
					      uint64_t address)
{
	if (!walk_is_rehearsal(walk))
		return;
	const struct task_identity *who = &walk->record.sample.header.who;
	walk_digest_add(walk, range->file ?: who->process_start_ns + who->pid);
	walk_digest_add(walk, range->file ? range_file_offset(range, address) : address);
}

// Does what walk_frame() would, if the frame is in the newest mapping and its rule is at hand.
// Returns whether it has. Most frames are like that, so this calls nothing but to read the stack.
__noinline int walk_plain_frame(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	struct recent_rules *recent = recent_rules_get(lane);
	if (!walk || !recent)
		return false;

	struct unwind_registers *registers = &walk->record.registers;
	uint64_t frame = registers_frame(registers), address = frame_instruction(frame);
	struct code_mapping *mapping = &walk->mappings[walk->newest_mapping & 1];
	if (address < mapping->range.start || address >= mapping->range.end)
		return false;
	uint64_t place = table_place(mapping->table, range_file_offset(&mapping->range, address));
	struct recent_rule *entry = recent_rule_at(recent, place);
	if (!place || entry->place != place || entry->epoch != walk->epoch ||
	    !walk_push(walk, frame))
		return false;
	if (!plain_step(&entry->rule, registers, &walk->window)) {
		walk->record.sample.user_depth--;
		return false;
	}
	walk_digest_frame(walk, &mapping->range, address);
	return true;
}

// Returns an `enum walk_outcome` for a return address in memory that is not executable. While a
// compiler writes to its code, that may be so although the code has called it.
__noinline int walk_look_for_call(uint64_t address)
{
	// A page cannot be read here while its protection is being changed.
	uint64_t code;
	if (!stack_read(NULL, address - sizeof(code), &code))
		return WALK_HANDED_OVER;
	return arch_ends_with_call(code) ? WALK_CONTINUES : WALK_NO_MAPPING;
}

// Adds the current frame to the sample and moves to its caller. Returns an `enum walk_outcome`.
__noinline int walk_frame(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return WALK_NO_MAPPING;

	uint64_t frame = registers_frame(&walk->record.registers);
	uint64_t address = frame_instruction(frame);
	enum walk_outcome outcome = WALK_CONTINUES;
	struct code_mapping *mapping = &walk->mappings[walk->newest_mapping & 1];
	if (address < mapping->range.start || address >= mapping->range.end) {
		outcome = walk_find_mapping(lane, address);
		if (outcome == WALK_CONTINUES && walk_plain_frame(lane))
			return WALK_CONTINUES;
		mapping = &walk->mappings[walk->newest_mapping & 1];
	}
	if (!walk_push(walk, frame))
		return WALK_DEPTH_LIMIT;

	uint64_t file_offset = range_file_offset(&mapping->range, address);
	walk->record.file = mapping->range.file;
	walk_digest_frame(walk, &mapping->range, address);
	// Outside executable memory, the walk goes on only if a runtime knows the frame.
	bool needs_note = outcome == WALK_NO_MAPPING;
	if (needs_note)
		outcome = walk_look_for_call(frame);
	if (outcome != WALK_CONTINUES)
		return outcome;
	uint64_t table = (uint64_t)mapping->table.page_count << 32 | mapping->table.directory;
	uint32_t number = mapping->range.file == FILE_ID_NONE ? RULE_NUMBER_JIT
							      : walk_find_rule(table, file_offset);
	if (number == RULE_NUMBER_NOT_LOADED || number == RULE_NUMBER_NO_CFI)
		return WALK_HANDED_OVER;
	// A walk may begin at any instruction, and those would crowd out the return addresses.
	if (number != RULE_NUMBER_JIT && !walk->record.registers.interrupted)
		walk_remember_rule(lane, table_place(mapping->table, file_offset), number);

	outcome = walk_follow_rule(lane, number);
	if (outcome != WALK_ASKS_RUNTIME)
		return outcome;
	uint32_t note_count = walk->note_count;
	outcome = runtimes_step(lane);
	if (needs_note && outcome == WALK_CONTINUES && walk->note_count == note_count)
		return WALK_NO_MAPPING;
	return outcome == WALK_CONTINUES ? walk_follow_rule(lane, RULE_NUMBER_OF_RUNTIME)
					 : (int)outcome;
}

#define FRAMES_IN_STRETCH 32

// The verifier follows every turn of a loop, so two short loops cost it far less than a long one.
__noinline int walk_stretch(uint32_t lane)
{
	for (int i = 0; i < FRAMES_IN_STRETCH; i++) {
		int outcome = walk_plain_frame(lane) ? WALK_CONTINUES : walk_frame(lane);
		if (outcome != WALK_CONTINUES)
			return outcome;
	}
	return WALK_CONTINUES;
}

// Walks from `record.registers`, after the sample's kernel frames.
static __always_inline enum walk_outcome walk_stack(uint32_t lane, struct walk *walk)
{
	recent_mappings_check(lane);
	walk->window.address = NO_WINDOW;
	walk->attachments[0] = ATTACHMENT_UNKNOWN;
	walk->mappings[0].range.end = walk->mappings[1].range.end = 0;
	for (int depth = 0; depth <= WALK_MAX_DEPTH; depth += FRAMES_IN_STRETCH) {
		int outcome = walk_stretch(lane);
		if (outcome != WALK_CONTINUES)
			return outcome;
	}
	return WALK_DEPTH_LIMIT;
}
