// Reads the table of functions (the pclntab) that Go 1.18 and later put into every program, even a
// stripped one. For each instruction it gives the function, file, line, inlined call and frame
// size. So it does for Go what symbols, DWARF and call-frame information do for C.
#pragma once

#include "base/cursor.h"
#include "object/elf.h"

// The tables of a function, each of which gives a number for every instruction.
enum go_value {
	GO_FRAME_SIZE, // how far the stack pointer is below where it was at the entry
	GO_FILE,
	GO_LINE,
	GO_INLINED_CALL, // or -1
	GO_VALUE_COUNT,
};

struct go_function {
	uint64_t start, end; // link-time
	const char *name;
	bool is_outermost, switches_stacks;
	uint32_t values[GO_VALUE_COUNT]; // 0 where there is no such table
	uint32_t unit, inlined_calls;
};

struct go_table;

// Returns NULL unless the file has a sound table. It and its strings live as long as `elf`.
struct go_table *go_table_create(Elf *elf);
void go_table_destroy(struct go_table *table);
DEFINE_OWNED(struct go_table *, go_table_destroy)

size_t go_table_size(const struct go_table *table);

// Functions are numbered in order of address. `table` may be NULL. Each returns false if there is
// no such function, and a damaged one has no values.
bool go_table_function(const struct go_table *table, size_t index, struct go_function *ret);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret);

// `value` holds for the addresses [start, end).
struct go_run {
	uint64_t start, end;
	int32_t value;
	struct cursor rest;
	unsigned instruction_size;
	bool has_begun;
};

// Gives what comes before the first run, and moves to the next.
struct go_run go_runs(const struct go_table *table, const struct go_function *function,
		      enum go_value which);
bool go_run_next(struct go_run *run);

// The value at one address, or -1.
int32_t go_value_at(const struct go_table *table, const struct go_function *function,
		    enum go_value which, uint64_t address);

// The path for a value of GO_FILE, or NULL.
const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  int32_t number);

// For a value of GO_INLINED_CALL: the callee's name, or NULL, and an address whose line is the
// call's.
const char *go_table_inlined(struct go_table *table, const struct go_function *function,
			     int32_t number, uint64_t *ret_call_site);

// Whether that has been asked for an inlined call, and could not find where the program has them.
// `table` may be NULL.
bool go_table_lacks_inlined_calls(const struct go_table *table);
