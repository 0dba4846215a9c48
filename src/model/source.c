#include "model/source.h"

#include <ctype.h>

#include "base/memory.h"

static const struct {
	const char *name, *unit;
} kinds[] = {
#define X(constant, name, unit) [constant] = { name, unit },
	SOURCE_KINDS(X)
#undef X
};

// perf's other names for an event.
static const char *const aliases[][2] = {
	// Only tasks in scope are sampled, so the one clock serves for the other.
	{ "task-clock", CLOCK_SOURCE_NAME },   { "faults", "page-faults" },
	{ "cs", "context-switches" },	       { "cpu-cycles", "cycles" },
	{ "branch-instructions", "branches" },
};

struct source source_make(uint32_t id, enum source_kind kind, const char *name)
{
	struct source source = { .id = id, .kind = kind, .unit = kinds[kind].unit };
	snprintf(source.name, sizeof(source.name), "%s", name);
	return source;
}

const char *source_kind_name(enum source_kind kind)
{
	return kinds[kind].name;
}

enum source_kind source_kind_named(const char *name)
{
	enum source_kind kind = 0;
	while (kind < SOURCE_KIND_COUNT && strcmp(name, kinds[kind].name) != 0)
		kind++;
	return kind;
}

char *source_name_normalize(const char *typed)
{
	OWNED(free) char *text = string_copy(typed);
	char *out = text;
	for (const char *in = text; *in; in++)
		if (!isspace((unsigned char)*in))
			*out++ = (char)(*in == '_' ? '-' : tolower((unsigned char)*in));
	*out = '\0';

	size_t length = strcspn(text, ":/");
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (length == strlen(aliases[i][0]) && strncmp(text, aliases[i][0], length) == 0)
			return string_format("%s%s", aliases[i][1], text + length);
	return TAKE(text);
}

bool source_names_share_event(const char *a, const char *b)
{
	size_t length = strcspn(a, ":");
	return length == strcspn(b, ":") && strncmp(a, b, length) == 0;
}

// A name without u or k counts in both modes, as one with both does.
static bool counts_in_mode(const char *name, char mode)
{
	const char *modifiers = strchrnul(name, ':');
	return strchr(modifiers, mode) || !strpbrk(modifiers, "uk");
}

bool source_names_count_the_same(const char *a, const char *b)
{
	return source_names_share_event(a, b) && counts_in_mode(a, 'u') == counts_in_mode(b, 'u') &&
	       counts_in_mode(a, 'k') == counts_in_mode(b, 'k');
}
