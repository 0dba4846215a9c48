// What `top` shows at one moment. picture_take() filters a tally by the page's focus (a process,
// program or function) and by the lens (time window, sort order and search), and gives a call tree
// and the rows of a table.
#pragma once

#include "base/array.h"
#include "top/tally.h"

enum page {
	PAGE_FUNCTIONS,
	PAGE_PROCESSES,
	PAGE_PROGRAMS,
	PAGE_FLAMES,
	PAGE_OUTPUT,
	PAGE_CALLS, // the callers and callees of a function
};

// An identity is a number that names the same thing in every picture. 0 is none.
struct focus {
	enum page page;
	uint64_t process, program, function; // identities
};

struct lens {
	bool is_recent, is_by_total;
	bool shows_native; // in the tables, the native code that scripts call has rows of its own
	char search[64];
};

enum relation {
	RELATION_NONE,
	RELATION_CALLER,
	RELATION_ITSELF,
	RELATION_CALLEE,
};

struct row {
	uint64_t identity;
	uint64_t samples, total;
	const char *name;
	const struct label *label; // unless it is a process or a program
	enum relation relation;
	const struct tallied_process *process;
	uint64_t process_count, running_count, cpu_ns;
};

// Points into the tally.
struct picture {
	struct call_tree *tree;
	ARRAY(uint64_t) identities; // for each node; 0 for the root
	ARRAY(struct row) rows;
	bool hides_native; // some was counted towards the scripts that called it
};

struct picture picture_take(const struct tally *tally, int64_t now_ns, const struct focus *focus,
			    const struct lens *lens);
void picture_deinit(struct picture *picture);

uint64_t label_identity(const struct label *label);
