// What the files that a command read and wrote say about it as a build: the chain of steps that no
// number of cores can shorten, what other numbers of jobs would give, and what is costly or racy.
#pragma once

#include "analysis/builds/costly_inputs.h"
#include "analysis/builds/schedule.h"
#include "analysis/builds/step_files.h"
#include "analysis/selection.h"

// Multiplies the cost of the steps whose label or command matches a shell pattern, in any part.
struct step_scale {
	char *pattern;
	double factor;
};
DEFINE_ARRAY(step_scale_array, struct step_scale);

// What kept the build from being quicker.
enum build_limit {
	LIMIT_DEPENDENCIES,
	LIMIT_WAITING, // the same, but the steps of the chain were mostly blocked
	LIMIT_CORES,
};

struct prediction {
	uint32_t jobs; // or JOBS_UNLIMITED
	int64_t wall_ns;
};

// 1, 2, 4 … 64 jobs, and unlimited.
#define PREDICTION_COUNT 8

struct build {
	struct access_log log;
	struct steps steps;
	const char *directory; // where the command ran
	bool has_dependencies; // some job read what another made
	bool is_scaled;
	bool is_uncertain; // accesses or processes were lost, so dependencies may be missing

	int64_t wall_ns, floor_ns; // as it ran, and with unlimited jobs
	uint32_t most_jobs; // that ran at once
	int64_t alone_ns; // with the jobs and cores that it had, and nothing else running
	bool was_slowed; // by other work on the machine
	bool has_quota; // that left it fewer cores than the machine has
	enum build_limit limit;
	struct chain_link_array chain;
	uint32_t longest_step; // of the chain, or a tool or script that took longer
	struct prediction predictions[PREDICTION_COUNT];
	struct prediction enough; // the fewest jobs that come close to the floor
	struct costly_input_array costly_inputs;
	struct conflict_array races;
	bool may_have_more_races; // there were too many suspects to check

	// Only build_analyse_with_files() keeps these.
	struct files_of_step *of_step;
	struct dependency_array dependencies;
};

// Gives NULL unless the selection is the whole of a command that ended, with its files recorded.
// There are at most `input_limit` costly inputs, which must be at least one.
struct ember_error *build_analyse(struct reader *reader, const struct selection *selection,
				  struct step_scale_array scales, size_t input_limit,
				  struct build **ret);
// The same, unscaled, and with what each step read, made and waited for.
struct ember_error *build_analyse_with_files(struct reader *reader,
					     const struct selection *selection, size_t input_limit,
					     struct build **ret);
void build_destroy(struct build *build);
DEFINE_OWNED(struct build *, build_destroy)

// Whether the dependency path says more than the critical path does. Accepts NULL.
static inline bool build_has_graph(const struct build *build)
{
	return build && (build->has_dependencies || build->is_scaled);
}

// The costliest links of the chain, in its order.
struct chain_link_array build_costliest_links(const struct build *build, size_t limit);

// A sentence on what limits the build, and what to do. It is given `longest_step` and the times of
// `enough` and `wall_ns`, as they are to be shown. The caller frees it.
char *build_advice(const struct build *build, const char *step, const char *enough,
		   const char *wall);
