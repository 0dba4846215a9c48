#include "analysis/builds/build.h"

#include <errno.h>
#include <fnmatch.h>

#include "analysis/builds/cargo.h"
#include "analysis/builds/kept_orders.h"
#include "analysis/labels.h"
#include "analysis/quotas.h"
#include "base/heap.h"
#include "base/memory.h"
#include "base/sort.h"

// A build whose floor is this much of its time has little to gain from more cores.
#define DEPENDENT_SHARE 0.8
// One that would take less than this of its time, with the same jobs, was held up by something
// else.
#define UNHINDERED_SHARE 0.7
// More jobs are suggested only until they come this close to the floor.
#define CLOSE_TO_FLOOR 1.1

static struct ember_error *apply_scale(const struct process_tree *tree, const struct steps *steps,
				       const struct step_scale *scale, double *factors)
{
	bool has_match = false;
	OWNED(free) char *pattern = string_format("*%s*", scale->pattern);
	for (size_t i = COMMAND_STEP; i < steps->all.count; i++) {
		const struct step *step = &steps->all.items[i];
		OWNED(free) char *label = step_label(tree, step);
		OWNED(free) char *command = process_command(tree, step->process);
		if (step->role != ROLE_STEP ||
		    (fnmatch(pattern, label, 0) != 0 && fnmatch(pattern, command, 0) != 0))
			continue;
		has_match = true;
		factors[i] *= scale->factor;
	}
	return has_match ? NULL
			 : error_new(ENOENT, "no step matches '%s'; report --tree lists them",
				     scale->pattern);
}

static struct prediction predict_one(const struct process_tree *tree, struct schedule *schedule,
				     double cpu_ns, uint32_t jobs)
{
	int64_t wall_ns = schedule_replay(schedule, jobs);
	// Jobs with several threads get in each other's way once they fill the cores.
	double busy_ns = jobs ? cpu_ns / (double)(jobs > tree->cpus ? jobs : tree->cpus) : 0;
	if (busy_ns > (double)wall_ns && busy_ns < (double)ROW_NUMBER_LIMIT)
		wall_ns = (int64_t)busy_ns;
	return (struct prediction){ jobs, wall_ns };
}

static uint32_t most_jobs_at_once(const struct steps *steps)
{
	OWNED_ARRAY struct heap running = { 0 };
	size_t most = 1;
	array_each(step, steps->all) {
		while (running.count && heap_least(&running).key <= step->start_ns)
			heap_pop(&running);
		if (step->is_job)
			heap_push(&running, step->end_ns, 0);
		most = running.count > most ? running.count : most;
	}
	return (uint32_t)most;
}

static void predict(const struct process_tree *tree, struct schedule *schedule,
		    const double *factors, struct build *build)
{
	double cpu_ns = 0, runnable_ns = 0;
	for (size_t i = COMMAND_STEP; i < build->steps.all.count; i++) {
		cpu_ns += (double)build->steps.all.items[i].cpu_ns * factors[i];
		runnable_ns += (double)build->steps.all.items[i].runnable_ns;
	}
	array_each(process, tree->nodes)
		runnable_ns -= (double)process->throttled_ns;
	for (size_t i = 0; i < PREDICTION_COUNT; i++)
		build->predictions[i] =
			predict_one(tree, schedule, cpu_ns,
				    i + 1 < PREDICTION_COUNT ? 1U << i : JOBS_UNLIMITED);
	double cores = cores_available(tree);
	build->most_jobs = most_jobs_at_once(&build->steps);
	build->alone_ns = predict_one(tree, schedule, cpu_ns,
				      (uint32_t)clamp(build->most_jobs, 1, whole_cores(cores)))
				  .wall_ns;
	build->has_quota = cores < (double)tree->cpus;
	if (cpu_ns / cores > (double)build->alone_ns && cpu_ns / cores < (double)ROW_NUMBER_LIMIT)
		build->alone_ns = (int64_t)(cpu_ns / cores);
	build->was_slowed = (double)build->alone_ns < UNHINDERED_SHARE * (double)build->wall_ns &&
			    runnable_ns > (double)(build->wall_ns - build->alone_ns) / 2;
	build->floor_ns = build->predictions[PREDICTION_COUNT - 1].wall_ns;
	const struct prediction *enough = build->predictions;
	while (enough[1].jobs && (double)enough->wall_ns > CLOSE_TO_FLOOR * (double)build->floor_ns)
		enough++;
	build->enough = *enough;
}

static enum build_limit find_limit(const struct build *build)
{
	if ((double)build->floor_ns < DEPENDENT_SHARE * (double)build->alone_ns)
		return LIMIT_CORES;
	double cpu_ns = 0, cost_ns = 0;
	array_each(link, build->chain) {
		cpu_ns += (double)build->steps.all.items[link->step].cpu_ns;
		cost_ns += (double)link->cost_ns;
	}
	return cpu_ns < cost_ns / 2 ? LIMIT_WAITING : LIMIT_DEPENDENCIES;
}

static uint32_t find_longest_step(const struct build *build)
{
	int64_t rest_ns = build->floor_ns;
	array_each(link, build->chain)
		rest_ns -= link->cost_ns;
	OWNED_ARRAY struct chain_link_array longest = build_costliest_links(build, 1);
	uint32_t best = longest.count ? longest.items[0].step : 0;
	int64_t best_ns = longest.count ? longest.items[0].cost_ns : 0;
	// The tools' own work may outweigh any one step.
	array_each(step, ARRAY_IF(rest_ns > best_ns, build->steps.all)) {
		if (step->role != ROLE_STEP && step->cpu_ns > best_ns) {
			best = (uint32_t)(step - build->steps.all.items);
			best_ns = step->cpu_ns;
		}
	}
	return best;
}

static void find_races(struct schedule *schedule, const struct file_flow *flow, struct build *build)
{
	array_each(conflict, flow->conflicts)
		if (!schedule_orders(schedule, conflict->reader, conflict->writer))
			array_push(&build->races, *conflict);
}

static struct file_flow follow_files(struct build *build, bool keeps_files)
{
	CLEANUP(file_history_deinit)
	struct file_history history = file_history_find(&build->steps, &build->log);
	struct file_flow flow = file_flow_find(&history);
	if (keeps_files)
		build->of_step = files_of_steps_find(&history);
	return flow;
}

static struct ember_error *analyse(struct reader *reader, const struct selection *selection,
				   struct step_scale_array scales, size_t input_limit,
				   bool keeps_files, struct build **ret)
{
	const struct process_tree *tree = selection->tree;
	uint32_t command = selection_is_everything(selection) ? steps_command(reader, tree) : 0;
	if (!command && scales.count)
		return error_new(ENODATA,
				 "--what-if needs the whole of a command, recorded with its files");
	if (!command)
		return NULL;

	OWNED(build_destroy) struct build *build = NEW(struct build);
	TRY(access_log_load(reader, tree, &build->log));
	build->steps = steps_find(tree, command, &build->log);
	build->wall_ns = process_wall_ns(&tree->nodes.items[command]);
	build->directory = process_directory(tree, command);
	build->is_scaled = scales.count;
	build->is_uncertain = access_log_has_gaps(reader);
	CLEANUP(file_flow_deinit)
	struct file_flow flow = follow_files(build, keeps_files);
	cargo_add_dependencies(tree, &build->steps, &build->log, &flow);
	array_each(dependency, flow.dependencies)
		build->has_dependencies |= build->steps.all.items[dependency->writer].is_job &&
					   build->steps.all.items[dependency->reader].is_job;
	build->may_have_more_races = flow.conflicts.count > CONFLICT_LIMIT;
	kept_orders_add(tree, &build->steps, &build->log, &flow);
	array_free(&build->log.all);

	OWNED(free) double *factors = memory_zeroed(build->steps.all.count, sizeof(*factors));
	for (size_t i = 0; i < build->steps.all.count; i++)
		factors[i] = 1;
	array_each(scale, scales)
		TRY(apply_scale(tree, &build->steps, scale, factors));
	OWNED(schedule_destroy)
	struct schedule *schedule = schedule_create(tree, &build->steps, &flow, factors);
	predict(tree, schedule, factors, build);
	build->chain = schedule_longest_chain(schedule);
	build->limit = find_limit(build);
	build->longest_step = find_longest_step(build);
	find_races(schedule, &flow, build);
	build->costly_inputs = costly_inputs_find(&build->steps, &flow, &build->log,
						  build->directory, input_limit);
	if (keeps_files)
		SWAP(build->dependencies, flow.dependencies);
	*ret = TAKE(build);
	return NULL;
}

struct ember_error *build_analyse(struct reader *reader, const struct selection *selection,
				  struct step_scale_array scales, size_t input_limit,
				  struct build **ret)
{
	return analyse(reader, selection, scales, input_limit, false, ret);
}

struct ember_error *build_analyse_with_files(struct reader *reader,
					     const struct selection *selection, size_t input_limit,
					     struct build **ret)
{
	return analyse(reader, selection, (struct step_scale_array){ 0 }, input_limit, true, ret);
}

void build_destroy(struct build *build)
{
	if (!build)
		return;
	files_of_steps_free(build->of_step, build->steps.all.count);
	array_free(&build->dependencies);
	access_log_deinit(&build->log);
	steps_deinit(&build->steps);
	array_free(&build->chain);
	array_free(&build->costly_inputs);
	array_free(&build->races);
	free(build);
}

static int costliest_first(const void *left, const void *right)
{
	const struct chain_link *a = left, *b = right;
	return COMPARE(b->cost_ns, a->cost_ns) ?: COMPARE(a->position, b->position);
}

static int earliest_first(const void *left, const void *right)
{
	const struct chain_link *a = left, *b = right;
	return COMPARE(a->position, b->position);
}

struct chain_link_array build_costliest_links(const struct build *build, size_t limit)
{
	struct chain_link_array links = { 0 };
	array_each(link, build->chain)
		array_push(&links, *link);
	array_sort_first(&links, limit, costliest_first);
	array_resize(&links, links.count < limit ? links.count : limit);
	array_sort(&links, earliest_first);
	return links;
}

static char *limit_advice(const struct build *build, const char *step, const char *enough,
			  const char *wall)
{
	if (build->limit == LIMIT_CORES)
		return string_format("%s: with %u%s, and as many jobs, it would take %s, not %s",
				     build->has_quota ? "its CPU quota" : "cores",
				     build->enough.jobs,
				     !build->has_quota	       ? ""
				     : build->enough.jobs == 1 ? " core"
							       : " cores",
				     enough, wall);
	if (build->limit == LIMIT_WAITING)
		return string_format("waiting: --off-cpu shows what for. Begin with %s", step);
	return string_format("its dependencies: shorten or split %s", step);
}

char *build_advice(const struct build *build, const char *step, const char *enough,
		   const char *wall)
{
	OWNED(free) char *advice = limit_advice(build, step, enough, wall);
	return string_format(
		"%s build is limited by %s.%s",
		build->is_uncertain ? "Judging by what was not lost, this" : "This", advice,
		build->was_slowed ? " It also waited for cores that other work had." : "");
}
