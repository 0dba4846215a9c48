#include "model/method_name.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

// A name with more parts than this loses the first ones at once, which bounds the work.
#define PART_LIMIT 32

char *method_name_bare(const char *name)
{
	const char *end = name + strcspn(name, "(");
	bool has_types = *end;
	if (has_types && strchr(end, ')') != name + strlen(name) - 1)
		return NULL;
	const char *space = has_types ? memchr(name, ' ', (size_t)(end - name)) : NULL;
	const char *start = space ? space + 1 : name;
	OWNED(free) char *bare = string_format("%.*s", (int)(end - start), start);

	const char *dot = strrchr(bare, '.');
	if (!dot || !dot[1] || isdigit((unsigned char)dot[1]) || strpbrk(bare, " :"))
		return NULL;
	// Without types, only its class tells a method from the likes of `parse.cold`.
	const char *class = dot;
	while (class > bare && class[-1] != '.')
		class --;
	return has_types || isupper((unsigned char)*class) || strchr(class, '$') ? TAKE(bare)
										 : NULL;
}

char *method_name_fit(const char *name, size_t width, size_t (*measure)(const char *text))
{
	OWNED(free) char *bare = measure(name) > width ? method_name_bare(name) : NULL;
	if (!bare)
		return string_copy(name);
	if (measure(bare) <= width)
		return TAKE(bare);

	// From the method outward, each dot gives a longer form.
	const char *dot = strrchr(bare, '.');
	char *best = string_copy(dot + 1);
	for (int parts = 1; parts < PART_LIMIT && (dot = memrchr(bare, '.', (size_t)(dot - bare)));
	     parts++) {
		OWNED(free) char *longer = string_format("…%s", dot + 1);
		if (measure(longer) > width)
			break;
		SWAP(best, longer);
	}
	return best;
}
