// What `diff` finds between two recordings, and the ways to print it.
#pragma once

#include <math.h>

#include "analysis/builds/step_changes.h"
#include "base/json.h"
#include "display.h"
#include "export/export.h"
#include "model/redactor.h"

struct differ {
	char **baselines; // followed by the new recording, and NULL
	size_t baseline_count;
	const char *paths[SIDE_COUNT], *program, *output_path;
	uint64_t rows;
	int64_t since_ns[SIDE_COUNT], until_ns[SIDE_COUNT];
	const char *metric;
	double limit; // NAN without a gate
	bool as_json, gates_wall_time;
	bool is_choosing; // among the baselines
	struct redactor *redactor; // only for Markdown

	struct selection selections[SIDE_COUNT];
	struct export_input inputs[SIDE_COUNT];
	struct comparison *comparison;
	struct step_changes *steps; // NULL unless both are whole commands, with their files
	double spread; // in percent, of the baselines
};

static inline double growth_percent(const uint64_t amounts[SIDE_COUNT])
{
	return change_growth(amounts) ? 100 * change_growth(amounts) / (double)amounts[SIDE_OLD]
				      : 0;
}

// What the amounts are of, such as "CPU time" or "page-faults".
const char *diff_quantity(const struct comparison *comparison);
// What the limit and the spread are of, such as "CPU time".
const char *differ_measure(const struct differ *differ);

// What the listed functions are to the amounts: "Function", "Waker" or "Caller".
const char *diff_function_role(const struct comparison *comparison);
// The path of one side, and for a folder, the time that was read. The caller frees it.
char *diff_source(const struct differ *differ, enum side side);

// The old and new amounts, the change, and that as a share. See struct comparison for the unit.
struct change_figures {
	struct figure old, new, change, share;
};
struct change_figures diff_figures(int64_t unit_ns, const uint64_t amounts[SIDE_COUNT]);

// The rows of a list. `direction` is 1 for what grew, and -1 for what shrank.
DEFINE_ARRAY(step_change_list, const struct step_change *);
struct change_array diff_rows(const struct differ *differ, struct change_array changes,
			      int direction);
struct step_change_list diff_step_rows(const struct differ *differ, int direction);
// A step is listed only if it changed by more nanoseconds than this.
double diff_least_step_change(const struct differ *differ);

// What else changed in a step, with users' text passed through `quote`; or NULL. The caller frees
// it.
char *diff_step_details(const struct differ *differ, const struct step_change *step,
			char *(*quote)(const char *text));

json_t *diff_json(const struct differ *differ);

void diff_print_text(const struct differ *differ);
void diff_print_json(const struct differ *differ);
// `failure` says why the limit was not kept, or is NULL.
void diff_print_markdown(const struct differ *differ, const struct ember_error *failure);
struct ember_error *diff_write_page(const struct differ *differ, const struct ember_error *failure,
				    FILE *out);
