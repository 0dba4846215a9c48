// The ways to attach a loaded program to a probe: through a perf event, for one kprobe or
// uprobe, through uprobe_multi, for many places in a file at once, and to a raw tracepoint. The
// result is a link: a descriptor that keeps the probe in place until it is closed, or a negative
// errno.
#pragma once

#include "base/array.h"
#include "probe/probes.h"

struct bpf_program;

// The kernel's BPF_TRACE_UPROBE_MULTI, which older headers lack.
#define ATTACH_UPROBE_MULTI 48

struct perf_probe {
	const char *kind; // "kprobe" or "uprobe"
	const char *target; // a function, or a file
	uint64_t offset;
	bool is_return;
	pid_t pid; // or 0 for every process
	uint64_t cookie; // 0 on a kernel without them
	uint64_t semaphore; // its offset in the file, or 0
};

// Gives -ENOSYS if the kernel has no such probes.
int link_perf_probe(int program, const struct perf_probe *probe);

struct uprobe_multi {
	const char *path;
	const uint64_t *offsets, *cookies;
	size_t count;
	pid_t pid; // or 0 for every process
	const uint64_t *semaphores; // their offsets, or 0s; may be NULL
};

int link_uprobe_multi(int program, const struct uprobe_multi *set);

// The cookie must be 0 before Linux 6.10.
int link_tracepoint(int program, const char *name, uint64_t cookie);

// The kernel waits for every CPU as it closes each link. Adds a notice if that will take a while.
void links_warn_if_many(struct probes *probes, struct int_array links);

// Adds a link to an array. Returns 0, or the link if that is an errno.
int links_keep(struct int_array *links, int link);

// Attaches a program, if it is loaded, to a raw tracepoint, or without a name to what it was loaded
// for. Keeps the link, and returns, as links_keep() does.
int links_attach_program(struct int_array *links, const struct bpf_program *program,
			 const char *tracepoint);

// Closes and frees such an array, the last first.
void links_close(struct int_array *links);

// Turns what attaching a probe returned, 0 or a negative errno, into an error. If the kernel
// refuses just one of the functions that a glob matched, that is only a notice.
struct ember_error *links_judge(struct probes *probes, const struct probe *probe, int result);
