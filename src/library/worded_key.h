// The key of a call as its reader will see it. Calls whose keys read the same belong to one total.
#pragma once

#include "model/events.h"

struct worded_key {
	char *text; // a JSON object or printable text, without the stack
	char *cut_keys; // or NULL
	char *identity; // those two, with the names of the probe and of the frames

	// Only after worded_key_keep_stack().
	struct ember_stack stack;
	ARRAY(struct ember_frame) frames;
	ARRAY(const struct ember_frame *) frame_pointers;
	struct text_pool *names;
};

// `named` is the same call in public form, and `parts` is a set of `enum key_part`s.
struct worded_key worded_key_of(const struct call *call, const struct ember_call *named,
				unsigned parts, bool as_text);
void worded_key_deinit(struct worded_key *key);

// Copies the stack, which may be NULL, so that it lasts as long as the key.
void worded_key_keep_stack(struct worded_key *key, const struct ember_stack *stack);
