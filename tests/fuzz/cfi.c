// The input is a section of CFI. It is read both as .eh_frame and as .debug_frame.
#include "fuzz.h"

#define RANGE_LIMIT 512

static void read_section(const struct cfi_section *section)
{
	struct fde fde = { 0 };
	struct cie_outcome last_cie = { 0 };
	enum cfi_entry_kind kind;
	for (uint64_t next = 0, before = 0; (kind = cfi_entry_read(section, &next, &fde));
	     before = next) {
		assert(next > before);
		if (kind != CFI_FDE)
			continue;
		assert(fde.start < fde.end);
		uint64_t size =
			fde.end - fde.start < RANGE_LIMIT ? fde.end - fde.start : RANGE_LIMIT;
		const uint64_t starts[] = { fde.start, fde.end - size };
		for (size_t i = 0; i < COUNT_OF(starts); i++) {
			struct row_check check = { starts[i], starts[i] + size };
			cfi_program_run(section, &fde, check.next, check.end, &last_cie,
					&(struct row_sink){ .add = check_row, .context = &check });
			assert(check.next > starts[i]);
		}
	}
}

FUZZ_TARGET
{
	read_section(&(struct cfi_section){ input.at, size_of(input), 0x10000, true });
	read_section(&(struct cfi_section){ input.at, size_of(input), 0, false });
}
