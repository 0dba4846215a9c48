// Parses probe specs, and the conditions of --where that filter their calls.
//
// A spec is KIND:TARGET[:ITEM,…], as in `kprobe:vfs_read:file.f_flags/x,ret`. The kind of site
// parses its own target. An item is a value to show: a root, then fields and indexes, then a
// format. A condition compares an item with a constant.
//
// Only the syntax is checked here, and no name is looked up. Each part keeps its column, so that a
// later error can point at it.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "bpf/plan.h"

#define SPEC_LENGTH_LIMIT 4096

// A field, or with a `field` of NULL, an index.
struct access {
	char *field;
	uint64_t index;
	size_t column;
};

struct item {
	char *root; // "stack", "lbr", "ret", "argN" or a parameter's name
	ARRAY(struct access) path;
	char format; // 'd', 'u', 'x', 's', 'a', 'p', '*' or 0
	size_t column; // these count from 1
};
DEFINE_ARRAY(item_array, struct item);

struct spec {
	char *text;
	const struct site_ops *site;
	char *path; // of a file, for the kinds of site that are in one
	char *category; // of a tracepoint, or NULL
	char *function; // perhaps a glob
	size_t function_column;
	uint64_t offset;
	struct item_array items;
};

struct condition {
	char *text;
	struct item item;
	unsigned orders; // the set of `enum order`s that pass
	bool is_glob;
	char *operand; // without its quotes
	bool is_quoted;
	size_t operand_column;
};
DEFINE_ARRAY(condition_array, struct condition);

// Each fills in `ret` whether or not it fails. The second adds to an array, since && joins several.
struct ember_error *spec_parse(const char *text, struct spec *ret);
struct ember_error *conditions_parse(const char *text, struct condition_array *ret);
// For items with commas between them, of which there must be one. It adds to an array too.
struct ember_error *items_parse(const char *text, struct item_array *ret);

void spec_deinit(struct spec *spec);
void item_deinit(struct item *item);
void items_free(struct item_array *items);
void conditions_free(struct condition_array *conditions);

// Makes a spec of a pattern for --list, which may leave its function out: "uprobe:bash" gives
// "uprobe:bash[*]". The caller frees it.
char *spec_complete_for_list(const char *pattern);

// The item without spaces or format, such as "arg1.name[2]". The caller frees it.
char *item_key(const struct item *item);

// Whether the item is just this word.
bool item_is(const struct item *item, const char *word);

// Whether a spec could name a parameter so: it is an identifier, and not argN or another word of
// ours.
bool spec_is_plain_name(const char *name);

// Whether `pattern` is a glob, and whether a name is the pattern itself or matches it.
bool pattern_is_glob(const char *pattern);
bool pattern_matches(const char *pattern, const char *name);

// An error that reads "'TEXT', column N: MESSAGE".
struct ember_error *spec_error(const char *text, size_t column, const char *format, ...)
	ERROR_FORMAT(3);
