// The values that options take, as people type them.
#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "options.h"

#define VALUE_LIMIT 1e18
#define NUMERALS "0123456789."

struct unit {
	const char *name;
	double size;
};

// Moves past a number and one of `units`, the last of which has no name. Returns that unit, or
// NULL.
static const struct unit *take_amount(const char **rest, const struct unit *units, double *ret)
{
	const char *text = *rest + strspn(*rest, BLANKS);
	OWNED(free) char *digits = string_format("%.*s", (int)strspn(text, NUMERALS), text);
	char *end;
	double number = strtod(digits, &end);
	if (end == digits || *end)
		return NULL;

	text += strlen(digits);
	text += strspn(text, BLANKS);
	size_t length = strcspn(text, NUMERALS BLANKS);
	for (; strlen(units->name) != length || strncasecmp(text, units->name, length) != 0;
	     units++)
		if (!*units->name)
			return NULL;
	*rest = text + length + strspn(text + length, BLANKS);
	*ret = number * units->size;
	return units;
}

static bool parse_with_unit(const char *text, const struct unit *units, double *ret)
{
	return take_amount(&text, units, ret) && !*text && *ret < VALUE_LIMIT;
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
	array_push((struct text_array *)target, text);
	return NULL;
}

const char *parse_count(const char *text, void *target)
{
	return parse_whole(text, &(struct unit){ "", 1 }, target) ? NULL : "a whole number from 1";
}

const char *parse_frequency(const char *text, void *target)
{
	const char *word = text + strspn(text, BLANKS);
	if (strncasecmp(word, "max", 3) != 0 || word[3 + strspn(word + 3, BLANKS)])
		return parse_count(text, target) ? "a whole number from 1, or max" : NULL;
	*(uint64_t *)target = EMBER_FREQUENCY_MAX;
	return NULL;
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
		{ "us", 1000 },
		{ "ms", MILLISECOND },
		{ "s", SECOND },
		{ "m", 60 * SECOND },
		{ "min", 60 * SECOND },
		{ "h", 3600 * SECOND },
		{ "d", 86400 * SECOND },
		{ "w", 604800 * SECOND },
		{ "second", SECOND },
		{ "seconds", SECOND },
		{ "minute", 60 * SECOND },
		{ "minutes", 60 * SECOND },
		{ "hour", 3600 * SECOND },
		{ "hours", 3600 * SECOND },
		{ "day", 86400 * SECOND },
		{ "days", 86400 * SECOND },
		{ "", SECOND },
	};
	// Parts such as those of 1h30m each have a unit, smaller than the one before.
	double nanoseconds = 0, part;
	const struct unit *last = NULL;
	do {
		const struct unit *unit = take_amount(&text, units, &part);
		if (!unit || (last && (!*last->name || !*unit->name || unit->size >= last->size)) ||
		    nanoseconds + part >= VALUE_LIMIT)
			return "a time such as 500ms, 10s, 5m or 1h";
		nanoseconds += part;
		last = unit;
	} while (*text);
	*(int64_t *)target = (int64_t)(nanoseconds + 0.5);
	return NULL;
}

const char *parse_duration(const char *text, void *target)
{
	return parse_time(text, target) ?: *(int64_t *)target ? NULL : "a time above zero";
}

static bool is_real_date(struct tm parts)
{
	struct tm day = { .tm_mday = parts.tm_mday,
			  .tm_mon = parts.tm_mon,
			  .tm_year = parts.tm_year };
	return timegm(&day) >= 0 && day.tm_mon == parts.tm_mon && day.tm_year >= 71 &&
	       day.tm_year <= 300;
}

// A time of day alone is the latest one that has passed.
static bool parse_calendar(const char *text, int64_t *ret)
{
	static const char *const formats[] = {
		"%F %T", "%Ft%T", "%F %R", "%Ft%R", "%F", "%T", "%R"
	};
	time_t now = time(NULL);
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		struct tm parts = { 0 }, zone = { 0 };
		const char *rest = strptime(text, formats[i], &parts);
		if (!rest)
			continue;
		// Logs have fractions of a second.
		rest += *rest == '.' ? 1 + strspn(rest + 1, "0123456789") : 0;
		rest += strspn(rest, BLANKS);
		bool is_utc = strcmp(rest, "z") == 0 || strcmp(rest, "utc") == 0,
		     has_date = formats[i][1] == 'F';
		const char *end = *rest && !is_utc ? strptime(rest, "%z", &zone) : "";
		if (!end || *end || (has_date && !is_real_date(parts)))
			continue;

		struct tm today;
		*rest ? gmtime_r(&(time_t){ now + zone.tm_gmtoff }, &today)
		      : localtime_r(&now, &today);
		time_t seconds = 0;
		for (int back = 0; !back || (back == 1 && !has_date && seconds > now); back++) {
			struct tm day = has_date ? parts : today;
			day = (struct tm){ .tm_sec = parts.tm_sec,
					   .tm_min = parts.tm_min,
					   .tm_hour = parts.tm_hour,
					   .tm_mday = day.tm_mday - back,
					   .tm_mon = day.tm_mon,
					   .tm_year = day.tm_year,
					   .tm_isdst = -1 };
			seconds = *rest ? timegm(&day) - zone.tm_gmtoff : mktime(&day);
		}
		*ret = seconds * SECOND;
		return true;
	}
	return false;
}

// Returns the text with a date in place of a leading "today" or "yesterday". The caller frees it.
static char *spell_out_day(const char *text)
{
	static const char *const days[] = { "today", "yesterday" };
	for (int back = 0; back < (int)COUNT_OF(days); back++) {
		if (strncmp(text, days[back], strlen(days[back])) != 0)
			continue;
		struct tm day;
		char date[32];
		localtime_r(&(time_t){ time(NULL) }, &day);
		day.tm_mday -= back;
		timegm(&day); // only to carry into the month and the year
		strftime(date, sizeof(date), "%F", &day);
		return string_format("%s%s", date, text + strlen(days[back]));
	}
	return string_copy(text);
}

const char *parse_moment(const char *text, void *target)
{
	static const char expected[] =
		"a time such as 03:10, 2026-01-31 03:10, 15m ago or @1769829000";
	OWNED(free) char *plain = string_copy(text + strspn(text, BLANKS));
	size_t length = strlen(plain);
	for (size_t i = 0; i < length; i++)
		plain[i] = (char)tolower((unsigned char)plain[i]);
	while (length && strchr(BLANKS, plain[length - 1]))
		plain[--length] = '\0';
	if (length > 3 && strcmp(plain + length - 3, "ago") == 0)
		plain[length - 3] = '\0';

	int64_t *ret = target, before = 0;
	if (*plain == '@') {
		char *end;
		double seconds = strtod(plain + 1, &end);
		*ret = !*end && seconds >= 1 && seconds < 9e9 ? (int64_t)(seconds * SECOND) : 0;
		return *ret ? NULL : expected;
	}
	// A bare number could be a year, an hour or seconds.
	bool has_unit = plain[strspn(plain, "-" NUMERALS BLANKS)];
	if (strcmp(plain, "now") == 0 ||
	    (has_unit && !parse_time(plain + (*plain == '-'), &before))) {
		*ret = clock_ns(CLOCK_REALTIME) - before;
		return NULL;
	}
	OWNED(free) char *dated = spell_out_day(plain);
	return parse_calendar(dated, ret) ? NULL : expected;
}

// Spaces and line ends separate them too, as in -p "$(pidof nginx)".
const char *parse_pids(const char *text, void *target)
{
	static const char expected[] = "process IDs such as 1234 or 1234,1240";
	struct pid_array *pids = target;
	size_t count = pids->count;
	while (*(text += strspn(text, "," BLANKS))) {
		char *end;
		long pid = strtol(text, &end, 10);
		if (!isdigit((unsigned char)*text) || pid < 1 || pid > INT_MAX)
			return expected;
		array_push(pids, (pid_t)pid);
		text = end;
	}
	return pids->count > count ? NULL : expected;
}
