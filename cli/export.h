// What `view` shares with `export`.
#pragma once

#include "analysis/selection.h"

// Writes the selected part of a recording in the named format. `out_path` may be NULL.
struct ember_error *export_as(const char *format_name, const char *path,
			      struct selection *selection, const char *out_path);
