// The recording as the page's script reads it: see web/viewer/recording.js.
#pragma once

#include "analysis/findings.h"
#include "analysis/waiting.h"
#include "export/export.h"

// The page lists no more calls than this, and says so.
#define PAGE_CALL_LIMIT 250000

// In this order, they write the members of one JSON object.
void page_write_tables(const struct export_input *input, const struct findings *findings,
		       const struct waiting *waiting, FILE *out);
struct ember_error *page_write_build(const struct export_input *input, FILE *out);
struct ember_error *page_write_summary(const struct export_input *input,
				       const struct findings *findings,
				       const struct waiting *waiting, FILE *out);
