// What `trace` prints: calls, their summary, and what can be probed.
#pragma once

#include "capture/capture.h"
#include "model/namer.h"

struct call_printer {
	FILE *out;
	bool as_json;
	int64_t origin_ns;
	// Only with stacks or branches.
	struct kernel_symbols *kernel;
	struct namer *namer;
};

void trace_print_heading(FILE *out);
void trace_print_call(const struct call_printer *printer, const struct call *call);
void trace_print_summary(const struct capture *capture, bool as_json, FILE *out);

// Prints the functions that match the specs in `options`.
struct ember_error *trace_list(const struct ember_capture_options *options, bool as_json);
