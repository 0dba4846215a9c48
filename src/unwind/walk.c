#include "unwind/walk.h"

#include <string.h>

#include "unwind/arch.h"
#include "unwind/guess.h"
#include "unwind/step.h"

// The entry stub of a program or of the dynamic linker is this long at most, and uses this little
// of the stack.
#define ENTRY_STUB_SIZE 128
#define ENTRY_STUB_STACK 64
// The ABI aligns the stack to this at every call.
#define STACK_ALIGNMENT 16
#define STARTER_FRAME_LIMIT 128
#define SCANNED_STACK_LIMIT 16384

struct stack_memory {
	const struct walk *walk;
};

bool walk_read_stack(const struct walk *walk, uint64_t address, uint64_t *ret)
{
	for (size_t i = 0; i < walk->piece_count; i++) {
		const struct stack_piece *piece = &walk->pieces[i];
		if (address - piece->address <= piece->size - sizeof(*ret)) {
			memcpy(ret, piece->bytes + (address - piece->address), sizeof(*ret));
			return true;
		}
	}
	return false;
}

// A step also looks at instructions, to see whether generated code has a frame.
static bool stack_read(struct stack_memory *memory, uint64_t address, uint64_t *ret)
{
	const struct walk *walk = memory->walk;
	return walk_read_stack(walk, address, ret) ||
	       (walk->read_code && address_space_find(walk->space, address) &&
		walk->read_code(walk->context, address, ret));
}

static enum walk_outcome step(const struct walk *walk, const struct unwind_rule *rule,
			      struct unwind_registers *caller)
{
	return unwind_step(rule, &walk->registers, &(struct stack_memory){ walk }, caller);
}

static const struct mapping *find_mapping(const struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = address_space_find(walk->space, address);
	if (mapping)
		object_load(mapping->object);
	return mapping;
}

static bool is_return_site(const struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = find_mapping(walk, address - 1);
	// The bytes of JIT code are not available here, so any address in it is accepted.
	return mapping &&
	       (mapping->object->kind == OBJECT_ANONYMOUS ||
		arch_is_return_site(mapping->object, mapping_file_offset(mapping, address)));
}

// Whether another frame may lie between this one and the stack address `end`.
static bool may_skip_frame(const struct walk *walk, uint64_t end)
{
	uint64_t sp = walk->registers.value[REGISTER_SP], word;
	for (uint64_t at = sp; at < end; at += sizeof(word))
		if (at - sp >= SCANNED_STACK_LIMIT ||
		    (stack_read(&(struct stack_memory){ walk }, at, &word) &&
		     is_return_site(walk, word & ~walk->registers.signature_bits)))
			return true;
	return false;
}

// Whether the frame is the root although it has no CFI: it is at the ELF entry point, and the stack
// is still as the kernel set it up.
static bool is_entry_stub(const struct walk *walk, const struct object *object,
			  uint64_t file_offset)
{
	uint64_t address, sp = walk->registers.value[REGISTER_SP];
	return object_address(object, file_offset, &address) &&
	       address - object->entry_address < ENTRY_STUB_SIZE &&
	       sp + ENTRY_STUB_STACK - walk->registers.initial_sp <= 2ULL * ENTRY_STUB_STACK &&
	       !may_skip_frame(walk, walk->registers.initial_sp);
}

// The function that calls main() or a thread's function never returns, so following its code does
// not find its caller. It is taken as the root if the nearest return address on the stack leads
// into the entry stub of the program or thread.
static bool is_called_by_stub(const struct walk *walk)
{
	uint64_t sp = walk->registers.value[REGISTER_SP], word, address;
	for (uint64_t at = sp + sizeof(word);
	     !walk->registers.interrupted && at - sp < STARTER_FRAME_LIMIT; at += STACK_ALIGNMENT) {
		if (!stack_read(&(struct stack_memory){ walk }, at, &word) ||
		    !is_return_site(walk, word))
			continue;
		const struct mapping *mapping = find_mapping(walk, word - 1);
		uint64_t offset = mapping_file_offset(mapping, word);
		return arch_is_thread_start(mapping->object, offset) ||
		       (object_address(mapping->object, offset, &address) &&
			address - mapping->object->entry_address < ENTRY_STUB_SIZE);
	}
	return false;
}

static bool is_believable_caller(const struct walk *walk, const struct unwind_registers *caller)
{
	uint64_t pc = caller->value[REGISTER_PC], sp = caller->value[REGISTER_SP];
	// Alignment shows up a guess that ran on, past a call that never returns, into the next
	// function. Only a function that calls nothing may itself be called without it.
	return sp >= walk->registers.value[REGISTER_SP] &&
	       (walk->registers.interrupted || sp % STACK_ALIGNMENT == 0) &&
	       is_return_site(walk, pc);
}

// Works out a rule for code without CFI. Returns false if no guess fitted but the stack copy was
// dropped, so that the failure should not be remembered.
static bool recover_rule(const struct walk *walk, const struct mapping *mapping,
			 struct unwind_rule *ret)
{
	uint64_t file_offset = mapping_file_offset(mapping, walk->registers.value[REGISTER_PC]);
	*ret = (struct unwind_rule){ .kind = RULE_ROOT, .recovered = true };
	if (is_entry_stub(walk, mapping->object, file_offset))
		return true;

	if (!walk->registers.interrupted && arch_is_fiber_end(mapping->object, file_offset)) {
		ret->quirk = QUIRK_FIBER_END;
		return true;
	}

	struct guess guesses[GUESS_LIMIT];
	size_t count = guess_rules(mapping->object, file_offset, guesses);
	for (size_t i = 0; i < count; i++) {
		struct unwind_registers caller = { 0 };
		*ret = guesses[i].rule;
		ret->recovered = true;
		if (guesses[i].basis == GUESS_CERTAIN)
			return true;
		if (step(walk, ret, &caller) != WALK_CONTINUES ||
		    !is_believable_caller(walk, &caller))
			continue;
		// The frame pointer may be a caller's, which this function has merely left alone.
		uint64_t frame_record = caller.value[REGISTER_SP] - 2 * sizeof(uint64_t);
		if (guesses[i].basis != GUESS_FRAME_POINTER || !may_skip_frame(walk, frame_record))
			return true;
	}
	*ret = is_called_by_stub(walk)
		       ? (struct unwind_rule){ .kind = RULE_ROOT, .recovered = true }
		       : (struct unwind_rule){ .kind = RULE_NO_ROW };
	return walk->if_unreadable != WALK_RING_FULL;
}

enum walk_outcome walk_outcome_without_table(const struct object *object)
{
	return object->kind == OBJECT_VDSO ? WALK_VDSO : WALK_NO_TABLE;
}

static enum walk_outcome find_rule(const struct walk *walk, struct tables *tables,
				   struct unwind_rule *ret)
{
	uint64_t address = frame_instruction(registers_frame(&walk->registers));
	const struct mapping *mapping = find_mapping(walk, address);
	if (!mapping)
		return WALK_NO_MAPPING;
	if (mapping->object->kind == OBJECT_ANONYMOUS) {
		*ret = rule_of_generated_code(QUIRK_JIT);
		return WALK_CONTINUES;
	}

	uint64_t file_offset = mapping_file_offset(mapping, address);
	if (!tables_find(tables, mapping->object, file_offset, ret))
		return walk_outcome_without_table(mapping->object);
	if (ret->kind != RULE_NO_CFI)
		return WALK_CONTINUES;

	// If the file cannot be read, do not guess: the wrong rule would be cached.
	if (!object_read(mapping->object, file_offset, &(char){ 0 }, 1))
		return walk_outcome_without_table(mapping->object);
	if (!recover_rule(walk, mapping, ret))
		return walk->if_unreadable;
	tables_remember(tables, mapping->object, file_offset, ret);
	return WALK_CONTINUES;
}

enum walk_outcome walk_finish(struct walk *walk, struct tables *tables)
{
	for (;;) {
		struct unwind_rule rule;
		enum walk_outcome outcome = find_rule(walk, tables, &rule);
		// While a compiler writes to its code, that may not be executable, and yet have
		// called it. The walk goes on if a runtime knows the frame.
		if (outcome == WALK_NO_MAPPING)
			rule = rule_of_generated_code(QUIRK_JIT);
		else if (outcome != WALK_CONTINUES)
			return outcome;
		bool is_known = quirk_trusts_frame_pointer(rule.quirk) && walk->ask_runtimes &&
				walk->ask_runtimes(walk->context, walk, &rule);
		if (outcome == WALK_NO_MAPPING && !is_known)
			return outcome;

		walk->recovered |= rule.recovered;
		if (rule_follows_no_call(&rule))
			walk->frames[walk->depth - 1] |= FRAME_EXACT;

		struct unwind_registers caller = { 0 };
		outcome = step(walk, &rule, &caller);
		if (outcome != WALK_CONTINUES)
			return outcome == WALK_UNREADABLE_STACK ? walk->if_unreadable : outcome;
		if (walk->depth == WALK_MAX_DEPTH)
			return WALK_DEPTH_LIMIT;

		walk->registers = caller;
		if (walk->places)
			walk->places[walk->depth] = (uint32_t)caller.value[REGISTER_SP];
		walk->frames[walk->depth++] = registers_frame(&caller);
	}
}
