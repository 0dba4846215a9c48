#include "base/ending.h"

#include <string.h>

#include "base/memory.h"

char *describe_ending(int exit_code, int signal, bool core_dumped, bool oom_killed)
{
	if (!signal)
		return string_format("exit %d", exit_code);
	const char *note = oom_killed ? ", out of memory" : core_dumped ? ", core dumped" : "";
	return sigabbrev_np(signal) ? string_format("SIG%s%s", sigabbrev_np(signal), note)
				    : string_format("signal %d%s", signal, note);
}
