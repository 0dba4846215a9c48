#include "probe/types/type.h"

#include <string.h>

#include "base/memory.h"

// How many members one search or listing looks at.
#define VISIT_LIMIT 65536
// Keeps sizes and bit offsets from overflowing, and names from growing without end.
#define SIZE_LIMIT (1ULL << 40)
#define NAME_LIMIT 1024

void type_pool_free(struct type_pointer_array *pool)
{
	array_each(each, *pool) {
		free((*each)->name);
		array_free(&(*each)->members);
		array_free(&(*each)->enumerators);
		free(*each);
	}
	array_free(pool);
}

struct type *type_new(struct type_pointer_array *pool, enum type_kind kind, uint64_t size,
		      char *name)
{
	struct type *type = NEW(struct type);
	*type = (struct type){ .kind = size < SIZE_LIMIT ? kind : TYPE_OPAQUE,
			       .name = name,
			       .size = size < SIZE_LIMIT ? size : 0 };
	if (strlen(name) > NAME_LIMIT)
		name[NAME_LIMIT] = '\0';
	array_push(pool, type);
	return type;
}

struct type *type_alias(struct type_pointer_array *pool, const struct type *type, char *name)
{
	struct type *alias = type_new(pool, type->kind, type->size, name);
	*alias = *type;
	alias->name = name;
	alias->members = (__typeof__(alias->members)){ 0 };
	alias->enumerators = (__typeof__(alias->enumerators)){ 0 };
	alias->is_complete = false;
	return alias;
}

struct type *type_void(struct type_pointer_array *pool)
{
	return type_new(pool, TYPE_OPAQUE, 0, string_copy("void"));
}

struct type *type_long(struct type_pointer_array *pool)
{
	struct type *type = type_new(pool, TYPE_INTEGER, sizeof(long), string_copy("long"));
	type->is_signed = true;
	return type;
}

struct type *type_const(struct type_pointer_array *pool, const struct type *type)
{
	struct type *alias =
		type_alias(pool, type,
			   type->kind == TYPE_POINTER ? type_declare(type, "const")
						      : string_format("const %s", type->name));
	alias->is_const = true;
	return alias;
}

struct type *type_pointer(struct type_pointer_array *pool, struct type *target)
{
	struct type *type = type_new(pool, TYPE_POINTER, sizeof(void *), type_declare(target, "*"));
	type->target = target;
	return type;
}

struct type *type_array(struct type_pointer_array *pool, struct type *element, uint64_t count)
{
	// C++ compilers may describe a class only where its first virtual function is.
	uint64_t size = element->size ?: type_load(element)->size;
	size = size && count > SIZE_LIMIT / size ? SIZE_LIMIT : size * count;
	int stem = (int)(element->kind == TYPE_ARRAY ? strcspn(element->name, "[")
						     : strlen(element->name));
	struct type *type =
		type_new(pool, TYPE_ARRAY, size,
			 string_format("%.*s[%llu]%s", stem, element->name,
				       (unsigned long long)count, element->name + stem));
	type->target = element;
	type->count = count;
	return type;
}

struct type *type_load(struct type *type)
{
	if (type->load && !type->is_complete) {
		// First, in case it contains itself.
		type->is_complete = true;
		type->load(type);
		if (type->size >= SIZE_LIMIT)
			type->size = 0;
	}
	return type;
}

bool type_is_word(const struct type *type)
{
	return type->size && type->size <= sizeof(uint64_t) &&
	       (type->kind == TYPE_INTEGER || type->kind == TYPE_BOOLEAN ||
		type->kind == TYPE_ENUM || type->kind == TYPE_POINTER);
}

bool type_is_text(const struct type *type)
{
	return (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) &&
	       type->target->is_character;
}

uint64_t type_alignment(struct type *type)
{
	OWNED_ARRAY struct scalar_array scalars = { 0 };
	uint64_t alignment = type->alignment ?: 1;
	type_scalars(type, &scalars);
	array_each(scalar, scalars) {
		uint64_t own = scalar->type->alignment ?: scalar->type->size;
		// Only a packed structure has members out of line, or no padding at its end.
		if (own &&
		    (type->size % own || (!scalar->bit_size && scalar->bit_offset / 8 % own)))
			return type->alignment ?: 1;
		alignment = own > alignment ? own : alignment;
	}
	return alignment;
}

char *type_declare(const struct type *type, const char *name)
{
	size_t length = strlen(type->name);
	bool needs_space = name && length && !strchr("*&", type->name[length - 1]);
	return string_format("%s%s%s", type->name, needs_space ? " " : "", name ?: "");
}

struct search {
	void (*visit)(void *context, const struct member *member);
	void *context;
	unsigned visits;
};

// NOLINTNEXTLINE(misc-no-recursion): the depth is counted.
static void visit_members(struct search *search, struct type *type, uint64_t base, unsigned depth)
{
	if (depth > TYPE_DEPTH_LIMIT)
		return;
	// A class's own members come before those of its bases, which they hide.
	for (int are_anonymous = false; are_anonymous <= true; are_anonymous++) {
		array_each(each, type_load(type)->members) {
			struct member member = *each;
			member.bit_offset += base;
			if ((member.name == NULL) != are_anonymous ||
			    ++search->visits > VISIT_LIMIT)
				continue;
			if (member.name)
				search->visit(search->context, &member);
			else
				visit_members(search, member.type, member.bit_offset, depth + 1);
		}
	}
}

void type_each_member(struct type *type, void (*visit)(void *context, const struct member *member),
		      void *context)
{
	visit_members(&(struct search){ visit, context, 0 }, type, 0, 0);
}

static void keep_if_named(void *context, const struct member *member)
{
	struct member *wanted = context;
	if (!wanted->type && strcmp(member->name, wanted->name) == 0)
		*wanted = *member;
}

bool type_find_member(struct type *type, const char *name, struct member *ret)
{
	*ret = (struct member){ .name = name };
	type_each_member(type, keep_if_named, ret);
	return ret->type;
}

struct listing {
	struct scalar_array scalars;
	uint64_t bit_size;
	unsigned visits;
};

// NOLINTNEXTLINE(misc-no-recursion): the depth is counted.
static bool list_scalars(struct listing *listing, struct scalar at, unsigned depth)
{
	struct type *type = type_load(at.type);
	uint64_t size = at.bit_size ?: 8 * type->size;
	if (depth > TYPE_DEPTH_LIMIT || ++listing->visits > VISIT_LIMIT ||
	    at.bit_offset > listing->bit_size || size > listing->bit_size - at.bit_offset)
		return false;

	if (type->kind == TYPE_ARRAY && !type->is_vector) {
		struct scalar element = { type->target, at.bit_offset, 0, at.is_in_union,
					  at.is_in_array || type->count > 1 };
		for (uint64_t i = 0; i < type->count;
		     i++, element.bit_offset += 8 * type->target->size)
			if (!list_scalars(listing, element, depth + 1))
				return false;
		return true;
	}
	// A vector is one scalar, so nothing else checks its elements, which are printed.
	if (type->is_vector && (!type->target->size || type->target->kind == TYPE_ARRAY ||
				type_is_record(type->target)))
		return false;
	if (!type_is_record(type)) {
		array_push(&listing->scalars, at);
		return type->kind != TYPE_OPAQUE &&
		       (!at.bit_size || (type_is_word(type) && size <= 64));
	}
	array_each(member, type->members) {
		struct scalar part = { member->type, at.bit_offset + member->bit_offset,
				       member->bit_size, at.is_in_union || type->kind == TYPE_UNION,
				       at.is_in_array };
		if (!list_scalars(listing, part, depth + 1))
			return false;
	}
	return type->is_complete && !at.bit_size;
}

bool type_scalars(struct type *type, struct scalar_array *ret)
{
	struct listing listing = { .bit_size = 8 * type_load(type)->size };
	bool is_sound = list_scalars(&listing, (struct scalar){ .type = type }, 0);
	*ret = listing.scalars;
	return is_sound;
}
