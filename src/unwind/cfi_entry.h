// Parses the entries of .eh_frame and .debug_frame: a CIE holds what its FDEs have in common, and
// an FDE describes one function.
#pragma once

#include "base/cursor.h"

struct cfi_section {
	const uint8_t *bytes;
	uint64_t size;
	uint64_t address;
	bool is_eh_frame;
};

struct cie {
	bool valid;
	bool is_signal_frame;
	bool has_augmentation_data;
	uint8_t pointer_encoding;
	uint64_t offset;
	uint64_t code_alignment;
	uint64_t data_alignment;
	uint64_t return_address_column;
	struct cursor instructions;
};

struct fde {
	struct cie cie;
	uint64_t start, end;
	struct cursor instructions;
};

enum cfi_entry_kind {
	CFI_END,
	CFI_FDE,
	CFI_OTHER, // a CIE, or an FDE of no code
	CFI_DAMAGED,
};

// Reads the entry at `*offset` and moves that to the next one. `fde` starts zeroed, and its CIE is
// not parsed again while it stays the same.
enum cfi_entry_kind cfi_entry_read(const struct cfi_section *section, uint64_t *offset,
				   struct fde *fde);

// Reads an address in one of the DW_EH_PE encodings.
uint64_t cfi_pointer_read(const struct cfi_section *section, struct cursor *cursor,
			  uint8_t encoding);
