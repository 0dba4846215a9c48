// What commands say on standard error.
#include <stdarg.h>

#include "base/memory.h"
#include "base/text.h"
#include "commands.h"

__attribute__((format(printf, 2, 0))) static void say_with(const char *ending, const char *format,
							   va_list arguments)
{
	OWNED(free) char *message = string_vformat(format, arguments);
	OWNED(free) char *printable = text_printable(message);
	fprintf(stderr, "emberline: %s%s\n", printable, ending);
}

void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	say_with("", format, arguments);
	va_end(arguments);
}

int command_status(const struct command *command, struct ember_error *error)
{
	if (!error)
		return EXIT_SUCCESS;
	say("%s", ember_error_message(error));
	ember_error_destroy(error);
	return command->takes_scope ? EXIT_OWN_FAILURE : EXIT_FAILURE;
}

void command_misused(const struct command *command, const char *format, ...)
{
	char ending[64];
	snprintf(ending, sizeof(ending), "; see emberline %s --help", command->name);
	va_list arguments;
	va_start(arguments, format);
	say_with(ending, format, arguments);
	va_end(arguments);
	exit(command->takes_scope ? EXIT_OWN_FAILURE : EXIT_USAGE);
}
