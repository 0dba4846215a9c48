// Finds out what this machine lets emberline do, by trying each thing on emberline's own process.
#pragma once

#include "base/error.h"

struct check {
	const char *name;
	bool is_required; // for recording at all
	const char *affects, *fix;
	// Returns whether it works, and says what it found. The caller frees the text.
	bool (*run)(const struct ember_capture_options *options, char **ret_finding);
};

// Ends with an item that has no name.
extern const struct check doctor_checks[];
