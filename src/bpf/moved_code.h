// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Recognises code that a program has moved onto huge pages.
//
// Such a program copies its code into new memory, and puts that at the old address. The kernel then
// no longer says which file the code is from, but the file's other mappings are still around it:
//
//   0x400000  r--  /usr/bin/node at 0
//   0x5f0000  r-x  /usr/bin/node at 0x1f0000
//   0x600000  r-x  anonymous                    is /usr/bin/node at 0x200000
//   0xa00000  r-x  /usr/bin/node at 0x600000
//
// The mapping that shows this is called the code's home. Code next to it gives the offset directly.
// If none is left, the file's program headers do, as they lie in the process's memory.
//
// These functions call no others, since they are used where BPF has no deeper call to spare.
#pragma once

#include "bpf/file.h"
#include "bpf/ring.h"

#define AT_PHDR 3
#define AUXILIARY_ENTRIES_READ 12
#define SEGMENTS_READ 16
#define PT_LOAD 1
#define PF_X 1
#define ELF_MAGIC 0x464c457f
#define ELF_HEADERS_OFFSET 32
#define PROGRAM_HEADER_SIZE 56

static __always_inline bool is_in_program(struct vm_area_struct *vma)
{
	return BPF_CORE_READ(vma, vm_start) < BPF_CORE_READ(vma, vm_mm, end_code) &&
	       BPF_CORE_READ(vma, vm_end) > BPF_CORE_READ(vma, vm_mm, start_code);
}

__noinline uint64_t moved_code_clue(uint64_t vma_address, uint32_t number)
{
	struct vm_area_struct *vma = (struct vm_area_struct *)vma_address;
	struct file *file = BPF_CORE_READ(vma, vm_file);
	// The kernel gives files of its own to huge pages and to shared memory.
	if (file && !(BPF_CORE_READ(vma, vm_flags) & VM_HUGETLB) &&
	    (BPF_CORE_READ(file, f_inode, i_nlink) || !is_in_program(vma)))
		return 0;
	if (number == CLUE_ABOVE)
		return BPF_CORE_READ(vma, vm_end);
	if (number == CLUE_BELOW)
		return BPF_CORE_READ(vma, vm_start) - 1;
	return is_in_program(vma) ? BPF_CORE_READ(vma, vm_mm, start_data) : 0;
}

static __always_inline uint64_t find_program_headers(struct mm_struct *mm)
{
	const uint64_t *entries = (const void *)field_address(mm, saved_auxv);
	for (uint64_t i = 0; i < AUXILIARY_ENTRIES_READ; i++)
		if ((uint64_t)read_pointer(entries + 2 * i) == AT_PHDR)
			return (uint64_t)read_pointer(entries + 2 * i + 1);
	return 0;
}

static __always_inline uint64_t read_user_word(uint64_t address)
{
	uint64_t word;
	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

// The file offset of a page in the first segment of code, given an address in that segment's first
// page.
static __always_inline int64_t offset_by_headers(uint64_t headers, uint64_t first, uint64_t page)
{
	uint64_t page_mask = -1ULL << settings.page_shift;
	for (int i = 0; i < SEGMENTS_READ; i++, headers += PROGRAM_HEADER_SIZE) {
		uint64_t type_and_flags = read_user_word(headers);
		if ((uint32_t)type_and_flags != PT_LOAD || !(type_and_flags >> 32 & PF_X))
			continue;
		uint64_t start = read_user_word(headers + 8), size = read_user_word(headers + 32),
			 offset = (start & page_mask) + page - (first & page_mask);
		return page >= (first & page_mask) && offset < start + size ? (int64_t)offset
									    : NOT_MOVED;
	}
	return NOT_MOVED;
}

__noinline int64_t moved_code_offset(uint64_t vma_address, uint64_t home_address)
{
	struct vm_area_struct *vma = (struct vm_area_struct *)vma_address,
			      *home = (struct vm_area_struct *)home_address;
	struct inode *inode = BPF_CORE_READ(home, vm_file, f_inode);
	if (!inode || (BPF_CORE_READ(home, vm_flags) & VM_HUGETLB) ||
	    inode == BPF_CORE_READ(vma, vm_file, f_inode))
		return NOT_MOVED;
	// A JIT may map pieces of a deleted file among its other code.
	bool in_program = is_in_program(vma);
	if (!in_program && !BPF_CORE_READ(inode, i_nlink))
		return NOT_MOVED;

	uint64_t start = BPF_CORE_READ(vma, vm_start), home_start = BPF_CORE_READ(home, vm_start);
	int64_t offset = (int64_t)((BPF_CORE_READ(home, vm_pgoff) << settings.page_shift) + start -
				   home_start);
	if (BPF_CORE_READ(home, vm_flags) & VM_EXEC) {
		if (home_start == BPF_CORE_READ(vma, vm_end))
			return offset >= 0 ? offset : NOT_MOVED;
		// A JIT maps the first page of its jitdump as code, for profilers to see.
		bool fits = start == BPF_CORE_READ(home, vm_end) &&
			    (in_program || offset > 1L << settings.page_shift) &&
			    offset + (int64_t)((BPF_CORE_READ(vma, vm_end) - start) -
					       (1ULL << settings.page_shift)) <
				    BPF_CORE_READ(inode, i_size);
		return fits ? offset : NOT_MOVED;
	}

	uint64_t headers, first = start;
	if (in_program) {
		struct mm_struct *mm = BPF_CORE_READ(vma, vm_mm);
		if (inode != BPF_CORE_READ(mm, exe_file, f_inode) &&
		    BPF_CORE_READ(mm, start_data) - home_start >=
			    BPF_CORE_READ(home, vm_end) - home_start)
			return NOT_MOVED;
		first = BPF_CORE_READ(mm, start_code);
		headers = find_program_headers(mm);
	} else if (offset == (int64_t)(start - home_start) && offset > 0 &&
		   (uint32_t)read_user_word(home_start) == ELF_MAGIC) {
		// A library's code follows the segment that has its headers.
		headers = home_start + read_user_word(home_start + ELF_HEADERS_OFFSET);
	} else {
		return NOT_MOVED;
	}
	// Only the current process's memory can be read.
	return BPF_CORE_READ(vma, vm_mm) == BPF_CORE_READ(current_task(), mm)
		       ? offset_by_headers(headers, first, start)
		       : NOT_MOVED;
}
