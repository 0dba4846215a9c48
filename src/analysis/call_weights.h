// What each probed call weighs, for the metrics `calls`, `call-time` and `call:ITEM`.
//
// A flame graph adds what is above a frame to that frame. So if one probed call lies inside
// another, `call-time` gives the outer one only the rest of its duration, and no time is counted
// twice.
#pragma once

#include "base/array.h"
#include "recording/reader.h"

struct profile;

// The items that are numbers, in the calls that have stacks. Free them with call_items_free().
struct ember_error *call_items_find(struct reader *reader, struct text_array *ret);
void call_items_free(struct text_array *items);

// What a recording has of calls with stacks.
struct call_stacks {
	bool has_probes, has_calls, has_stacks, has_durations;
	bool ends_in_callee; // every stack's leaf is the entry of the function that was called
};
struct ember_error *call_stacks_find(struct reader *reader, struct call_stacks *ret);

// Fills the profile's `nested_ns`. Its stacks must have been loaded.
struct ember_error *call_nesting_load(struct reader *reader, struct profile *profile);
