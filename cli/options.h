// Parses a command line from a table, which also gives --help.
#pragma once

#include <stdint.h>

#include "commands.h"

// Stores the value at `target` and returns NULL, or returns what was expected instead.
typedef const char *value_parser(const char *text, void *target);

value_parser parse_string; // const char *
value_parser parse_strings; // adds to a struct text_array
value_parser parse_count; // uint64_t, at least 1
value_parser parse_frequency; // the same, or EMBER_FREQUENCY_MAX
value_parser parse_id; // the same, perhaps after a #
value_parser parse_size; // uint64_t bytes: 4096, 64K, 16M, 1G
value_parser parse_duration; // int64_t nanoseconds, more than 0: 500ms, 10s, 1h30m, 1.5
value_parser parse_time; // the same, or 0
// int64_t nanoseconds since 1970: 03:10, 2026-01-31 03:10Z, today, 15m, @1769829000
value_parser parse_moment;
value_parser parse_percent; // double: 5, 2.5%
value_parser parse_pids; // adds to a struct pid_array: 1,2,3

// As the letter of a table's first item, takes the operands that come before "--".
#define OPTION_OPERAND 1

struct option_spec {
	char letter; // or 0
	const char *name;
	const char *value_name; // NULL for a flag, whose target is a bool
	value_parser *parse;
	void *target;
	const char *help;
};

// Parses the options of a table that ends with an empty item. Returns the operands, which end with
// NULL. Exits after --help or a mistake.
char **options_parse(const struct command *command, const struct option_spec *specs, int argc,
		     char **argv);

// Exits unless there are from `least` to `most` operands.
void options_expect(const struct command *command, char **operands, size_t least, size_t most);
