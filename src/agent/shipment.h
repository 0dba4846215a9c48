// Prepares one interval for delivery. Its samples are grouped into series, one for each set of
// labels, and those are split into requests small enough for any of the servers.
#pragma once

#include "agent/options.h"
#include "base/array.h"
#include "export/export.h"

struct series {
	struct label_pair_array labels; // its texts are printable
	ARRAY(struct profile_entry) entries;
};
DEFINE_ARRAY(series_array, struct series);
DEFINE_ARRAY(request_array, struct series_array);

struct shipment {
	struct selection selection;
	struct export_input input;
	// There is at least one request, with at least one series. The same file always splits in
	// the same way.
	struct request_array requests;
	ARRAY(struct label_pair_array) label_sets;
	struct text_pool *texts;
};

struct ember_error *shipment_load(const char *path, const struct agent_options *options,
				  struct shipment *ret);
void shipment_deinit(struct shipment *shipment);
