// Puts together what an exec ran, from the kernel's records or from /proc.
#pragma once

#include "base/array.h"
#include "model/events.h"

// Owns what a `struct exec` points to.
struct exec_storage {
	char *path, *directory;
	struct char_array arguments, environment;
};

void exec_storage_deinit(struct exec_storage *storage);

// Keeps a piece of the arguments or environment until its exec record comes.
void exec_add_strings(struct thread *thread, const struct strings_record *record, size_t size);

struct exec exec_from_record(const struct exec_record *record, size_t size, struct thread *thread,
			     const struct settings *settings, struct exec_storage *storage);

// Returns false for a process that has gone, or a kernel thread.
bool exec_from_procfs(pid_t pid, const struct settings *settings, struct exec_storage *storage,
		      struct exec *ret);

// The name to show for a program: the kernel's `task_name`, without its cut at 15 bytes. The caller
// frees it.
char *exec_program_name(const char *path, const char *task_name);

// Puts together a path that bpf/path.h has written. The caller frees it.
char *path_from_components(const char *components, const char *end, bool is_cut);

// Returns pointers to the strings of `list`.
struct string_array string_list_split(struct string_list list);
