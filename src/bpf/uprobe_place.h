// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds where a task really is while the kernel takes it through a uprobe, whoever set that. Its
// saved pc is then not always in the probed function.
#pragma once

#include "bpf/stack.h"

#define LONGEST_INSTRUCTION 15

static __always_inline bool is_in_code(uint64_t address)
{
	struct vm_area_struct *vma = task_vma(current_task(), address);
	return vma && (BPF_CORE_READ(vma, vm_flags) & VM_EXEC);
}

// Corrects the pc from which the lane's walk is about to begin.
__noinline int uprobe_correct_pc(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	struct task_struct *task = current_task();
	// A task has this once it has hit a uprobe.
	struct uprobe_task *probed =
		bpf_core_field_exists(task->utask) ? BPF_CORE_READ(task, utask) : NULL;
	if (!walk || !probed)
		return 0;

	// The probed instruction is run from a copy, in a page of the kernel's.
	struct unwind_registers *registers = &walk->record.registers;
	uint64_t *pc = &registers->value[REGISTER_PC], copy = BPF_CORE_READ(probed, xol_vaddr);
	if (copy && *pc - copy <= LONGEST_INSTRUCTION) {
		*pc += BPF_CORE_READ(probed, vaddr) - copy;
		return 0;
	}

	// Just after the trap, the pc may be past the breakpoint. That matters where a function
	// begins or returns, and there its return address is on top of the stack. If that is not
	// so, the kernel has already carried out a `push` that the breakpoint replaced.
	if (walk->record.sample.kernel_depth && arch_is_past_breakpoint(*pc) &&
	    is_in_code(arch_return_address(registers)))
		--*pc;
	return 0;
}
