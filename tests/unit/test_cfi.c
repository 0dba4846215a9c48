// The tables of real libraries, checked row by row against libdw's reader of the same CFI.
#include "unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/lib-names.h>
#include <inttypes.h>

#include "unwind/cfi.h"
#include "unwind/guess.h"
#include "unwind/step.h"
#include "unwind/symbolic.h"
#include "unwind/tables.h"

// Both sides unwind a made-up frame, in which every word of memory is a function of its address.
static uint64_t word_at(uint64_t address)
{
	return (address * 0x9e3779b97f4a7c15 >> 20 | 1) << 4;
}

static bool stack_read(struct stack_memory *memory, uint64_t address, uint64_t *ret)
{
	(void)memory;
	*ret = word_at(address);
	return true;
}

static struct unwind_registers frame_at(uint64_t pc)
{
	struct unwind_registers registers = { .known = ALL_REGISTERS, .interrupted = true };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		registers.value[i] = word_at(i + 1);
	registers.value[REGISTER_PC] = pc;
	return registers;
}

static uint64_t apply(uint8_t operation, uint64_t a, uint64_t b)
{
	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_shl:
		return a << b;
	default:
		assert_int_equal(operation, DW_OP_ge);
		return (int64_t)a >= (int64_t)b;
	}
}

// Gives the value that libdw's expression describes: what is at a location, unless it is the CFA.
static uint64_t evaluate(const Dwarf_Op *ops, size_t count, const uint64_t *registers,
			 const uint64_t *cfa)
{
	uint64_t stack[16] = { 0 }, *top = stack;
	bool is_location = cfa;
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_call_frame_cfa && cfa) {
			*++top = *cfa;
		} else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
			*++top = registers[op->number] + op->number2;
			is_location &= op->atom != DW_OP_regx;
		} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			*++top = registers[op->atom - DW_OP_breg0] + op->number;
		} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
			*++top = op->atom - DW_OP_lit0;
		} else if (op->atom == DW_OP_plus_uconst) {
			*top += op->number;
		} else if (op->atom == DW_OP_deref) {
			*top = word_at(*top);
		} else if (op->atom == DW_OP_stack_value) {
			is_location = false;
		} else {
			top--;
			*top = apply(op->atom, top[0], top[1]);
		}
	}
	return is_location ? word_at(*top) : *top;
}

static void check_registers(Dwarf_Frame *frame, const struct unwind_rule *rule, uint64_t address)
{
	struct unwind_registers callee = frame_at(address), caller = { 0 };
	Dwarf_Op storage[3], *ops;
	size_t count;
	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	uint64_t cfa = evaluate(ops, count, callee.value, NULL);
	if (unwind_step(rule, &callee, NULL, &caller) != WALK_CONTINUES)
		fail_msg("at %#" PRIx64 " the walk stops: %s", address, rule_describe(rule));

	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		unsigned number = slot_register(slot);
		uint64_t ours = 0;
		assert_int_equal(dwarf_frame_register(frame, (int)number, storage, &ops, &count),
				 0);
		uint64_t theirs = count		    ? evaluate(ops, count, callee.value, &cfa)
				  : slot == SLOT_SP ? cfa
						    : callee.value[number];
		register_read(&caller, NULL, number, &ours);
		if (ours != theirs)
			fail_msg("at %#" PRIx64 " register %u differs: %s", address, number,
				 rule_describe(rule));
	}
}

// Returns the end of libdw's row.
static uint64_t check_address(Dwarf_CFI *theirs, const struct unwind_rule *rule, uint64_t address)
{
	OWNED(free) Dwarf_Frame *frame = NULL;
	if (dwarf_cfi_addrframe(theirs, address, &frame) != 0) {
		assert_int_equal(rule->kind, RULE_NO_CFI);
		return address + 1;
	}

	Dwarf_Addr end;
	Dwarf_Op storage[3], *ops;
	size_t count;
	bool is_signal;
	dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, &end, &is_signal), storage, &ops,
			     &count);
	bool is_root = !count && ops;
	if (is_signal || is_root)
		assert_int_equal(rule->kind, is_signal ? RULE_SIGNAL : RULE_ROOT);
	else
		check_registers(frame, rule, address);
	return end;
}

static void check_library(const char *name, size_t least_rows)
{
	enum {
		CELLS = 1 << 20
	};
	OWNED(object_release) struct object *object = open_library(name);
	OWNED(free) uint64_t *cells = memory_zeroed(CELLS, sizeof(*cells));
	OWNED(free) struct unwind_rule *rules = memory_zeroed(TABLE_MAX_RULES, sizeof(*rules));
	OWNED(tables_destroy)
	struct tables *tables = tables_create(
		&(struct table_memory){ .cells = cells, .cell_count = CELLS, .rules = rules });
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	Dwarf_CFI *theirs = dwarf_getcfi_elf(elf);

	// Every address has a row checked: the one that begins there, on either side, or the last.
	size_t rows = 0;
	array_each(segment, object->segments) {
		struct unwind_rule rule, last = { 0 };
		for (uint64_t i = 0, their_end = 0; i < segment->size; i++, last = rule) {
			assert_true(tables_find(tables, object, segment->file_offset + i, &rule));
			bool is_new = memcmp(&rule, &last, sizeof(rule)) != 0;
			rows += is_new;
			if (is_new || rule.cfa_loaded || segment->address + i >= their_end ||
			    i < 4096)
				their_end = check_address(theirs, &rule, segment->address + i);
		}
	}
	dwarf_cfi_end(theirs);
	assert_true(rows >= least_rows);
}

TEST(libc_agrees_with_libdw)
{
	check_library(LIBC_SO, 10000);
}

TEST(dynamic_linker_agrees_with_libdw)
{
	check_library(LD_SO, 1000);
}

TEST(libcrypto_agrees_with_libdw)
{
	check_library("libcrypto.so.3", 30000);
}

TEST(libstdcxx_agrees_with_libdw)
{
	check_library("libstdc++.so.6", 10000);
}

struct recovery {
	struct object *object;
	uint64_t seed;
	size_t tried, right;
};

static void try_recovery(void *context, uint64_t address, const struct unwind_rule *rule)
{
	struct recovery *recovery = context;
	struct guess guesses[GUESS_LIMIT];
	uint64_t offset;
	if (rule->kind != RULE_STEP || rule->cfa_base != REGISTER_SP ||
	    random_below(&recovery->seed, 20) ||
	    !object_file_offset(recovery->object, address, &offset))
		return;

	recovery->tried++;
	for (size_t i = guess_rules(recovery->object, offset, guesses); i-- > 0;) {
		if (guesses[i].rule.cfa_base == REGISTER_SP &&
		    guesses[i].rule.cfa_offset == rule->cfa_offset) {
			recovery->right++;
			return;
		}
	}
}

// Functions that never return cannot be recovered this way, so some are missed.
TEST(rules_recovered_from_code_agree_with_cfi)
{
	OWNED(object_release) struct object *object = open_library(LIBC_SO);
	OWNED(cfi_destroy) struct cfi *cfi = cfi_create(object);
	struct recovery recovery = { .object = object };
	cfi_rows(cfi, object->segments.items[0].address,
		 object->segments.items[0].address + object->segments.items[0].size,
		 &(struct row_sink){ .add = try_recovery, .context = &recovery });
	assert_true(recovery.tried > 300);
	assert_in_range(100 * recovery.right / recovery.tried, 95, 100);
}

TEST(entry_of_over_a_megabyte_is_refused)
{
	// A CIE without augmentation, and an FDE for 16 bytes whose instructions do nothing.
	uint32_t start[] = { 12, 0, 0x78010001, 16, 0, 20, 0x1000, 0, 16, 0 };
	OWNED(free) uint8_t *bytes = memory_zeroed(2 << 20, 1);
	for (uint32_t extra = 0; extra < 2; extra++) {
		start[4] = 20 + (1 << 20) + extra;
		memcpy(bytes, start, sizeof(start));
		assert_int_equal(cfi_entry_read(&(struct cfi_section){ bytes, 2 << 20, 0, true },
						&(uint64_t){ 16 }, &(struct fde){ 0 }),
				 extra ? CFI_DAMAGED : CFI_FDE);
	}
}

RUN_TESTS(CASE(entry_of_over_a_megabyte_is_refused), CASE(libc_agrees_with_libdw),
	  CASE(dynamic_linker_agrees_with_libdw), CASE(libcrypto_agrees_with_libdw),
	  CASE(libstdcxx_agrees_with_libdw), CASE(rules_recovered_from_code_agree_with_cfi))
