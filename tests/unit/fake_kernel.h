// A stand-in for the kernel's side of a capture, so that its consumers can be tested without root.
//
// The linker sends the calls that would load BPF, open perf events or read a job's files to
// fake_kernel.c; tests/meson.build lists them. All else is real: a test creates a recorder or a
// capture through the public interface, and puts records into the ring with the functions below.
// The next poll passes them to the record handlers.
//
// The only file that a task can map is the test's own program, so a stack is a list of the test's
// functions.
#pragma once

#include "bpf/records.h"
#include "bpf/wait_records.h"

struct fake_kernel {
	uint64_t now_ns; // the time of the next record. It stands still unless the test moves it
	bool is_ring_full; // records are then dropped
	unsigned tables_given; // how often user space has given it the program's table
	// A task that outlives the capture. It uses a second of CPU time before each look at it.
	struct task_identity runner;
	uint64_t runner_cpu_ns;
};

// Creating a capture resets it.
extern struct fake_kernel kernel;

// `parent` is NULL for the command.
struct task_identity send_fork(uint32_t pid, const struct task_identity *parent);
struct task_identity send_thread(uint32_t tid, const struct task_identity *creator);

// An exec is a record for each of its arguments, and then one that says how long they were. Each
// list ends with NULL. The directory is /home/user.
void send_arguments(struct task_identity who, const char *const argv[]);
void send_exec_after_arguments(struct task_identity who, const char *const argv[]);
void send_exec(struct task_identity who, const char *const argv[]);

// Sends the thread's exit, and then that it was freed.
void send_exit(struct task_identity who, bool ends_process, int wait_status, uint64_t cpu_ns);

// Functions, leaf first.
typedef void function(void);
#define STACK(...) ((function *const[]){ __VA_ARGS__, NULL })

// Each of these sends the program's mapping first. Unless it names the position of its event, a
// sample is of the first, and weighs a millisecond. A cold one has been walked only as far as its
// last function.
void send_sample_of(uint8_t event, uint64_t weight, struct task_identity who,
		    function *const stack[]);
void send_sample(struct task_identity who, function *const stack[]);
void send_cold_sample(struct task_identity who, function *const stack[]);

// A wait is a stack, and a record of its end. The second moves the clock on by the wait's length.
void send_wait_stack(struct task_identity who, function *const stack[]);
void send_wait_end(struct task_identity who, uint64_t duration_ns);
// The record of a wait that has lasted that long by now.
void send_wait_as(struct task_identity who, uint64_t duration_ns, enum wait_fate fate,
		  uint32_t short_ns);
