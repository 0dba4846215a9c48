#include "unit.h"

#include "analysis/critical_path.h"
#include "base/clock.h"

// Any tree at all: children that outlive their parents, share pipes, and end at the same moment.
static struct process_node_array random_tree(uint64_t *seed)
{
	struct process_node_array nodes = { 0 };
	array_push(&nodes, (struct process_node){ .name = "" });
	array_push(&nodes, (struct process_node){ .name = "make",
						  .end_ns = SECOND,
						  .is_command = true,
						  .is_selected = true });
	for (uint64_t count = random_below(seed, 40); count--;) {
		uint32_t parent = 1 + (uint32_t)random_below(seed, nodes.count - 1);
		int64_t tick = 10 * MILLISECOND;
		int64_t start =
			nodes.items[parent].start_ns +
			tick * (int64_t)random_below(
				       seed, 1 + (uint64_t)(process_wall_ns(&nodes.items[parent]) /
							    tick));
		struct process_node node = {
			.name = random_below(seed, 3) ? "job" : "make",
			.parent = parent,
			.start_ns = start,
			.end_ns = start + tick * (int64_t)random_below(seed, 30),
			.cpu_ns = tick * (int64_t)random_below(seed, 3),
			.stdin_pipe = (uint32_t)random_below(seed, 3),
			.stdout_pipe = (uint32_t)random_below(seed, 3),
			.is_selected = true,
		};
		array_push(&nodes, node);
	}
	return nodes;
}

TEST(steps_cover_the_command_and_lie_within_their_processes)
{
	uint64_t seed = 1;
	for (int round = 0; round < 3000; round++) {
		OWNED_ARRAY struct process_node_array nodes = random_tree(&seed);
		struct process_tree tree = { .nodes = nodes, .duration_ns = SECOND };
		OWNED_ARRAY struct path_step_array path =
			critical_path_find(&(struct selection){ .to_ns = SECOND, .tree = &tree });

		int64_t reached = 0;
		array_each(step, path) {
			assert_int_equal(step->start_ns, reached);
			assert_in_range(step->start_ns, nodes.items[step->process].start_ns,
					step->end_ns - 1);
			assert_true(step->end_ns <= nodes.items[step->process].end_ns);
			reached = step->end_ns;
		}
		assert_int_equal(reached, SECOND);
	}
}

// writer | (reader; next)
TEST(writer_that_outlives_its_reader_is_still_its_cause)
{
	const struct process_node given[] = {
		{ .name = "" },
		{ .name = "sh", .end_ns = SECOND, .is_command = true },
		{ .name = "writer", .parent = 1, .end_ns = 503 * MILLISECOND, .stdout_pipe = 1 },
		{ .name = "subshell", .parent = 1, .end_ns = SECOND, .stdin_pipe = 1 },
		{ .name = "reader", .parent = 3, .end_ns = 500 * MILLISECOND, .stdin_pipe = 1 },
		{ .name = "next", .parent = 3, .start_ns = 501 * MILLISECOND, .end_ns = SECOND },
	};
	OWNED_ARRAY struct process_node_array nodes = { 0 };
	for (size_t i = 0; i < COUNT_OF(given); i++) {
		array_push(&nodes, given[i]);
		array_last(&nodes).is_selected = true;
	}
	struct process_tree tree = { .nodes = nodes, .duration_ns = SECOND };
	OWNED_ARRAY struct path_step_array path =
		critical_path_find(&(struct selection){ .to_ns = SECOND, .tree = &tree });
	assert_string_equal(nodes.items[path.items[0].process].name, "writer");
	assert_int_equal(path.items[0].end_ns, 500 * MILLISECOND);
}

// A script runs `first` from 0 to 950 ms and `second` from 10 to `second_end_ms`.
static const char *longest_step(int first_signal, int first_code, int64_t second_end_ms)
{
	struct process_node nodes[] = {
		{ .name = "" },
		{ .name = "sh", .end_ns = SECOND, .is_command = true, .is_selected = true },
		{ .name = "first",
		  .parent = 1,
		  .end_ns = 950 * MILLISECOND,
		  .signal = first_signal,
		  .exit_code = first_code,
		  .is_selected = true },
		{ .name = "second",
		  .parent = 1,
		  .start_ns = 10 * MILLISECOND,
		  .end_ns = second_end_ms * MILLISECOND,
		  .is_selected = true },
	};
	struct process_tree tree = { .nodes = { nodes, COUNT_OF(nodes), 0 },
				     .duration_ns = SECOND };
	OWNED_ARRAY struct path_step_array path =
		critical_path_find(&(struct selection){ .to_ns = SECOND, .tree = &tree });
	array_each(step, path)
		if (step->end_ns - step->start_ns > SECOND / 2)
			return nodes[step->process].name;
	return "none";
}

TEST(service_that_was_stopped_after_the_work_is_not_followed)
{
	assert_string_equal(longest_step(SIGTERM, 0, 900), "second");
	assert_string_equal(longest_step(0, 128 + SIGTERM, 900), "second");
	assert_string_equal(longest_step(0, 0, 900), "first");
	assert_string_equal(longest_step(SIGSEGV, 0, 900), "first");
	// A job that is killed long after anything else ended was the work.
	assert_string_equal(longest_step(SIGTERM, 0, 20), "first");
}

RUN_TESTS(CASE(service_that_was_stopped_after_the_work_is_not_followed),
	  CASE(writer_that_outlives_its_reader_is_still_its_cause),
	  CASE(steps_cover_the_command_and_lie_within_their_processes))
