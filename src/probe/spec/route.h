// Compiles an item, such as `file.f_inode.i_size`, to the steps that fetch it.
//
// A route starts at a parameter or the result, and follows the item's fields and indexes through
// the types. A field only adds to an offset, and a step is needed only where a pointer is followed.
// The caller then says in which form it wants the value, and that adds the last steps.
//
// An item that does not exist is an error. One that exists but cannot be read sets `gap` instead.
#pragma once

#include "base/array.h"
#include "probe/function.h"
#include "probe/spec/spec.h"

struct route {
	ARRAY(struct step) steps;
	const struct parameter *root;
	bool is_at_root, is_result;
	bool may_be_in_kernel;
	bool wants_path; // its text is that of the file that it stands for
	bool may_be_errno; // it is a result of the kernel, where an error is a negative errno

	struct type *type;
	// The value is this far into the place, or without one, from the address that the steps
	// give.
	const struct place *place;
	uint64_t bit_offset;
	uint32_t bit_size; // of a bit field

	bool needs_return;
	const char *gap; // why it cannot be read, completing "it …"; or NULL
};

// The parameter or result that has this name, or NULL.
const struct parameter *route_find_root(const struct function *function, const char *name);

// Fails if the function has no such item. `text` is the spec or condition, for messages.
struct ember_error *route_seek(const struct function *function, const char *text,
			       const struct item *item, struct route *ret);
void route_deinit(struct route *route);

// A copy of the route that leads to a part of its value.
struct route route_fork(const struct route *route, struct type *type, uint64_t bit_offset);

// Each of these adds the last steps. They make the value a 64-bit integer, or give it as bytes, or
// give the text that it holds or points to.
void route_load(struct route *route, bool is_signed);
void route_read_text(struct route *route, const struct function *function, uint16_t limit,
		     bool is_condition);

// If the value is a Go interface, goes on to its first word, which is 0 for nil.
bool route_enter_interface(struct route *route);

// These give the socket address that the value is or points to, and the part of a Go type's
// descriptor that the first word of an interface leads to.
void route_read_address(struct route *route);
void route_read_go_type(struct route *route);

// A value in pieces can be this large.
#define PIECED_SIZE_LIMIT 128

// Returns a bit for each byte that cannot be read.
unsigned __int128 route_copy(struct route *route);

// Fails unless the item's format suits the value.
struct ember_error *route_check_format(const char *text, const struct item *item,
				       const struct route *route);

// Whether the item stands for text, by its type or its format.
bool route_is_at_text(const struct route *route, const struct item *item);

// The names of the value's flags or constants, or NULL.
static inline const struct constant *route_constants(const struct route *route)
{
	return route->is_at_root ? route->root->constants : NULL;
}
