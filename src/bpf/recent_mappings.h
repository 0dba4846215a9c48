// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Spares a walk the search for mappings that the lane's earlier walks have found.
//
// Since Linux 6.4 the kernel counts how often a process's mappings have been locked for a change,
// whether by mmap, munmap, mremap or mprotect. While that count stands, and nothing holds the lock,
// they are all as they were. A mapped file can change without that, so its id is worked out anew.
// On a kernel without the count, nothing is remembered.
#pragma once

#include "bpf/stack.h"

#define RWSEM_WRITER_LOCKED 1

static __always_inline bool kernel_counts_mapping_changes(void)
{
	struct mm_struct *mm = NULL;
	return bpf_core_field_exists(mm->mmap_lock.count) &&
	       (bpf_core_field_exists(mm->mm_lock_seq) ||
		bpf_core_field_exists(((struct mm_struct___6_4 *)mm)->mm_lock_seq));
}

// Forgets the lane's mappings, unless they are the current process's and are unchanged. Each walk
// begins with this.
__noinline int recent_mappings_check(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	if (!walk || !kernel_counts_mapping_changes())
		return 0;
	struct task_struct *task = current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	// The count moves on before the lock is released, so the lock is read first.
	bool is_changing = BPF_CORE_READ(mm, mmap_lock.count.counter) & RWSEM_WRITER_LOCKED;
	uint32_t changes = bpf_core_field_exists(mm->mm_lock_seq)
				   ? BPF_CORE_READ(mm, mm_lock_seq.sequence)
				   : BPF_CORE_READ((struct mm_struct___6_4 *)mm, mm_lock_seq);

	// The address of an `mm_struct` is soon used again, but not by the same run of a program.
	struct recent_mappings *recent = &walk->recent_mappings;
	const struct task_identity *who = &walk->record.sample.header.who;
	uint64_t exec_id = BPF_CORE_READ(task, self_exec_id);
	if (is_changing || recent->mm != (uint64_t)mm || recent->changes != changes ||
	    recent->exec_id != exec_id || recent->pid != who->pid ||
	    recent->process_start_ns != who->process_start_ns)
		recent->count = 0;
	// What a walk finds in the middle of a change must not serve the next one.
	recent->mm = is_changing ? 0 : (uint64_t)mm;
	recent->changes = changes;
	recent->exec_id = exec_id;
	recent->pid = who->pid;
	recent->process_start_ns = who->process_start_ns;
	return 0;
}

// Sets the range of the walk's newest mapping to the one that holds `address`, if that is known.
__noinline int recent_mappings_find(uint32_t lane, uint64_t address)
{
	struct walk *walk = walk_get(lane);
	if (!walk || !kernel_counts_mapping_changes())
		return false;
	struct recent_mappings *recent = &walk->recent_mappings;
	struct recent_mapping *found = NULL;
	for (uint32_t i = 0; i < RECENT_MAPPING_LIMIT && i < recent->count && !found; i++)
		if (address >= recent->each[i].range.start && address < recent->each[i].range.end)
			found = &recent->each[i];
	if (!found)
		return false;
	if (file_id(found->inode) != found->range.file) {
		recent->count = 0;
		return false;
	}
	walk->mappings[walk->newest_mapping & 1].range = found->range;
	return true;
}

// Remembers the walk's newest mapping, which was read from this `struct vm_area_struct`.
__noinline int recent_mappings_add(uint32_t lane, uint64_t vma_address)
{
	struct walk *walk = walk_get(lane);
	if (!walk || !kernel_counts_mapping_changes())
		return 0;
	struct inode *inode = BPF_CORE_READ((struct vm_area_struct *)vma_address, vm_file, f_inode);
	const struct code_range *range = &walk->mappings[walk->newest_mapping & 1].range;
	// Generated code has no file, and moved code has another mapping's.
	if (!inode || file_id((uint64_t)inode) != range->file)
		return 0;
	struct recent_mappings *recent = &walk->recent_mappings;
	recent->each[recent->count++ % RECENT_MAPPING_LIMIT] =
		(struct recent_mapping){ *range, (uint64_t)inode };
	return 0;
}
