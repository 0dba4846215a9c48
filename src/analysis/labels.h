// Says what a process ran and how it ended, for people. The caller frees each string.
#pragma once

#include "analysis/process_tree.h"

// The program and what it worked on, such as "cc1 parser.c". `path` is what was passed to exec.
char *label_from_arguments(const char *program, const char *path, char *const *arguments,
			   size_t count);
// A process that was only forked, or that began earlier, has its title for a label, if it has one.
char *process_label(const struct process_tree *tree, uint32_t id);

// The title that the process gave itself, without what it was doing just then; or NULL.
char *process_title(const struct process_tree *tree, uint32_t id);

// The arguments joined by spaces, or the program's name if there are none. process_command() uses
// the last exec, and process_command_at() the one in force at `time_ns`.
char *process_command(const struct process_tree *tree, uint32_t id);
char *process_command_at(const struct process_tree *tree, uint32_t id, int64_t time_ns);

// The last arguments, for strings_free().
struct string_array process_arguments(const struct process_tree *tree, uint32_t id);

// The same with the bytes that are not UTF-8 as they were, or the program's name if there are none.
struct string_array process_exact_arguments(const struct process_tree *tree, uint32_t id);

// Those, quoted for any shell. The result is printable, except that it may have newlines, which
// have to be kept. See also rerun.h.
char *process_shell_command(const struct process_tree *tree, uint32_t id);

// The same on one line, for a terminal. bash and zsh read it exactly.
char *process_shell_line(const struct process_tree *tree, uint32_t id);

// Such as "exit 2" or "SIGSEGV, core dumped", or that it could not exec, or is still running.
char *process_ending(const struct process_tree *tree, uint32_t id);

// Whether the process last ran a shell, or a script for one.
bool process_is_shell(const struct process_tree *tree, uint32_t id);

// Whether it last ran an interpreter such as Python, or a script for one.
bool process_is_interpreter(const struct process_tree *tree, uint32_t id);

// The number of jobs in its arguments, such as -j4, --jobs=4 or Go's -p 4; or 0.
uint32_t process_given_jobs(const struct process_tree *tree, uint32_t id);
