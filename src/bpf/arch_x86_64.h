// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where x86-64 keeps a task's user registers, and how it makes system calls.
#pragma once

#include "bpf/access.h"
#include "bpf/kernel.h"
#include "unwind/registers.h"

// The kernel's `struct pt_regs`, which is ABI.
struct saved_registers {
	uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	uint64_t orig_ax, ip, cs, flags, sp, ss;
};

#define USER32_CS 0x23
#define TS_COMPAT 0x0002
#define KERNEL_STACK_SIZE 16384

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___arch {
	struct thread_struct thread;
} __attribute__((preserve_access_index));

static __always_inline uint64_t arch_thread_pointer(struct task_struct *task)
{
	struct task_struct___arch *with_thread = (void *)task;
	return BPF_CORE_READ(with_thread, thread.fsbase);
}

static __always_inline bool arch_is_user_mode(const struct saved_registers *saved)
{
	return saved->cs & 3;
}

static __always_inline uint64_t arch_pc(const struct saved_registers *saved)
{
	return saved->ip;
}

static __always_inline uint64_t arch_goroutine(const struct saved_registers *saved)
{
	return saved->r14;
}

static __always_inline bool arch_is_32_bit(const struct saved_registers *saved)
{
	return (uint16_t)saved->cs == USER32_CS;
}

// Where the user registers are, for a kernel without bpf_task_pt_regs(): at the top of the kernel
// stack.
static __always_inline const void *arch_guess_saved_registers(struct task_struct *task)
{
	return (char *)BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE -
	       sizeof(struct saved_registers);
}

static __always_inline void arch_load_registers(const struct saved_registers *saved,
						struct unwind_registers *registers)
{
	uint64_t *value = registers->value;
	value[REGISTER_AX] = saved->ax;
	value[REGISTER_DX] = saved->dx;
	value[REGISTER_CX] = saved->cx;
	value[REGISTER_BX] = saved->bx;
	value[REGISTER_SI] = saved->si;
	value[REGISTER_DI] = saved->di;
	value[REGISTER_FP] = saved->bp;
	value[REGISTER_SP] = saved->sp;
	value[REGISTER_R8] = saved->r8;
	value[REGISTER_R9] = saved->r9;
	value[REGISTER_R10] = saved->r10;
	value[REGISTER_R11] = saved->r11;
	value[REGISTER_R12] = saved->r12;
	value[REGISTER_R13] = saved->r13;
	value[REGISTER_R14] = saved->r14;
	value[REGISTER_R15] = saved->r15;
	value[REGISTER_PC] = saved->ip;
}

static __always_inline bool arch_is_in_32_bit_call(struct task_struct *task,
						   const struct saved_registers *saved
						   __attribute__((unused)))
{
	return BPF_CORE_READ(task, thread_info.status) & TS_COMPAT;
}

// Whether the current task's system call is a 32-bit one, which a 64-bit program can make too.
static __always_inline bool arch_is_32_bit_call(const struct saved_registers *saved)
{
	return arch_is_in_32_bit_call(current_task(), saved);
}

// If the system call now returning is an exec, gives the address of its path.
static __always_inline bool arch_exec_path(const struct saved_registers *saved, uint64_t *ret)
{
	enum {
		EXECVE = 59,
		EXECVEAT = 322,
		EXECVE_32 = 11,
		EXECVEAT_32 = 358
	};

	uint64_t number = (uint64_t)read_pointer(&saved->orig_ax);
	if (number != EXECVE && number != EXECVEAT && number != EXECVE_32 && number != EXECVEAT_32)
		return false;

	if (arch_is_32_bit_call(saved)) {
		*ret = (uint32_t)(uint64_t)read_pointer(number == EXECVE_32 ? &saved->bx
									    : &saved->cx);
		return number == EXECVE_32 || number == EXECVEAT_32;
	}
	*ret = (uint64_t)read_pointer(number == EXECVE ? &saved->di : &saved->si);
	return number == EXECVE || number == EXECVEAT;
}

static __always_inline uint32_t arch_call_number(const struct saved_registers *saved)
{
	return (uint32_t)(uint64_t)read_pointer(&saved->orig_ax);
}

// The first five arguments of the 64-bit system call that is now returning.
static __always_inline void arch_read_path_arguments(const struct saved_registers *saved,
						     uint64_t *arguments)
{
	arguments[0] = (uint64_t)read_pointer(&saved->di);
	arguments[1] = (uint64_t)read_pointer(&saved->si);
	arguments[2] = (uint64_t)read_pointer(&saved->dx);
	arguments[3] = (uint64_t)read_pointer(&saved->r10);
	arguments[4] = (uint64_t)read_pointer(&saved->r8);
}

#define STAT_MODE_OFFSET 24

// These are munmap(), brk(), mremap() and madvise().
static __always_inline bool arch_call_frees_memory(uint32_t number)
{
	return number == 11 || number == 12 || number == 25 || number == 28;
}

// exit() and exit_group().
static __always_inline bool arch_call_exits(uint32_t number)
{
	return number == 60 || number == 231;
}

// Whether a 32-bit system call with this number is open() or openat().
static __always_inline bool arch_is_32_bit_open(uint32_t number)
{
	return number == 5 || number == 295;
}

// How a 64-bit system call names files (see access.h), or 0 if it does not.
static __always_inline uint32_t arch_file_call_shape(uint32_t number)
{
	switch (number) {
	case 2: // open
	case 85: // creat
		return LIKE_OPEN(ACCESS_READ);
	case 257: // openat
	case 437: // openat2
		return LIKE_OPENAT(ACCESS_READ);
	case 4: // stat
	case 6: // lstat
		return LIKE_STAT;
	case 262: // newfstatat
		return LIKE_FSTATAT;
	case 332: // statx
		return LIKE_STATX;
	case 21: // access
		return LIKE_OPEN(ACCESS_MISSING);
	case 269: // faccessat
	case 439: // faccessat2
		return LIKE_OPENAT(ACCESS_MISSING);
	case 76: // truncate
		return LIKE_OPEN(ACCESS_WRITE);
	case 82: // rename
		return LIKE_RENAME(ACCESS_RENAME);
	case 264: // renameat
	case 316: // renameat2
		return LIKE_RENAMEAT(ACCESS_RENAME);
	case 86: // link
		return LIKE_RENAME(ACCESS_LINK);
	case 265: // linkat
		return LIKE_RENAMEAT(ACCESS_LINK);
	case 88: // symlink
		return LIKE_RENAME(ACCESS_SYMLINK);
	case 266: // symlinkat
		return LIKE_SYMLINKAT;
	case 84: // rmdir
	case 87: // unlink
		return LIKE_OPEN(ACCESS_DELETE);
	case 263: // unlinkat
		return LIKE_OPENAT(ACCESS_DELETE);
	default:
		return 0;
	}
}

// A kprobe reports the address after its breakpoint.
#define KPROBE_PC_OFFSET 1

// Whether the byte before a user address is a breakpoint. Some linkers fill the space before an
// aligned function with those, which never run.
static __always_inline bool arch_is_past_breakpoint(uint64_t pc)
{
	uint8_t before;
	bpf_probe_read_user(&before, sizeof(before), (void *)(pc - 1));
	return before == 0xcc && pc % 16;
}

// Where the function of these registers returns to, when it is about to begin or to return.
static __always_inline uint64_t arch_return_address(const struct unwind_registers *registers)
{
	uint64_t address;
	bpf_probe_read_user(&address, sizeof(address), (void *)registers->value[REGISTER_SP]);
	return address;
}

// A kernel stack that was taken at a function's first instruction lacks no frame.
static __always_inline uint64_t arch_unrecorded_caller(const struct saved_registers *saved
						       __attribute__((unused)))
{
	return 0;
}

static __always_inline void arch_move_to(struct saved_registers *saved, uint64_t pc, uint64_t sp)
{
	saved->ip = pc;
	saved->sp = sp;
}

// The target of the user instruction before a return address, if that is a direct call; or 0.
static __always_inline uint64_t arch_direct_callee(uint64_t return_address)
{
	uint64_t bytes;
	bpf_probe_read_user(&bytes, sizeof(bytes), (void *)(return_address - sizeof(bytes)));
	return (bytes >> 24 & 0xff) == 0xe8 ? return_address + ((int64_t)bytes >> 32) : 0;
}
