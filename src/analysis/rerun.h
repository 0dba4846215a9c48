// A command that runs again what a process last ran, in any shell. It has the same directory,
// program and arguments, but the environment and the streams of that shell.
//
// The program is named by its path, so that no builtin, alias or other PATH can take its place:
//
//	path         arguments           command, after "cd DIRECTORY && "
//	./app        ./app -v            ./app -v
//	./configure  /bin/sh ./configure /bin/sh ./configure
//	/usr/bin/cc  cc a.c              /usr/bin/cc a.c
//	/bin/zsh     -zsh -i             bash -c 'exec -a "$0" /bin/zsh "$@"' -zsh -i
//
// Only in the third case does an argument change: argv[0] gains its folder.
#pragma once

#include "analysis/process_tree.h"

// The caller frees these. Like process_shell_command(), they may have newlines.
char *process_rerun_command(const struct process_tree *tree, uint32_t id);

// What that has before process_shell_command(). Nothing goes between the two, not even a space.
char *process_rerun_prefix(const struct process_tree *tree, uint32_t id);

// A sentence on why the command may not be exact, or NULL if it is.
const char *process_rerun_caveat(const struct process_tree *tree, uint32_t id);
