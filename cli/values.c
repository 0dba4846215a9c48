// The values that options take, as people type them.
#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "options.h"

#define BLANKS " \t\r\n"
#define VALUE_LIMIT 1e18

struct unit {
	const char *name;
	double size;
};

// Reads a number and one of `units`, the last of which has no name.
static bool parse_with_unit(const char *text, const struct unit *units, double *ret)
{
	text += strspn(text, BLANKS);
	OWNED(free) char *digits = string_format("%.*s", (int)strspn(text, "0123456789."), text);
	char *end;
	double number = strtod(digits, &end);
	if (end == digits || *end)
		return false;

	text += strlen(digits);
	text += strspn(text, BLANKS);
	size_t length = strcspn(text, BLANKS);
	if (text[length + strspn(text + length, BLANKS)])
		return false;
	for (; strlen(units->name) != length || strncasecmp(text, units->name, length) != 0;
	     units++)
		if (!*units->name)
			return false;
	*ret = number * units->size;
	return *ret < VALUE_LIMIT;
}

static bool parse_whole(const char *text, const struct unit *units, uint64_t *ret)
{
	double number;
	if (!parse_with_unit(text, units, &number))
		return false;
	*ret = (uint64_t)number;
	return *ret >= 1 && (double)*ret == number;
}

const char *parse_string(const char *text, void *target)
{
	*(const char **)target = text;
	return *text ? NULL : "a value";
}

const char *parse_strings(const char *text, void *target)
{
	arrput(*(const char ***)target, text);
	return NULL;
}

const char *parse_count(const char *text, void *target)
{
	return parse_whole(text, &(struct unit){ "", 1 }, target) ? NULL : "a whole number from 1";
}

const char *parse_id(const char *text, void *target)
{
	return parse_count(text + strspn(text, BLANKS "#"), target);
}

const char *parse_percent(const char *text, void *target)
{
	static const struct unit units[] = { { "%", 1 }, { "", 1 } };
	return parse_with_unit(text, units, target) ? NULL : "a percentage, such as 5 or 2.5%";
}

const char *parse_size(const char *text, void *target)
{
	static const struct unit units[] = {
		{ "k", 1 << 10 },   { "kb", 1 << 10 },	{ "kib", 1 << 10 }, { "m", 1 << 20 },
		{ "mb", 1 << 20 },  { "mib", 1 << 20 }, { "g", 1 << 30 },   { "gb", 1 << 30 },
		{ "gib", 1 << 30 }, { "b", 1 },		{ "", 1 },
	};
	return parse_whole(text, units, target) ? NULL : "a size such as 64K or 16M";
}

const char *parse_time(const char *text, void *target)
{
	static const struct unit units[] = {
		{ "us", 1000 },	      { "ms", MILLISECOND },  { "s", SECOND },
		{ "m", 60 * SECOND }, { "min", 60 * SECOND }, { "h", 3600 * SECOND },
		{ "", SECOND },
	};
	double nanoseconds;
	if (!parse_with_unit(text, units, &nanoseconds))
		return "a time such as 500ms, 10s, 5m or 1h";
	*(int64_t *)target = (int64_t)(nanoseconds + 0.5);
	return NULL;
}

const char *parse_duration(const char *text, void *target)
{
	return parse_time(text, target) ?: *(int64_t *)target ? NULL : "a time above zero";
}

// Spaces and line ends separate them too, as in -p "$(pidof nginx)".
const char *parse_pids(const char *text, void *target)
{
	static const char expected[] = "process IDs such as 1234 or 1234,1240";
	pid_t **pids = target;
	size_t count = arrlenu(*pids);
	while (*(text += strspn(text, "," BLANKS))) {
		char *end;
		long pid = strtol(text, &end, 10);
		if (!isdigit((unsigned char)*text) || pid < 1 || pid > INT_MAX)
			return expected;
		arrput(*pids, (pid_t)pid);
		text = end;
	}
	return arrlenu(*pids) > count ? NULL : expected;
}
