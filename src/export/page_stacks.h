// The page's one tree of stacks, which all of a recording's metrics share.
//
// A node is a place: a function, and a line in it. So the page can add samples up by line as well
// as by function, for any selection. The root is "all", and its children are programs, as in a call
// tree.
#pragma once

#include <stdio.h>

#include "analysis/call_tree.h"

struct page_place {
	uint32_t function, file; // positions in `functions` and `files`
	uint32_t line, is_inlined;
};

struct page_node {
	uint32_t parent, place; // the parent always comes earlier
};

struct page_stacks {
	// An inlined call has the kind of the code that it is in.
	MAP(struct { struct label key; }) functions;
	MAP(struct { struct page_place key; }) places;
	MAP(struct { struct page_node key; }) nodes;
	struct text_pool *files, *texts;
	// Where a recorded stack ends, by the node that it starts from and its id.
	MAP(PAIR(uint64_t, uint32_t)) ends;
};

struct page_stacks page_stacks_make(void);
void page_stacks_deinit(struct page_stacks *stacks);

// Gives the node of a frame that is only a name, such as a program's.
uint32_t page_stacks_mark(struct page_stacks *stacks, uint32_t parent, const char *name,
			  enum label_kind kind);

// Gives the node at which a recorded stack ends, below `start`. Every profile must be of the same
// recording.
uint32_t page_stacks_add(struct page_stacks *stacks, uint32_t start, const struct profile *profile,
			 uint32_t stack, uint32_t outcome);

// The same, below the stack's program.
uint32_t page_stacks_add_entry(struct page_stacks *stacks, const struct profile *profile,
			       struct profile_key key);

void page_stacks_write(const struct page_stacks *stacks, FILE *out);
