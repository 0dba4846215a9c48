// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads Ruby's strings, arrays, symbols and classes, for ruby.bpf.c. Each object begins with a word
// of flags that gives its type, which is checked first.
#pragma once

#include "bpf/script.h"
#include "runtime/ruby/layout.h"

enum ruby_type {
	RUBY_CLASS = 2,
	RUBY_MODULE = 3,
	RUBY_STRING = 5,
	RUBY_ARRAY = 7,
	RUBY_TYPE_MASK = 0x1f,
	// The interpreter's own objects (imemo) share a type, and have four more bits of it.
	RUBY_SPECIAL_VARIABLES = 0x201a,
	RUBY_METHOD_ENTRY = 0x601a,
	RUBY_BYTECODE = 0x701a,
	RUBY_INTERNAL_TYPE_MASK = 0xf01f,
};

enum {
	// This flag says that a string's contents are outside the object, but an array's inside.
	RUBY_PLACE_FLAG = 1 << 13,
	RUBY_LENGTH = 16,
	RUBY_STRING_DATA = 24,
	RUBY_ARRAY_INSIDE = 16,
	RUBY_ARRAY_DATA = 32,
	RUBY_SYMBOLS_BY_NUMBER = 16,
	RUBY_SYMBOLS_IN_PAGE = 512,
	// In 3.1, a class's name is among its instance variables, which are in an st_table.
	RUBY_CLASS_EXTENSION = 24,
	RUBY_EXTENSION_VARIABLES = 8,
	RUBY_TABLE_USED = 40,
	RUBY_TABLE_ENTRIES = 48,
	RUBY_ID_ATTACHED = 3089,
};

struct ruby_table_entry {
	uint64_t hash, key, value;
};

#define RUBY_VARIABLE_LIMIT 8
#define RUBY_NAME_LIMIT 250

SHARED_INLINE const struct ruby_layout *ruby_layout(const struct script *script)
{
	return (const void *)script->layout.own;
}

// Gives 0 for a value that is not the address of an object.
SHARED_INLINE uint64_t ruby_flags(const struct script *script, uint64_t value)
{
	return value >> 16 ? script_read(script, value) : 0;
}

SHARED_INLINE uint64_t ruby_element(const struct script *script, uint64_t array, uint64_t index)
{
	uint64_t flags = ruby_flags(script, array);
	bool is_inside = flags & RUBY_PLACE_FLAG;
	if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY ||
	    index >= (is_inside ? flags >> 15 & 127 : script_read(script, array + RUBY_LENGTH)))
		return 0;
	return script_read(script, (is_inside ? array + RUBY_ARRAY_INSIDE
					      : script_read(script, array + RUBY_ARRAY_DATA)) +
					   8 * index);
}

// Adds a string to the name of `script->code`, or makes it the file. Returns whether it could.
SCRIPT_FUNCTION int ruby_add_text(script_lane lane, uint64_t string, int is_file)
{
	struct script *script = script_get(lane);
	uint64_t flags = ruby_flags(script, string);
	if (!script || (flags & RUBY_TYPE_MASK) != RUBY_STRING)
		return false;
	uint64_t size = script_read(script, string + RUBY_LENGTH), data = string + RUBY_STRING_DATA;
	if (flags & RUBY_PLACE_FLAG) {
		data = script_read(script, data);
	} else if (ruby_layout(script)->version == 301) {
		size = flags >> 14 & 31;
		data = string + RUBY_LENGTH;
	}

	struct script_text *text = is_file ? &script->code.file : &script->code.name;
	uint64_t at = text->size & 0xff, limit = is_file ? sizeof(text->bytes) : RUBY_NAME_LIMIT;
	size = size < limit ? size : limit;
	OPAQUE(size);
	if (!script_copy(script, text->bytes + at, size & 0x1ff, data))
		return false;
	text->size = at + size;
	return true;
}

// The string of an ID, or 0. The table has pages, with a string and a symbol for each ID.
SCRIPT_FUNCTION uint64_t ruby_name_of_id(script_lane lane, uint64_t id)
{
	struct script *script = script_get(lane);
	if (!script || !ruby_layout(script)->symbols)
		return 0;
	uint64_t number = id > ruby_layout(script)->last_operator ? id >> 4 : id;
	uint64_t pages = script_read(script, script->load_bias + ruby_layout(script)->symbols +
						     RUBY_SYMBOLS_BY_NUMBER);
	return ruby_element(script, ruby_element(script, pages, number / RUBY_SYMBOLS_IN_PAGE),
			    2 * (number % RUBY_SYMBOLS_IN_PAGE));
}

SHARED_INLINE uint64_t ruby_variables(const struct script *script, uint64_t class)
{
	return script_read(script, script_read(script, class + RUBY_CLASS_EXTENSION) +
					   RUBY_EXTENSION_VARIABLES);
}

// The name of a class; or for a singleton class, the object that it belongs to. It may be 0.
SCRIPT_FUNCTION uint64_t ruby_class_field(script_lane lane, uint64_t class, int is_singleton)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	const struct ruby_layout *layout = ruby_layout(script);
	if (layout->class_name)
		return script_read(script, class + (is_singleton ? layout->class_attached
								 : layout->class_name));
	if (!layout->named_class)
		return 0;

	// The ID of the name's variable is made as Ruby starts. It is a built-in class's first.
	uint64_t key = RUBY_ID_ATTACHED;
	if (!is_singleton) {
		uint64_t known = ruby_variables(
			script, script_read(script, script->load_bias + layout->named_class));
		key = script_read(script, script_read(script, known + RUBY_TABLE_ENTRIES) +
						  offsetof(struct ruby_table_entry, key));
	}
	struct ruby_table_entry *entries = (void *)script->buffer;
	uint64_t table = ruby_variables(script, class),
		 count = script_read(script, table + RUBY_TABLE_USED);
	if (!key || !script_copy(script, entries, RUBY_VARIABLE_LIMIT * sizeof(*entries),
				 script_read(script, table + RUBY_TABLE_ENTRIES)))
		return 0;
#pragma GCC unroll 8
	for (unsigned i = 0; i < RUBY_VARIABLE_LIMIT; i++)
		if (entries[i].key == key)
			return i < count ? entries[i].value : 0;
	return 0;
}

SHARED_INLINE bool ruby_is_singleton(const struct script *script, uint64_t flags)
{
	return (flags & RUBY_TYPE_MASK) == RUBY_CLASS &&
	       (flags & ruby_layout(script)->singleton_flag);
}

// Begins the name of `script->code` with that of a method's class, if it has one.
SHARED_INLINE void ruby_add_class(script_lane lane, struct script *script, uint64_t class)
{
	uint64_t flags = ruby_flags(script, class);
	bool is_singleton = ruby_is_singleton(script, flags);
	if (is_singleton) {
		class = ruby_class_field(lane, class, true);
		flags = ruby_flags(script, class);
	}
	if (((flags & RUBY_TYPE_MASK) | 1) == RUBY_MODULE &&
	    ruby_add_text(lane, ruby_class_field(lane, class, false), false))
		script->code.name.bytes[script->code.name.size++ & 0xff] =
			is_singleton ? RUBY_SINGLETON_METHOD : RUBY_INSTANCE_METHOD;
}
