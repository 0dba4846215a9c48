// The functions and call paths that have the most samples. An inlined call counts
// towards the function that it was inlined into. Every wait ends in the scheduler, so it counts
// towards its site instead (threads/call_site.h), or if it has a waker, towards that one's.
#pragma once

#include "analysis/call_tree.h"
#include "base/array.h"

#define HOT_PATH_DEPTH 5

struct hot_function {
	const struct label *label;
	uint64_t self, total;
};
DEFINE_ARRAY(hot_function_array, struct hot_function);

struct hot_path {
	struct hot_path_key {
		const struct label *program;
		const struct label *calls[HOT_PATH_DEPTH]; // the last few, leaf first; then NULL
	} key;
	uint64_t samples;
};
DEFINE_ARRAY(hot_path_array, struct hot_path);

// The lists have the hottest first, and their labels point into the tree.
struct hot_spots {
	struct hot_function_array functions;
	// The same without the samples in the kernel's scheduler, which say only that threads were
	// switched or woken.
	struct hot_function_array working;
	// Interpreted and JIT-compiled functions. The `self` of each includes the native code that
	// it calls.
	struct hot_function_array scripts;
	struct hot_path_array paths;
	uint64_t in_kernel, in_scheduler;
};

struct hot_spots hot_spots_find(const struct call_tree *tree);
void hot_spots_deinit(struct hot_spots *spots);

struct hot_path_key hot_path_to(const struct call_tree *tree, uint32_t node);
