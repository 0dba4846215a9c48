// A probe is one function of one spec. It has the plan that BPF runs at each call, and a
// description of each item, by which values.h turns the bytes that come back into text.
//
// A probe is built in order: its conditions, then its items, then probe_finish(). An item that
// exists but cannot be read, such as one that was optimised out, is no error. It is shown as
// unknown, and the reason becomes a notice.
#pragma once

#include "base/array.h"
#include "probe/sites/site.h"
#include "probe/spec/condition.h"

#define NO_FETCH (-1)

// What a member of a structure points to: a string, or the type in a Go interface.
struct member_text {
	uint64_t offset;
	int fetch;
};

struct shown_item {
	char *key;
	int fetch; // NO_FETCH if it cannot be read
	enum {
		SHOWN_WORD, // a 64-bit integer
		SHOWN_TEXT,
		SHOWN_BYTES, // as its type lays them out
		SHOWN_ADDRESS, // of a socket
		SHOWN_GO_TYPE, // the first word of an interface, by its name
	} form;
	struct type *type;
	char format; // of text output
	bool is_number; // even if its type has a better way to be shown
	bool may_be_errno;
	uint32_t bits; // of a word
	unsigned __int128 missing; // a bit for each of its bytes that cannot be read
	ARRAY(struct member_text) texts, interfaces;
	const struct constant *constants; // for text; or NULL
	struct go_types *go_types; // if it has interfaces
	int address_fetch; // the socket address that its value is or points to, or NO_FETCH
};

struct probe {
	uint16_t id; // from 1
	struct function *function;
	struct plan plan;
	ARRAY(struct shown_item) items;
	int kernel_stack_fetch, branches_fetch;
	bool is_keyed; // its items make a key, so equal values must give equal bytes
	bool is_optional; // one of several that a spec matched, so a refusal to attach is only a
			  // notice
	bool is_trigger; // a call of it ends the recording
	uint32_t fixed_size; // what its fetches give, apart from the bytes of strings
};

// The steps and patterns of all the plans.
struct plan_tables {
	ARRAY(struct step) steps;
	struct pattern_array patterns;
};

// Takes `function`.
struct probe *probe_create(struct function *function);
void probe_destroy(struct probe *probe);
DEFINE_OWNED(struct probe *, probe_destroy)

// Conditions come first. This fails if the probe cannot test one.
struct ember_error *probe_add_condition(struct probe *probe, struct plan_tables *tables,
					const struct condition *condition);

// Fails if the function has no such item, which is then shown as unknown. If it has one that cannot
// be read, gives the reason, completing "it …". `is_brief` cuts buffers short.
struct ember_error *probe_add_item(struct probe *probe, struct plan_tables *tables,
				   const char *text, const struct item *item, bool is_brief,
				   const char **ret_gap);

// Adds the fetch of a number for --sum or --histogram. Fails if the item is none, or cannot be
// read.
struct ember_error *probe_add_amount(struct probe *probe, struct plan_tables *tables,
				     const char *text, const struct item *item, struct amount *ret);

// Returns items for every parameter and the result.
struct item_array probe_default_items(const struct probe *probe);

// Completes the plan. `wants_return` asks for the return even if no item needs it.
void probe_finish(struct probe *probe, bool wants_return, uint64_t least_duration_ns);
