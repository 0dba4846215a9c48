// The recording as the page's script reads it: see web/viewer/recording.js.
#pragma once

#include "analysis/findings.h"
#include "analysis/waiting.h"
#include "export/export.h"
#include "export/page_stacks.h"

// The page lists no more calls than this, and says so.
#define PAGE_CALL_LIMIT 250000

// What the parts of the page share while they are written.
struct page_data {
	const struct export_input *input;
	struct findings findings;
	struct waiting waiting;
	struct page_stacks stacks;
	struct string_array notes; // for the reader, on what the page leaves out
};

// In this order, they write the members of one JSON object.
struct ember_error *page_write_processes(struct page_data *page, FILE *out);
struct ember_error *page_write_metrics(struct page_data *page, FILE *out);
struct ember_error *page_write_waits(struct page_data *page, FILE *out);
void page_write_calls(struct page_data *page, FILE *out);
struct ember_error *page_write_source(struct page_data *page, FILE *out);
struct ember_error *page_write_build(const struct export_input *input, FILE *out);
struct ember_error *page_write_summary(const struct page_data *page, FILE *out);
