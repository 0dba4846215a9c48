// One kind of probe site, as a table of operations: how its specs are written, which functions they
// stand for, and what those functions' values mean. Each kind has a file in this folder.
//
// Nothing here touches BPF. bpf/site_kinds.h lists the kinds, and says what else a new one needs.
#pragma once

#include "base/nearest.h"
#include "bpf/site_kinds.h"
#include "probe/function.h"
#include "probe/spec/spec.h"

struct finder;
struct parser;

// The operations are in the order that a probe goes through them.
struct site_ops {
	enum site_kind kind;
	const char *word; // begins its specs

	// Reads what lies between "WORD:" and the items.
	struct ember_error *(*parse)(struct parser *parser, struct spec *spec);
	// For --list, where the function may be left out: what to add to the text after "WORD:" so
	// that it stands for all of them, or "" if it names some.
	const char *(*wildcard_for)(const char *target);
	// Corrects a spec whose text can be read in two ways, by looking its words up. It may be
	// NULL.
	struct ember_error *(*settle)(struct finder *finder, struct spec *spec);

	// Adds the functions that match to an array, or fails if there are none. It tells `nearest`
	// of the other names that it meets.
	struct ember_error *(*find)(struct finder *finder, const struct spec *spec,
				    struct nearest *nearest, struct function_pointer_array *ret);

	// These three may be NULL. They are for work that is too slow to do for every match.
	// Gives a function its parameters and result, for a list.
	struct ember_error *(*declare)(const struct spec *spec, struct function *function);
	// Does that for a probe, and finds where the function can be probed.
	struct ember_error *(*prepare)(const struct spec *spec, struct function *function);
	// Finds what more is needed to see its returns, once a plan is known to want them.
	void (*prepare_returns)(struct function *function);

	// Whether two functions of this kind are one place, which is attached once for both.
	bool (*is_same_site)(const struct function *a, const struct function *b);

	bool is_listed_by_default; // --list searches it for a pattern that names no kind
	bool is_point; // it is passed, not called, and so has no return
	bool returns_errno; // a result from -4095 to -1 is an error
	bool returns_error_pointers; // also if it is a pointer, as with ERR_PTR()
	bool shows_untyped_arguments; // a spec without items shows them, since they are few
	bool always_sees_return; // that costs no further probe, and lets a failed read be tried
				 // again
	bool may_lack_own_frame; // its kernel stack may begin at the caller of `position`
};

#define X(constant, name, traits) extern const struct site_ops name##_site;
SITE_KINDS(X)
#undef X

extern const struct site_ops *const all_sites[SITE_KIND_COUNT];

static inline bool site_has(const struct site_ops *site, enum site_trait trait)
{
	return site_traits(site->kind) & trait;
}

// The rest are parts that several kinds are made of.

// A `wildcard_for` where the target is just the function's name.
const char *site_wildcard_for_name(const char *target);
// One where it is PATH[FUNCTION].
const char *site_wildcard_for_path(const char *target);

// Reads "PATH[", and gives the length of what is in the brackets. `brackets` says what was expected
// if they are missing.
struct ember_error *site_parse_path(struct parser *parser, struct spec *spec, const char *brackets,
				    size_t *ret_length);

// Ends the declaration of a function whose kind `is_point`.
void site_complete_point(struct function *function, struct type_pointer_array *pool);

// The error of a `find`: "OWNER has no NOUN NAME", then the nearest names or else `hint`, which may
// be NULL.
struct ember_error *site_no_match(const struct spec *spec, const struct nearest *nearest,
				  const char *owner, const char *noun, const char *hint);
