// What the options ask to have added up by key: --by, --sum and --histogram.
//
// A part of the key is either a value of the probe, which is fetched as any item is, or a word of
// ours that says who made the call. The sum and the histogram each take one number, an amount.
#pragma once

#include "probe/probe.h"

#define DEFAULT_KEY_LIMIT 65536
#define HIGHEST_KEY_LIMIT (1 << 24)

struct amount_request {
	char *text; // NULL if it was not asked for
	struct item item;
};

struct totals_request {
	char *key_text; // all of --by, to which the columns of `values` refer
	struct item_array values; // with `stack`, if that is in the key
	unsigned key_parts; // a set of `enum key_part`s
	struct amount_request sum, histogram;
	uint32_t key_limit;
};

// Gives NULL if the options ask for no totals by key.
struct ember_error *totals_request_create(const struct ember_capture_options *options,
					  struct totals_request **ret);
void totals_request_destroy(struct totals_request *request);

// Fails if the spec has an item that the totals would not show. `request` is NULL for a summary.
struct ember_error *totals_check_items(const struct totals_request *request,
				       const struct spec *spec);

bool totals_need_duration(const struct totals_request *request);

// Adds the fetches of the amounts to the probe's plan. Fails if the function lacks one.
struct ember_error *totals_add_amounts(const struct totals_request *request, struct probe *probe,
				       struct plan_tables *tables);
