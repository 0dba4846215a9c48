// Finds, through /proc, the processes that use a probed file.
//
// A uprobe belongs to a file and not to a process. So it slows every process that maps the file,
// which the user should be told, and it keeps a deleted file's space in use until it is taken out.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// Says whether a process is being captured.
struct scope_test {
	bool (*covers)(void *context, pid_t pid);
	void *context;
};

struct used_file {
	dev_t device, mapped_device; // as stat() and as /proc/PID/maps have it, which may differ
	ino_t inode, mapped_inode;
	off_t size;
	pid_t last_user; // or 0
};

// `mapping` is where this process has the file of `fd` mapped.
struct used_file used_file_identify(int fd, const void *mapping);

// How many other processes map the file, and are outside the scope.
size_t used_file_count_bystanders(const struct used_file *file, const struct scope_test *scope);

// Whether a process in the scope maps the file, or may do so.
bool used_file_is_mapped_in_scope(const struct used_file *file, const struct scope_test *scope);

// For a deleted file: whether any other process maps it, or has it open and so may yet do that.
bool used_file_is_in_use(struct used_file *file, const struct scope_test *scope);
