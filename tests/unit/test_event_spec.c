#include "unit.h"

#include <sys/stat.h>

#include "base/procfs.h"
#include "capture/perf/event_spec.h"

static struct event_spec parsed(const char *text)
{
	struct event_spec spec;
	assert_null(event_spec_parse(&(struct ember_capture_options){ .event = text }, &spec));
	return spec;
}

static char *spelling(const char *text)
{
	struct event_spec spec = parsed(text);
	return event_spec_describe(&spec);
}

TEST(names_and_modifiers)
{
	assert_text(spelling(NULL), "cpu-clock");
	assert_text(spelling(" CPU-Cycles : pUp\n"), "cycles:upp");
	assert_text(spelling("cs:uk"), "context-switches");
	assert_int_equal(parsed("branch-misses:k").attributes.config, PERF_COUNT_HW_BRANCH_MISSES);
	assert_true(parsed("branch-misses:k").attributes.exclude_user);
	assert_int_equal(parsed("r01C2").attributes.type, PERF_TYPE_RAW);
	assert_int_equal(parsed("r01C2").attributes.config, 0x1c2);
}

TEST(each_event_of_a_list_has_its_own_rate_and_branches)
{
	struct event_list events;
	assert_null(event_list_parse(
		&(struct ember_capture_options){
			.event = "cpu-clock, Faults/period=5/u ,cycles/freq=7/",
			.frequency = 99,
			.branches = EMBER_BRANCHES_ANY },
		&events));
	assert_int_equal(events.count, 3);
	struct source clock = event_spec_source(&events.each[0], 1),
		      faults = event_spec_source(&events.each[1], 2),
		      cycles = event_spec_source(&events.each[2], 3);
	assert_string_equal(clock.unit, "nanoseconds");
	assert_true(clock.frequency == 99 && !clock.period);
	assert_string_equal(faults.name, "page-faults:u");
	assert_true(faults.period == 5 && !faults.frequency);
	assert_int_equal(cycles.frequency, 7);
	assert_false(events.each[0].attributes.branch_sample_type);
	assert_true(events.each[2].attributes.branch_sample_type);
}

TEST(frequency_leaves_an_event_that_comes_in_bursts_alone_unless_it_is_the_only_one)
{
	struct event_list events;
	assert_null(event_list_parse(
		&(struct ember_capture_options){ .event = "faults,cpu-clock,cs", .frequency = 99 },
		&events));
	assert_int_equal(event_spec_source(&events.each[0], 1).period, 47);
	assert_int_equal(event_spec_source(&events.each[1], 2).frequency, 99);
	assert_int_equal(event_spec_source(&events.each[2], 3).period, 3);
	assert_null(event_list_parse(
		&(struct ember_capture_options){ .event = "faults", .frequency = 99 }, &events));
	assert_int_equal(event_spec_source(&events.each[0], 1).frequency, 99);
}

TEST(precise_event_saves_both_call_chains)
{
	struct perf_event_attr attributes = parsed("cycles:uppp").attributes;
	assert_int_equal(attributes.precise_ip, 3);
	assert_true(attributes.sample_type & PERF_SAMPLE_CALLCHAIN);
	assert_false(attributes.exclude_callchain_kernel || attributes.exclude_callchain_user);
}

TEST(mistakes_are_refused)
{
	static const struct ember_capture_options wrong[] = {
		{ .event = "" },
		{ .event = "r" },
		{ .event = "r12g" },
		{ .event = "r11112222333344445" },
		{ .event = "cs:u" },
		{ .event = "cs," },
		{ .event = "cpu-clock,task-clock" },
		{ .event = "cycles:p,cycles:uk" },
		{ .event = "r1,r2,r3,r4,r5,r6,r7,r8,r9" },
		{ .event = "faults/period=0/" },
		{ .event = "faults/period=1x/" },
		{ .event = "faults/period=9223372036854775808/" },
		{ .event = "faults/often/" },
		{ .event = "faults/period=10" },
		{ .event = "faults:u/period=10/" },
		{ .event = "faults,cpu-clock", .period = 100 },
		{ .event = "cycles:x" },
		{ .event = "cycles:pppp" },
		{ .frequency = 1, .period = 100000 },
		{ .period = 100 },
		{ .event = "cpu-clock", .branches = EMBER_BRANCHES_ANY },
	};
	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		struct event_spec spec;
		OWNED(ember_error_destroy)
		struct ember_error *error = event_spec_parse(&wrong[i], &spec);
		assert_non_null(error);
	}
}

TEST(hybrid_processor_has_a_pmu_for_each_kind_of_core)
{
	char devices[] = "/tmp/emberline-XXXXXX";
	assert_non_null(mkdtemp(devices));
	OWNED(free)
	char *make = string_format(
		"cd %s; mkdir cpu_core cpu_atom; echo 4 > cpu_core/type; echo 0-3,9 > cpu_core/cpus;"
		"echo 10 > cpu_atom/type; echo 4-8,10-11 > cpu_atom/cpus",
		devices);
	assert_int_equal(system(make), 0);

	struct event_spec instructions = parsed("instructions"), raw = parsed("r1"),
			  clock = parsed(NULL);
	assert_int_equal(event_spec_for_cpu(&instructions, devices, 9).config,
			 4ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(event_spec_for_cpu(&instructions, devices, 11).config,
			 10ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(event_spec_for_cpu(&raw, devices, 4).type, 10);
	assert_int_equal(event_spec_for_cpu(&clock, devices, 4).config, PERF_COUNT_SW_CPU_CLOCK);
	assert_int_equal(event_spec_for_cpu(&instructions, "/nowhere", 4).config,
			 PERF_COUNT_HW_INSTRUCTIONS);

	OWNED(free) char *remove = string_format("rm -r %s", devices);
	assert_int_equal(system(remove), 0);
}

TEST(highest_frequency_is_the_kernels_limit)
{
	struct event_spec spec;
	assert_null(event_spec_parse(
		&(struct ember_capture_options){ .frequency = EMBER_FREQUENCY_MAX }, &spec));
	OWNED(free) char *limit = procfs_read("/proc/sys/kernel/perf_event_max_sample_rate");
	assert_true(spec.attributes.freq);
	assert_int_equal(spec.attributes.sample_freq, strtoull(limit, NULL, 10));
}

RUN_TESTS(CASE(frequency_leaves_an_event_that_comes_in_bursts_alone_unless_it_is_the_only_one),
	  CASE(each_event_of_a_list_has_its_own_rate_and_branches),
	  CASE(highest_frequency_is_the_kernels_limit), CASE(names_and_modifiers),
	  CASE(precise_event_saves_both_call_chains), CASE(mistakes_are_refused),
	  CASE(hybrid_processor_has_a_pmu_for_each_kind_of_core))
