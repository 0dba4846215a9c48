// How a process ended, in words.
#pragma once

#include <stdbool.h>

// Gives a text such as "exit 2" or "SIGSEGV, core dumped", which the caller frees.
char *describe_ending(int exit_code, int signal, bool core_dumped, bool oom_killed);
