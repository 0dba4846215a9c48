// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where arm64 keeps a task's user registers, and how it makes system calls.
#pragma once

#include "bpf/access.h"
#include "bpf/ring.h"
#include "unwind/registers.h"

// The kernel's `struct user_pt_regs`, which is ABI, and with which its `struct pt_regs` begins.
struct saved_registers {
	uint64_t x[31], sp, pc, pstate;
};

struct pt_regs {
	uint64_t orig_x0;
	int32_t syscallno;
} __attribute__((preserve_access_index));

#define PSTATE_LEVEL 0x0c
#define PSTATE_32_BIT 0x10
#define KERNEL_STACK_SIZE 16384

struct thread_struct {
	struct {
		unsigned long tp_value;
	} __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));

struct task_struct___arch {
	struct thread_struct thread;
} __attribute__((preserve_access_index));

static __always_inline uint64_t arch_thread_pointer(struct task_struct *task)
{
	struct task_struct___arch *with_thread = (void *)task;
	return BPF_CORE_READ(with_thread, thread.uw.tp_value);
}

static __always_inline bool arch_is_user_mode(const struct saved_registers *saved)
{
	return !(saved->pstate & PSTATE_LEVEL);
}

static __always_inline uint64_t arch_pc(const struct saved_registers *saved)
{
	return saved->pc;
}

static __always_inline uint64_t arch_goroutine(const struct saved_registers *saved)
{
	return saved->x[REGISTER_GOROUTINE];
}

static __always_inline bool arch_is_32_bit(const struct saved_registers *saved)
{
	return saved->pstate & PSTATE_32_BIT;
}

// Where the user registers are, for a kernel without bpf_task_pt_regs(): at the top of the kernel
// stack, which is at least a page.
static __always_inline const void *arch_guess_saved_registers(struct task_struct *task)
{
	uint64_t page = 1ULL << settings.page_shift;
	return (char *)BPF_CORE_READ(task, stack) +
	       (page > KERNEL_STACK_SIZE ? page : KERNEL_STACK_SIZE) -
	       bpf_core_type_size(struct pt_regs);
}

// Both structures have the registers in the same order.
static __always_inline void arch_load_registers(const struct saved_registers *saved,
						struct unwind_registers *registers)
{
	__builtin_memcpy(registers->value, saved, sizeof(registers->value));
}

// Whether the current task's system call is a 32-bit one. `saved` is in the kernel's memory.
static __always_inline bool arch_is_32_bit_call(const struct saved_registers *saved)
{
	return (uint64_t)read_pointer(&saved->pstate) & PSTATE_32_BIT;
}

static __always_inline bool arch_is_in_32_bit_call(struct task_struct *task __attribute__((unused)),
						   const struct saved_registers *saved)
{
	return arch_is_32_bit_call(saved);
}

// If the system call now returning is an exec, gives the address of its path.
static __always_inline bool arch_exec_path(const struct saved_registers *saved, uint64_t *ret)
{
	enum {
		EXECVE = 221,
		EXECVEAT = 281,
		EXECVE_32 = 11,
		EXECVEAT_32 = 387
	};

	const struct pt_regs *all = (const void *)saved;
	int32_t number = BPF_CORE_READ(all, syscallno);
	if (number != EXECVE && number != EXECVEAT && number != EXECVE_32 && number != EXECVEAT_32)
		return false;

	// The result has taken the place of the first argument.
	bool is_execve = number == EXECVE || number == EXECVE_32;
	*ret = is_execve ? BPF_CORE_READ(all, orig_x0) : (uint64_t)read_pointer(&saved->x[1]);
	return arch_is_32_bit_call(saved) == (number == EXECVE_32 || number == EXECVEAT_32);
}

static __always_inline uint32_t arch_call_number(const struct saved_registers *saved)
{
	const struct pt_regs *all = (const void *)saved;
	return BPF_CORE_READ(all, syscallno);
}

// The first five arguments of the 64-bit system call that is now returning.
static __always_inline void arch_read_path_arguments(const struct saved_registers *saved,
						     uint64_t *arguments)
{
	const struct pt_regs *all = (const void *)saved;
	arguments[0] = BPF_CORE_READ(all, orig_x0);
	bpf_probe_read_kernel(&arguments[1], 4 * sizeof(*arguments), &saved->x[1]);
}

#define STAT_MODE_OFFSET 16

// These are brk(), munmap(), mremap() and madvise().
static __always_inline bool arch_call_frees_memory(uint32_t number)
{
	return number == 214 || number == 215 || number == 216 || number == 233;
}

// exit() and exit_group().
static __always_inline bool arch_call_exits(uint32_t number)
{
	return number == 93 || number == 94;
}

// Whether a 32-bit system call with this number is open() or openat().
static __always_inline bool arch_is_32_bit_open(uint32_t number)
{
	return number == 5 || number == 322;
}

// How a 64-bit system call names files (see access.h), or 0 if it does not.
static __always_inline uint32_t arch_file_call_shape(uint32_t number)
{
	switch (number) {
	case 56: // openat
	case 437: // openat2
		return LIKE_OPENAT(ACCESS_READ);
	case 79: // newfstatat
		return LIKE_FSTATAT;
	case 291: // statx
		return LIKE_STATX;
	case 48: // faccessat
	case 439: // faccessat2
		return LIKE_OPENAT(ACCESS_MISSING);
	case 45: // truncate
		return LIKE_OPEN(ACCESS_WRITE);
	case 38: // renameat
	case 276: // renameat2
		return LIKE_RENAMEAT(ACCESS_RENAME);
	case 37: // linkat
		return LIKE_RENAMEAT(ACCESS_LINK);
	case 36: // symlinkat
		return LIKE_SYMLINKAT;
	case 35: // unlinkat
		return LIKE_OPENAT(ACCESS_DELETE);
	default:
		return 0;
	}
}

// A kprobe reports its own address.
#define KPROBE_PC_OFFSET 0

// A breakpoint leaves the pc at itself.
static __always_inline bool arch_is_past_breakpoint(uint64_t pc __attribute__((unused)))
{
	return false;
}

// Where the function of these registers returns to, when it is about to begin or to return.
static __always_inline uint64_t arch_return_address(const struct unwind_registers *registers)
{
	return registers->value[REGISTER_LR] & ~settings.signature_bits;
}

// At a kernel function's first instruction its caller is in no frame record yet.
static __always_inline uint64_t arch_unrecorded_caller(const struct saved_registers *saved)
{
	return saved->x[REGISTER_LR];
}

static __always_inline void arch_move_to(struct saved_registers *saved, uint64_t pc, uint64_t sp)
{
	saved->pc = pc;
	saved->sp = sp;
}

// The target of the user instruction before a return address, if that is a direct call; or 0.
static __always_inline uint64_t arch_direct_callee(uint64_t return_address)
{
	uint32_t word;
	uint64_t address = return_address - sizeof(word);
	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word >> 26 == 0x25 ? address + ((int64_t)((uint64_t)word << 38) >> 36) : 0;
}
