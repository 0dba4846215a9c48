// Prepares one interval for delivery. Its samples, and then its waits, are grouped into series, one
// for each set of labels, and those are split into requests small enough for any of the servers.
#pragma once

#include "agent/options.h"
#include "analysis/timeline.h"
#include "base/array.h"

struct series {
	struct label_pair_array labels; // in order of name; its texts are printable
	int64_t time_unix_ns;
	ARRAY(struct profile_entry) entries; // whose weights are nanoseconds
};

struct request {
	const struct profile *profile;
	bool has_waits; // and not samples
	ARRAY(struct series) series;
};

struct shipment {
	struct reader *reader;
	struct process_tree *processes;
	struct profile *samples, *waits; // the second may be NULL
	// There is at least one request, with at least one series. The same interval always splits
	// in the same way.
	ARRAY(struct request) requests;
	ARRAY(struct label_pair_array) label_sets;
	struct text_pool *texts;
};

// The shipment must have its reader, which it then owns, and nothing else.
struct ember_error *shipment_load(struct shipment *shipment, const struct agent_options *options);
void shipment_deinit(struct shipment *shipment);
