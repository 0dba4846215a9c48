// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Describes files to user space: see file_records.h.
#pragma once

#include "bpf/file_id.h"
#include "bpf/file_records.h"

extern volatile uint64_t described_files[DESCRIBED_FILE_SLOTS];

static __always_inline bool file_is_described(uint64_t id)
{
	return id <= FILE_ID_VDSO || described_files[id % DESCRIBED_FILE_SLOTS] == id;
}

// Describes the file of a task's mapping, unless that has been done. With `is_wanted`, its contents
// will probably be needed. Returns false if the ring had no room.
int file_describe(uint32_t place, uint64_t task_address, uint64_t vma_address, int is_wanted);

// Returns the `struct vm_area_struct *` that holds `address`, or 0.
uint64_t vma_find(uint64_t mm_address, uint64_t address);

static __always_inline struct vm_area_struct *task_vma(struct task_struct *task, uint64_t address)
{
	return (struct vm_area_struct *)vma_find((uint64_t)BPF_CORE_READ(task, mm), address);
}

// For code that has been moved onto huge pages: see moved_code.h.
enum moved_code_clue {
	CLUE_ABOVE,
	CLUE_BELOW,
	CLUE_PROGRAM_DATA,
	CLUE_COUNT,
};

#define NOT_MOVED (-1)

// An address at which the mapping's home may be, or 0.
uint64_t moved_code_clue(uint64_t vma_address, uint32_t number);

// The offset in the file of `home_address` at which the mapping begins, or NOT_MOVED.
int64_t moved_code_offset(uint64_t vma_address, uint64_t home_address);

// A mapping of the file that this one's code is from: itself, unless the code has been moved.
static __always_inline struct vm_area_struct *vma_home(struct vm_area_struct *vma)
{
	for (uint32_t number = 0; number < CLUE_COUNT; number++) {
		uint64_t home = moved_code_clue((uint64_t)vma, number);
		if (!home)
			break;
		home = vma_find((uint64_t)BPF_CORE_READ(vma, vm_mm), home);
		if (moved_code_offset((uint64_t)vma, home) != NOT_MOVED)
			return (struct vm_area_struct *)home;
	}
	return vma;
}

// Sets the bounds of `range`. If the mapping is of code, sets the rest too, and returns true.
static __always_inline bool code_range_read(struct vm_area_struct *vma, uint32_t page_shift,
					    struct code_range *range)
{
	range->start = BPF_CORE_READ(vma, vm_start);
	range->end = BPF_CORE_READ(vma, vm_end);
	if (!(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return false;

	struct vm_area_struct *home = vma_home(vma);
	struct file *file = BPF_CORE_READ(home, vm_file);
	if (file) {
		range->file_offset =
			home == vma ? BPF_CORE_READ(vma, vm_pgoff) << page_shift
				    : (uint64_t)moved_code_offset((uint64_t)vma, (uint64_t)home);
		range->file = file_id((uint64_t)BPF_CORE_READ(file, f_inode));
	} else {
		bool is_vdso = range->start == (uint64_t)BPF_CORE_READ(vma, vm_mm, context.vdso);
		range->file_offset = 0;
		range->file = is_vdso ? FILE_ID_VDSO : FILE_ID_NONE;
	}
	return true;
}
