#include "base/nearest.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

// Longer names are never near.
#define LENGTH_LIMIT 128

static unsigned least(unsigned a, unsigned b)
{
	return a < b ? a : b;
}

// How many letters must be added, dropped, changed or swapped, whatever their case.
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned rows[3][LENGTH_LIMIT + 1];
	for (size_t i = 0; i <= a_length; i++) {
		unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3],
			 *further = rows[(i + 1) % 3];
		row[0] = (unsigned)i;
		for (size_t j = 1; j <= b_length; j++) {
			if (!i) {
				row[j] = (unsigned)j;
				continue;
			}
			bool differs = tolower((unsigned char)a[i - 1]) !=
				       tolower((unsigned char)b[j - 1]);
			row[j] = least(least(row[j - 1], above[j]) + 1, above[j - 1] + differs);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = least(row[j], further[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

static unsigned distance(const char *wanted, const char *name)
{
	size_t wanted_length = strlen(wanted), length = strlen(name), slack = wanted_length / 3 + 1;
	if (wanted_length > LENGTH_LIMIT || length > LENGTH_LIMIT)
		return UINT_MAX;
	if (length <= wanted_length + slack && wanted_length <= length + slack) {
		unsigned edits = edit_distance(wanted, wanted_length, name, length);
		if (edits <= slack && edits < wanted_length)
			return edits;
	}
	// A name that only contains the wanted one, as when a prefix was left off, ranks after any
	// typo.
	return wanted_length > 2 && strstr(name, wanted)
		       ? (unsigned)(slack + length - wanted_length)
		       : UINT_MAX;
}

void nearest_consider(struct nearest *nearest, const char *name)
{
	unsigned found = distance(nearest->wanted, name);
	size_t rank = 0;
	for (; rank < NEAREST_COUNT && nearest->names[rank] && nearest->distances[rank] <= found;
	     rank++)
		if (strcmp(nearest->names[rank], name) == 0)
			return;
	if (found == UINT_MAX || rank == NEAREST_COUNT)
		return;

	free(nearest->names[NEAREST_COUNT - 1]);
	for (size_t i = NEAREST_COUNT - 1; i > rank; i--) {
		nearest->names[i] = nearest->names[i - 1];
		nearest->distances[i] = nearest->distances[i - 1];
	}
	nearest->names[rank] = string_copy(name);
	nearest->distances[rank] = found;
}

void nearest_deinit(struct nearest *nearest)
{
	for (size_t i = 0; i < NEAREST_COUNT; i++)
		free(TAKE(nearest->names[i]));
}

char *nearest_question(const struct nearest *nearest)
{
	char *question = NULL;
	for (size_t i = 0; i < NEAREST_COUNT && nearest->names[i]; i++) {
		bool is_last = i + 1 == NEAREST_COUNT || !nearest->names[i + 1];
		string_append(&question, "%s%s%s",
			      !i	? "did you mean "
			      : is_last ? " or "
					: ", ",
			      nearest->names[i], is_last ? "?" : "");
	}
	return question;
}
