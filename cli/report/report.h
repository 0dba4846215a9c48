// What `report` finds in a recording, and the ways to print it.
#pragma once

#include "analysis/branches.h"
#include "analysis/builds/build.h"
#include "analysis/cores.h"
#include "analysis/findings.h"
#include "analysis/hot_spots.h"
#include "analysis/memory_use.h"
#include "analysis/probe_totals.h"
#include "analysis/threads/wait_findings.h"
#include "analysis/trigger_mark.h"
#include "analysis/waiting.h"
#include "analysis/workload.h"
#include "base/array.h"
#include "base/json.h"

struct report {
	const char *named_file; // NULL for the default recording
	uint64_t rows; // for each list
	struct selection selection;
	struct reader *reader;
	struct trigger_mark trigger;

	struct process_tree *processes;
	struct findings findings;
	struct core_use cores;
	struct memory_use memory;
	struct memory_peak peak;
	struct step_scale_array scales; // from --what-if
	struct build *build; // NULL unless a whole command was recorded with its files
	enum workload workload;
	struct thread_table threads;

	struct profile *profile;
	struct call_tree *calls;
	struct hot_spots hot;
	struct hot_branch_array branches;
	uint64_t branch_count;
	struct probe_total_array probes;

	struct waiting waiting;
	struct wait_findings causes;
	// The waits of `--thread busy`, for the JSON's call paths.
	struct profile *busy_waits;
	struct call_tree *busy_calls;
	struct hot_spots hot_waits;
};

// How many items of an array to show.
#define SHOWN(report, array) ((array).count < (report)->rows ? (array).count : (report)->rows)

// An object with the members that describe the build.
json_t *report_build_json(const struct report *report);
json_t *report_threads_json(const struct report *report);
json_t *report_causes_json(const struct report *report);
json_t *report_trigger_json(const struct report *report);

void report_print_limit(const struct report *report);
void report_print_build(const struct report *report);
void report_print_summary(const struct report *report);
void report_print_trigger(const struct report *report);
void report_print_threads(const struct report *report);
void report_print_threads_markdown(const struct report *report);
void report_print_processes(const struct report *report);
void report_print_samples(const struct report *report);
void report_print_waits(const struct report *report);
void report_print_waits_markdown(const struct report *report);
void report_print_callers(const struct report *report);
void report_print_probes(const struct report *report);
void report_print_json(const struct report *report);
void report_print_markdown(const struct report *report);
void report_print_tree(const struct process_tree *tree, const struct memory_use *memory,
		       bool folds);

// Where a frame is, such as "parse (parser.c:120)". The caller frees the text.
char *report_place(const struct report *report, uint32_t frame);

// What limits a build and what to do, as a sentence that names a step by `label`; or NULL. The
// caller frees these three.
char *report_limit(const struct report *report,
		   char *(*label)(const struct report *, uint32_t step));
// Such as "-j1 32.0 s, -j2 21.0 s".
char *report_predictions(const struct build *build);
// Such as "1.20 GB at 12.5 s, in 9 processes".
char *report_peak(const struct report *report);
// Such as "1.8 of 2": the cores in use, and those available.
char *report_cores(const struct report *report);

// For a metric of calls, how many there are and what they add up to. The caller frees it.
char *report_call_total(const struct report *report);

// Says what the list of functions leaves out, or is NULL. The caller frees it.
char *report_scheduler_note(const struct report *report);

// Advice on recording a daemon too, which the caller frees, or NULL.
char *report_hint(const struct report *report);
