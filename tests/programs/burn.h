// What the test programs have in common: functions that stay on the stack, and a CPU-time budget.
#pragma once

#include <time.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
// Placed after a call, this keeps the compiler from turning the call into a jump.
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define KEEP(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

static inline long cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Runs the statement after it, `batch` times between looks at the clock, for this much CPU time.
#define FOR_MS(milliseconds, batch)                                       \
	for (long end_ms = cpu_ms() + (milliseconds); cpu_ms() < end_ms;) \
		for (volatile int turn = 0; turn < (batch); turn++)

#define SPIN(milliseconds) FOR_MS(milliseconds, 100000) NO_TAIL_CALL()
