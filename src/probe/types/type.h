// The types of C and its relatives, in one form whether BTF or DWARF described them.
//
// A structure's members are read only when type_load() asks for them, since one kernel structure
// leads by its pointers to thousands of others. Types refer to one another in cycles, so they all
// belong to a pool and are freed together.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/cleanup.h"

// A type is followed this deep, and no further: a damaged one may contain itself.
#define TYPE_DEPTH_LIMIT 32

enum type_kind {
	TYPE_OPAQUE, // void, a function, or anything else that has no value to show
	TYPE_INTEGER,
	TYPE_BOOLEAN,
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_UNION,
};

struct member {
	const char *name; // NULL for an anonymous one, or a base class
	struct type *type;
	uint64_t bit_offset;
	uint32_t bit_size; // 0 unless it is a bit field
};

struct enumerator {
	const char *name;
	uint64_t value;
};

DEFINE_ARRAY(type_pointer_array, struct type *);

// A typedef or a qualifier is a copy of its type under another name.
struct type {
	enum type_kind kind;
	char *name; // as C spells it
	uint64_t size;
	uint32_t alignment; // if the source says; else 0
	bool is_signed, is_const;
	bool is_character; // plain char
	bool is_vector, is_long_double;
	bool is_counted_string; // a structure of a pointer and a length, as in Go and Rust
	bool is_go_interface;
	struct type *target; // of a pointer or an array
	uint64_t count; // of an array

	// Until type_load() has been called, `size` may be 0 too.
	ARRAY(struct member) members;
	ARRAY(struct enumerator) enumerators;
	bool is_complete;
	bool is_passed_by_reference; // a C++ class that cannot be copied as bytes

	void (*load)(struct type *type);
	void *source;
	uint64_t id;
};

// Types belong to a pool. Their members' names belong to their source.
void type_pool_free(struct type_pointer_array *pool);

// Each takes `name`.
struct type *type_new(struct type_pointer_array *pool, enum type_kind kind, uint64_t size,
		      char *name);
struct type *type_alias(struct type_pointer_array *pool, const struct type *type, char *name);

struct type *type_void(struct type_pointer_array *pool);
struct type *type_long(struct type_pointer_array *pool);
struct type *type_const(struct type_pointer_array *pool, const struct type *type);
struct type *type_pointer(struct type_pointer_array *pool, struct type *target);
struct type *type_array(struct type_pointer_array *pool, struct type *element, uint64_t count);

// Reads the members or enumerators, the first time. Returns `type`.
struct type *type_load(struct type *type);

static inline bool type_is_record(const struct type *type)
{
	return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

// Whether one register holds it, as an integer.
bool type_is_word(const struct type *type);

// Whether it points to, or is an array of, plain char.
bool type_is_text(const struct type *type);

uint64_t type_alignment(struct type *type);

// "const char *name", which the caller frees. `name` may be NULL.
char *type_declare(const struct type *type, const char *name);

// Finds a member, also inside anonymous ones, with its offset from the start of `type`.
bool type_find_member(struct type *type, const char *name, struct member *ret);

// Visits the members that type_find_member() would find.
void type_each_member(struct type *type, void (*visit)(void *context, const struct member *member),
		      void *context);

struct scalar {
	struct type *type; // no structure or array, unless it is a vector
	uint64_t bit_offset;
	uint32_t bit_size;
	bool is_in_union, is_in_array;
};
DEFINE_ARRAY(scalar_array, struct scalar);

// Gives what a type is made of. Returns false if part of it is unknown, lies outside
// it, or is more than any real type has.
bool type_scalars(struct type *type, struct scalar_array *ret);
