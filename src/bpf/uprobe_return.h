// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Carries out the return instruction that a uprobe has replaced.
//
// On x86-64 the kernel runs such an instruction from a copy, one step at a time. That takes a
// second trap, which costs several times as much as the breakpoint. Since Linux 6.18 a uprobe's
// program may set the registers, and if it moves the pc, the kernel skips the instruction. So in
// the plain case, and only then, the program returns by itself. On arm64 the kernel already does.
#pragma once

#include "bpf/tracer.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___consumers {
	struct list_head___consumers *next, *prev;
};

struct arch_uprobe {
	uint8_t insn[1];
};

struct uprobe {
	struct list_head___consumers consumers;
	struct arch_uprobe arch;
};

struct bpf_uprobe {
	struct uprobe *uprobe;
};

struct bpf_uprobe_multi_run_ctx {
	struct bpf_uprobe *uprobe;
};

struct task_struct___running {
	struct bpf_run_ctx *bpf_ctx;
};

#pragma clang attribute pop

// The kernel's record of the breakpoint that was hit, or NULL if someone else has a uprobe there
// too. Theirs may run after ours, and must find the registers as they were.
static __always_inline struct uprobe *find_unshared_uprobe(void)
{
	struct task_struct___running *task = (void *)current_task();
	struct bpf_uprobe_multi_run_ctx *run = NULL;
	if (!bpf_core_field_exists(task->bpf_ctx) || !bpf_core_field_exists(run->uprobe) ||
	    !bpf_core_field_exists(run->uprobe->uprobe))
		return NULL;
	run = (void *)BPF_CORE_READ(task, bpf_ctx);
	struct uprobe *uprobe = BPF_CORE_READ(run, uprobe, uprobe);
	if (!bpf_core_field_exists(uprobe->consumers.prev))
		return NULL;
	const void *first = BPF_CORE_READ(uprobe, consumers.next);
	return first && first == BPF_CORE_READ(uprobe, consumers.prev) ? uprobe : NULL;
}

// `context` has the task's registers, and the tracer what was read from them.
static __always_inline void uprobe_return(void *context, const struct tracer *tracer)
{
	struct uprobe *uprobe = ARCH_STEPS_OVER_RETURNS ? find_unshared_uprobe() : NULL;
	if (uprobe)
		arch_return(context, BPF_CORE_READ(uprobe, arch.insn[0]), tracer->return_address);
}
