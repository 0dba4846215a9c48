// One page that needs nothing else. Its modules and its data are in base64, so no text of a
// recording is ever read as markup, and its policy forbids it any request.
#pragma once

#include <stdio.h>

#include "base/error.h"

// A file of web/, such as "viewer/main.js". Modules import one another by these names.
struct page_file {
	const char *name, *text;
};

// Every page also has the modules of web/common/, and its style sheet.
struct page {
	const struct page_file *files; // modules, style sheets and markup, told by their extensions
	size_t file_count;
	const char *main; // the module to run
	// Writes one JSON value, which `readData()` in web/common/data.js gives to the script.
	struct ember_error *(*write_data)(const void *context, FILE *out);
};

struct ember_error *page_write(const struct page *page, const void *context, FILE *out);

// Given a list of X(folder, name, extension), these embed the files and list them.
#define PAGE_EMBED(folder, name, extension) \
	EMBED(folder##_##name##_##extension, "web/" #folder "/" #name "." #extension);
#define PAGE_FILE(folder, name, extension) \
	{ #folder "/" #name "." #extension, folder##_##name##_##extension },
