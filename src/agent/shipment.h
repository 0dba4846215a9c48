// An interval's samples, sorted by their labels, and split into requests that any server takes.
#pragma once

#include "agent/options.h"
#include "export/export.h"

struct series {
	const struct label_pair *labels; // array; its texts are printable
	struct profile_entry *entries; // array
};

struct shipment {
	struct selection selection;
	struct export_input input;
	// An array of requests, each an array. There is at least one, with at least one series. The
	// same file always splits in the same way.
	struct series **requests;
	struct label_pair **label_sets; // array
	struct text_pool *texts;
};

struct ember_error *shipment_load(const char *path, const struct agent_options *options,
				  struct shipment *ret);
void shipment_deinit(struct shipment *shipment);
