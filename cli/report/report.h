// What `report` finds in a recording, and the ways to print it.
#pragma once

#include "analysis/branches.h"
#include "analysis/builds/build.h"
#include "analysis/cores.h"
#include "analysis/findings.h"
#include "analysis/hot_spots.h"
#include "analysis/probe_totals.h"
#include "analysis/waiting.h"
#include "base/array.h"
#include "base/json.h"

struct report {
	const char *named_file; // NULL for the default recording
	uint64_t rows; // for each list
	struct selection selection;
	struct reader *reader;

	struct process_tree *processes;
	struct findings findings;
	struct core_use cores;
	struct step_scale_array scales; // from --what-if
	struct build *build; // NULL unless a whole command was recorded with its files

	struct profile *profile;
	struct call_tree *calls;
	struct hot_spots hot;
	struct hot_branch_array branches;
	uint64_t branch_count;
	struct probe_total_array probes;

	struct waiting waiting;
	// The waits without those of idle threads, which would fill every row.
	struct profile *busy_waits;
	struct call_tree *busy_calls;
	struct hot_spots hot_waits;
};

// How many items of an array to show.
#define SHOWN(report, array) ((array).count < (report)->rows ? (array).count : (report)->rows)

// Whether the text has a dependency path.
bool report_shows_build(const struct report *report);
// An object with the members that describe the build.
json_t *report_build_json(const struct report *report);

void report_print_limit(const struct report *report);
void report_print_build(const struct report *report);
void report_print_summary(const struct report *report);
void report_print_processes(const struct report *report);
void report_print_samples(const struct report *report);
void report_print_waits(const struct report *report);
void report_print_probes(const struct report *report);
void report_print_json(const struct report *report);
void report_print_tree(const struct process_tree *tree, bool folds);

// Where a frame is, such as "parse (parser.c:120)". The caller frees the text.
char *report_place(const struct report *report, uint32_t frame);

// Advice on recording a daemon too, which the caller frees, or NULL.
char *report_hint(const struct report *report);
