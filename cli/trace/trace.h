// `emberline trace` prints the calls of probed functions, using only the library's public
// interface.
//
// trace.c runs the capture. The other files each print one thing: calls.c a call, summary.c the
// totals of --summary, totals.c those by key, and list.c the functions that --list finds.
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "emberline.h"

// What is worked out once for a probe, and not for each of its calls.
struct shown_probe {
	char *name; // quoted for JSON, or made printable
	bool takes_branches;
};

struct call_printer {
	FILE *out;
	bool as_json;
	int64_t origin_ns; // times are printed from this one
	bool prints_spans; // those of --between
	ARRAY(struct shown_probe) probes;
};

// `as_json` must be set.
void call_printer_init(struct call_printer *printer, const struct ember_capture *capture,
		       FILE *out);
void call_printer_deinit(struct call_printer *printer);

struct totals_printer {
	const struct call_printer *calls;
	const struct ember_capture_options *options;
	bool is_periodic;
	int64_t start_ns, end_ns; // of the period, from the start of the capture
};

void trace_print_heading(FILE *out);
void trace_print_call(const struct call_printer *printer, const struct ember_call *call);
void trace_print_summary(const struct totals_printer *printer, struct ember_capture *capture);
void trace_print_totals(struct totals_printer *printer, struct ember_capture *capture);

// The leaf first. Returns how many of the frames are the kernel's.
size_t trace_print_stack(const struct call_printer *printer, const struct ember_stack *stack);

// One line of a histogram whose fullest bucket has `fullest` calls.
void trace_print_bar(const char *from, const char *to, uint64_t count, uint64_t fullest, FILE *out);

// Prints the functions that match the specs in `options`.
struct ember_error *trace_list(const struct ember_capture_options *options, bool as_json);
