// Names the type of what a Go interface holds.
//
// An interface is two words. The first leads to the runtime's descriptor of the type, directly or
// through a table of methods, and the second is the value. A descriptor gives its name as an offset
// from the symbol `runtime.types`. So a probe copies a part of the descriptor, and the name is read
// here, from the file. That works wherever the program was loaded.
#pragma once

#include "probe/types/type.h"

// See internal/abi in Go's source. These have been the same since Go 1.7.
#define GO_ITAB_TYPE_OFFSET 8
#define GO_TYPE_PART_OFFSET 16

struct go_type_part {
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t equal, collector_data;
	int32_t name, pointer_to_this;
};

// Whether it is the type of an interface's first word: of one with methods, or of an empty one.
bool go_type_points_to_itab(const struct type *type);
bool go_type_points_to_descriptor(const struct type *type);

// Reads the file's descriptors into memory. If it has none, no type will have a name.
struct go_types *go_types_create(int fd);
void go_types_destroy(struct go_types *types);

// "*errors.errorString". Gives NULL for a type that is not of this file, such as a plugin's, or one
// that `reflect` has made.
const char *go_types_name(struct go_types *types, const struct go_type_part *part);
