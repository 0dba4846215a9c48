#include <errno.h>
#include <strings.h>

#include "base/memory.h"
#include "capture/loader/privileges.h"
#include "commands.h"

static const struct command commands[] = {
#define X(name, takes_scope, operands, summary) \
	{ #name, takes_scope, operands, summary, command_##name },
	COMMANDS(X)
#undef X
};

static void print_help(FILE *out)
{
	fputs("Usage: emberline COMMAND [OPTIONS]\n\n"
	      "A profiler for which no process is too short.\n\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
	fputs("\nFor example:\n"
	      "  sudo emberline record -- make -j2\n"
	      "  emberline report\n"
	      "  emberline view\n\n"
	      "emberline COMMAND --help lists a command's options, with defaults in parentheses.\n"
	      "A command that reads a [FILE] reads " DEFAULT_RECORDING
	      " unless you name another.\n",
	      out);
}

static int run(const struct command *command, int argc, char **argv)
{
	bool uses_kernel = command->takes_scope || command->run == command_doctor ||
			   command->run == command_dump;
	if (!uses_kernel && privileges_are_borrowed())
		privileges_drop();
	int status = command->run(command, argc, argv);
	if (!status && !command->takes_scope && (fflush(stdout) != 0 || ferror(stdout)))
		return command_status(command, error_errno("cannot write the output"));
	return status;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		printf("emberline %s\n", ember_version());
		return EXIT_SUCCESS;
	}

	bool wants_help = strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
			  strcmp(argv[1], "-h") == 0;
	if (wants_help && argc == 2) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}

	const char *name = argv[wants_help ? 2 : 1];
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcasecmp(name, commands[i].name) == 0)
			return wants_help
				       ? run(&commands[i], 2, (char *[]){ argv[2], "--help", NULL })
				       : run(&commands[i], argc - 1, argv + 1);
	say("there is no command '%s'; see emberline --help", name);
	return EXIT_USAGE;
}
