// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the mapping that holds an address, in the kernel's own tree of them.
//
// This is why a process can be unwound from its first instruction, and why a walk never uses a
// stale mapping. bpf_find_vma() would serve only once a sample. No lock is held, so the search can
// go astray while the tree changes; the result is checked, and user space takes over on a miss.
#pragma once

#include "bpf/kernel.h"

#define MAPLE_MAX_HEIGHT 8
#define RB_MAX_HEIGHT 40

// A node pointer carries the node's type in bits 3 to 6. A node is its parent, its pivots (the
// last address of each slot), then its slots. See include/linux/maple_tree.h.
enum {
	MAPLE_LEAF = 1,
	MAPLE_ALLOCATION_RANGE = 3,
	MAPLE_LEAF_PIVOTS = 15,
	MAPLE_ALLOCATION_RANGE_PIVOTS = 9,
};

static __always_inline unsigned maple_type(uint64_t node)
{
	return node >> 3 & 0xf;
}

__noinline uint64_t maple_descend(uint64_t node, uint64_t address)
{
	const uint64_t *pivots_at = (uint64_t *)(node & ~0xffULL) + 1;
	uint64_t pivots[MAPLE_LEAF_PIVOTS];
	if (bpf_probe_read_kernel(pivots, sizeof(pivots), pivots_at))
		return 0;

	unsigned count = maple_type(node) == MAPLE_ALLOCATION_RANGE ? MAPLE_ALLOCATION_RANGE_PIVOTS
								    : MAPLE_LEAF_PIVOTS;
	unsigned slot = 0;
	while (slot < count && pivots[slot] < address && (pivots[slot] || !slot))
		slot++;
	return (uint64_t)read_pointer(pivots_at + count + slot);
}

static __always_inline struct vm_area_struct *maple_find(struct mm_struct *mm, uint64_t address)
{
	uint64_t node = (uint64_t)BPF_CORE_READ(mm, mm_mt.ma_root);
	for (int height = 0; height < MAPLE_MAX_HEIGHT && node; height++) {
		uint64_t entry = maple_descend(node, address);
		if (maple_type(node) == MAPLE_LEAF)
			return (struct vm_area_struct *)entry;
		node = entry;
	}
	return NULL;
}

static __always_inline struct vm_area_struct *rb_find(struct mm_struct *mm, uint64_t address)
{
	struct rb_node *node = BPF_CORE_READ(mm, mm_rb.rb_node);
	for (int height = 0; height < RB_MAX_HEIGHT && node; height++) {
		struct vm_area_struct *vma = enclosing(node, struct vm_area_struct, vm_rb);
		if (address < BPF_CORE_READ(vma, vm_start))
			node = BPF_CORE_READ(node, rb_left);
		else if (address >= BPF_CORE_READ(vma, vm_end))
			node = BPF_CORE_READ(node, rb_right);
		else
			return vma;
	}
	return NULL;
}

__noinline uint64_t vma_find(uint64_t address)
{
	struct task_struct *task = current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct vm_area_struct *vma =
		bpf_core_field_exists(mm->mm_mt) ? maple_find(mm, address) : rb_find(mm, address);

	bool is_right = vma && BPF_CORE_READ(vma, vm_mm) == mm &&
			BPF_CORE_READ(vma, vm_start) <= address &&
			address < BPF_CORE_READ(vma, vm_end);
	return is_right ? (uint64_t)vma : 0;
}
