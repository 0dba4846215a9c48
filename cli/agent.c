// The agent is a program of its own, so that no other command waits for its libraries to load.
#include <libgen.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "commands.h"
#include "inheritance.h"

int command_agent(const struct command *command, int argc, char **argv)
{
	(void)argc;
	OWNED(free) char *self = procfs_link(getpid(), "exe");
	OWNED(free)
	char *path = string_format("%s/emberline-agent", self ? dirname(self) : "/proc/self");
	argv[0] = path;
	inheritance_rename_program(path);
	execv(path, argv);
	return command_status(command, error_errno("cannot run %s", path));
}
