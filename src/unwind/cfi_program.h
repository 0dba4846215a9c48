// Runs the instructions of an FDE, to get the rule at each address of its function.
#pragma once

#include "unwind/cfi_entry.h"
#include "unwind/symbolic.h"

// Receives rows. Each call says that `rule` holds from `address` up to the address given in the
// next call.
struct row_sink {
	void (*add)(void *context, uint64_t address, const struct unwind_rule *rule);
	void *context;
	// An optional fast path, called in place of `add` when the rule differs from the previous
	// one only in `cfa_offset`, as most do.
	void (*add_moved)(void *context, uint64_t address, const struct unwind_rule *rule);
};

struct cfi_state {
	struct symbolic cfa;
	struct cursor cfa_expression; // in force instead, unless `at` is NULL
	struct unwind_rule rule; // has the slots, and gets its CFA at each row
	bool is_root;
};

// What a CIE's instructions came to, kept for the next function that shares it. It starts zeroed.
struct cie_outcome {
	const uint8_t *instructions;
	struct cfi_state state;
};

// Gives `sink` the rows that cover [start, end), which lies within the FDE's range.
void cfi_program_run(const struct cfi_section *section, const struct fde *fde, uint64_t start,
		     uint64_t end, struct cie_outcome *last_cie, const struct row_sink *sink);
