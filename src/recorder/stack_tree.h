// Stores stacks as a prefix tree. A node is a frame under a parent node, and is one row of the
// `stack` table, so a whole stack is the id of its leaf. A node is written the first time that it
// is met.
#pragma once

#include "base/array.h"
#include "recorder/id_map.h"
#include "recording/store.h"

// Zeroed, it is empty.
struct stack_tree {
	uint32_t last_id, forgotten; // how many of the first nodes are no longer known
	// Most nodes have one child, and hot nodes are created early. So each node's first child is
	// in an array, where neighbours share cache lines, and only further children go in a hash
	// map.
	ARRAY(struct first_child) first_children; // by parent after those forgotten
	struct id_map other_children; // by parent and frame
};

// Returns the node for `frame` below `parent`, which is 0 for a root.
uint32_t stack_tree_push(struct stack_tree *tree, struct store *store, uint32_t parent,
			 uint32_t frame);

// Bounds its memory. A stack that is forgotten and comes again is only stored again.
void stack_tree_trim(struct stack_tree *tree);

// Begins again, for another file.
void stack_tree_clear(struct stack_tree *tree);
