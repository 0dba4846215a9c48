// Finds the names that a mistyped one was most likely meant to be.
#pragma once

#define NEAREST_COUNT 3

// Set `wanted`, and zero the rest.
struct nearest {
	const char *wanted;
	char *names[NEAREST_COUNT]; // the best first
	unsigned distances[NEAREST_COUNT];
};

void nearest_consider(struct nearest *nearest, const char *name);
void nearest_deinit(struct nearest *nearest);

// Returns "did you mean A, B or C?", which the caller frees, or NULL if no name came near.
char *nearest_question(const struct nearest *nearest);
