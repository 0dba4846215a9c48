// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the mapping that holds an address, in the kernel's own tree of them.
//
// This is why a process can be unwound from its first instruction, and why a walk never uses a
// stale mapping. bpf_find_vma() would serve only once a sample. No lock is held, so the search can
// go astray while the tree changes; the result is checked, and on a miss user space takes over,
// with the mappings that earlier samples have told it of.
#pragma once

#include "bpf/kernel.h"

#define MAPLE_MAX_HEIGHT 8
#define MAPLE_PIVOTS_READ 4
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

// This is the deepest call of all, and a program has only 512 bytes of stack. So the pivots are
// read a few at a time.
__noinline uint64_t maple_descend(uint64_t node, uint64_t address)
{
	const uint64_t *pivots_at = (uint64_t *)(node & ~0xffULL) + 1;
	unsigned count = maple_type(node) == MAPLE_ALLOCATION_RANGE ? MAPLE_ALLOCATION_RANGE_PIVOTS
								    : MAPLE_LEAF_PIVOTS;
	uint64_t words[MAPLE_PIVOTS_READ];
	unsigned slot = 0;
	for (; slot < MAPLE_LEAF_PIVOTS; slot++) {
		if (slot == count ||
		    (slot % MAPLE_PIVOTS_READ == 0 &&
		     bpf_probe_read_kernel(words, sizeof(words), pivots_at + slot)))
			break;
		uint64_t pivot = words[slot % MAPLE_PIVOTS_READ];
		if (pivot >= address || (!pivot && slot))
			break;
	}
	bpf_probe_read_kernel(words, sizeof(*words), pivots_at + count + slot);
	return words[0];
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

__noinline uint64_t vma_find(uint64_t mm_address, uint64_t address)
{
	struct mm_struct *mm = (struct mm_struct *)mm_address;
	struct vm_area_struct *vma =
		bpf_core_field_exists(mm->mm_mt) ? maple_find(mm, address) : rb_find(mm, address);

	bool is_right = mm && vma && BPF_CORE_READ(vma, vm_mm) == mm &&
			BPF_CORE_READ(vma, vm_start) <= address &&
			address < BPF_CORE_READ(vma, vm_end);
	return is_right ? (uint64_t)vma : 0;
}
