#include "options.h"

#include <getopt.h>

#include "base/memory.h"

// getopt_long() gives an option without a letter as this plus its index.
#define FIRST_INDEX 256

static void print_help(const struct command *command, const struct option_spec *specs)
{
	printf("Usage: emberline %s %s\n\n%s.\n\n", command->name, command->operands,
	       command->summary);
	if (command->takes_scope)
		puts("SCOPE = [-d DURATION] [-p PID[,PID]... | --cgroup PATH | -a] [-- COMMAND...]\n");
	if (specs->letter == OPTION_OPERAND)
		puts(specs++->help);
	for (const struct option_spec *spec = specs; spec->name; spec++) {
		OWNED(free)
		char *usage = string_format("--%s %s", spec->name, spec->value_name ?: "");
		printf("  %c%c%c %-24s %s\n", spec->letter ? '-' : ' ', spec->letter ?: ' ',
		       spec->letter ? ',' : ' ', usage, spec->help);
	}
}

static const struct option_spec *find_spec(const struct option_spec *specs, int found)
{
	if (found >= FIRST_INDEX)
		return &specs[found - FIRST_INDEX];
	while (specs->letter != found)
		specs++;
	return specs;
}

static void apply(const struct command *command, const struct option_spec *spec, const char *value)
{
	if (!spec->value_name) {
		*(bool *)spec->target = true;
		return;
	}
	const char *expected = spec->parse(value, spec->target);
	if (expected)
		command_misused(command, "--%s needs %s, not '%s'", spec->name, expected, value);
}

char **options_parse(const struct command *command, const struct option_spec *specs, int argc,
		     char **argv)
{
	OWNED_ARRAY ARRAY(struct option) longs = { 0 };
	OWNED_ARRAY ARRAY(char) letters = { 0 };
	// Options stop at the first word of a command to run, since those after it are its own.
	if (command->takes_scope)
		array_push(&letters, specs->letter == OPTION_OPERAND ? '-' : '+');
	memcpy(array_extend(&letters, 2), ":h", 2);
	array_push(&longs, (struct option){ .name = "help", .val = 'h' });

	for (int i = specs->letter == OPTION_OPERAND; specs[i].name; i++) {
		array_push(&longs, (struct option){ specs[i].name, !!specs[i].value_name, NULL,
						    FIRST_INDEX + i });
		if (specs[i].letter)
			array_push(&letters, specs[i].letter);
		if (specs[i].letter && specs[i].value_name)
			array_push(&letters, ':');
	}
	array_push(&longs, (struct option){});
	array_push(&letters, '\0');

	for (int found;
	     (found = getopt_long(argc, argv, letters.items, longs.items, NULL)) != -1;) {
		if (found == 'h') {
			print_help(command, specs);
			exit(EXIT_SUCCESS);
		}
		if (found == ':')
			command_misused(command, "%s needs a value", argv[optind - 1]);
		if (found == '?' && optopt >= FIRST_INDEX)
			command_misused(command, "--%s takes no value",
					find_spec(specs, optopt)->name);
		if (found == '?' && optopt)
			command_misused(command, "%s has no option -%c", command->name, optopt);
		if (found == '?')
			command_misused(command, "%s has no option %s", command->name,
					argv[optind - 1]);
		apply(command, find_spec(specs, found), optarg);
	}
	return argv + optind;
}

void options_expect(const struct command *command, char **operands, size_t least, size_t most)
{
	size_t count = 0;
	while (operands[count])
		count++;
	if (count < least)
		command_misused(command, "usage: emberline %s %s", command->name,
				command->operands);
	if (count > most)
		command_misused(command, "did not expect '%s'", operands[most]);
}
