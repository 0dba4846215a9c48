#include "analysis/builds/build.h"

#include <errno.h>
#include <fnmatch.h>

#include "analysis/labels.h"
#include "base/memory.h"

// A build whose floor is this much of its time has little to gain from more cores.
#define DEPENDENT_SHARE 0.8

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

static void predict(const struct process_tree *tree, struct schedule *schedule,
		    const double *factors, struct build *build)
{
	double cpu_ns = 0;
	for (size_t i = COMMAND_STEP; i < build->steps.all.count; i++)
		cpu_ns += (double)build->steps.all.items[i].cpu_ns * factors[i];
	for (size_t i = 0; i < PREDICTION_COUNT; i++) {
		uint32_t jobs = i + 1 < PREDICTION_COUNT ? 1U << i : JOBS_UNLIMITED;
		int64_t wall_ns = schedule_replay(schedule, jobs);
		// Jobs with several threads get in each other's way once they fill the cores.
		double busy_ns =
			jobs ? cpu_ns / (double)(jobs > tree->cpus ? jobs : tree->cpus) : 0;
		if (busy_ns > (double)wall_ns && busy_ns < (double)ROW_NUMBER_LIMIT)
			wall_ns = (int64_t)busy_ns;
		build->predictions[i] = (struct prediction){ jobs, wall_ns };
	}
	build->floor_ns = build->predictions[PREDICTION_COUNT - 1].wall_ns;
}

static enum build_limit find_limit(const struct build *build)
{
	if ((double)build->floor_ns < DEPENDENT_SHARE * (double)build->wall_ns)
		return LIMIT_CORES;
	double cpu_ns = 0, cost_ns = 0;
	array_each(link, build->chain) {
		cpu_ns += (double)build->steps.all.items[link->step].cpu_ns;
		cost_ns += (double)link->cost_ns;
	}
	return cpu_ns < cost_ns / 2 ? LIMIT_WAITING : LIMIT_DEPENDENCIES;
}

static void find_races(struct schedule *schedule, const struct file_flow *flow, struct build *build)
{
	MAP(struct { struct conflict key; }) seen = { 0 };
	array_each(conflict, flow->conflicts) {
		size_t known = seen.count;
		if (map_intern(&seen, *conflict) == known &&
		    !schedule_orders(schedule, conflict->reader, conflict->writer))
			array_push(&build->races, *conflict);
	}
	map_free(&seen);
}

// A recording that was cut short lacks the costs of its last processes.
static uint32_t whole_command(const struct reader *reader, const struct selection *selection)
{
	if (!reader_info_number(reader, "files") || reader_info(reader, "scope") ||
	    !selection_is_everything(selection))
		return 0;
	uint32_t command = 0;
	array_each(node, selection->tree->nodes) {
		if (node->is_command && (command || node->still_running))
			return 0;
		if (node->is_command)
			command = (uint32_t)(node - selection->tree->nodes.items);
	}
	return command;
}

struct ember_error *build_analyse(struct reader *reader, const struct selection *selection,
				  struct step_scale_array scales, size_t input_limit,
				  struct build **ret)
{
	const struct process_tree *tree = selection->tree;
	uint32_t command = whole_command(reader, selection);
	if (!command && scales.count)
		return error_new(ENODATA,
				 "--what-if needs the whole of a command, recorded with its files");
	if (!command)
		return NULL;

	OWNED(build_destroy) struct build *build = NEW(struct build);
	TRY(access_log_load(reader, tree, &build->log));
	build->steps = steps_find(tree, command, &build->log);
	build->wall_ns = process_wall_ns(&tree->nodes.items[command]);
	build->is_uncertain = reader_counter(reader, "file_accesses.lost") ||
			      reader_counter(reader, "file_accesses.unreadable") ||
			      reader_counter(reader, "file_accesses.32_bit") ||
			      reader_counter(reader, "events.lost");
	CLEANUP(file_flow_deinit)
	struct file_flow flow = file_flow_find(&build->steps, &build->log);
	array_free(&build->log.all);
	array_each(dependency, flow.dependencies)
		build->has_dependencies |= build->steps.all.items[dependency->writer].is_job &&
					   build->steps.all.items[dependency->reader].is_job;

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
	find_races(schedule, &flow, build);
	build->costly_inputs = costly_inputs_find(
		&build->steps, &flow, &build->log,
		tree->invocations.items[tree->nodes.items[command].invocation].directory,
		input_limit);
	*ret = TAKE(build);
	return NULL;
}

void build_destroy(struct build *build)
{
	if (!build)
		return;
	access_log_deinit(&build->log);
	steps_deinit(&build->steps);
	array_free(&build->chain);
	array_free(&build->costly_inputs);
	array_free(&build->races);
	free(build);
}
