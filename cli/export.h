// What `view` shares with `export`.
#pragma once

#include "analysis/selection.h"

// clang-format off
#define EMBED_SOURCE_OPTION(flag) \
	{ 0, "embed-source", NULL, NULL, &(flag), "put the lines of source that stacks pass through into the page" }
// clang-format on

// Writes the selected part of a recording as a page.
struct ember_error *export_page(const char *path, struct selection *selection, const char *out_path,
				bool embeds_source);
