// Tells the title that a process has given itself from the arguments that it was started with.
// The caller frees the results, which are NULL where there is no title.
#pragma once

#include "model/events.h"

// `text` is what now stands in place of the first argument, `original`, which is NULL if unknown.
char *title_from_change(const char *original, const char *text);

// For a process whose exec was not seen, so that only the shape of its arguments can tell.
char *title_from_arguments(struct string_list arguments, const char *program_path);
