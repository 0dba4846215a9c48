#include "unit.h"

#include "model/counters.h"
#include "model/verdict_text.h"

struct count {
	const char *name;
	uint64_t value;
};

static uint64_t look_up(const void *counts, const char *name)
{
	for (const struct count *count = counts; count->name; count++)
		if (strcmp(count->name, name) == 0)
			return count->value;
	return 0;
}

#define JUDGE(...) verdict_judge(look_up, (struct count[]){ __VA_ARGS__, { 0 } })

static void check(struct verdict verdict, enum ember_verdict level, const char *summary)
{
	assert_text(verdict_summary(&verdict), summary);
	assert_int_equal(verdict.level, level);
}

TEST(what_the_program_itself_lacks_is_no_loss)
{
	check(JUDGE({ "samples.total", 100 }, { "walks.no_row", 60 }, { "walks.jit_code", 40 }),
	      EMBER_VERDICT_WHOLE, "nothing lost");
}

TEST(stacks_that_emberline_cut_short_are_losses)
{
	check(JUDGE({ "samples.total", 19032 }, { "walks.ring_full", 727 }), EMBER_VERDICT_SERIOUS,
	      "LOST 727 stacks cut short by a full ring (3.8%; raise --ring-size)");
	static const char *const names[] = { "walks.ring_full", "walks.lost_mappings",
					     "walks.no_table", "walks.short_copy" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct verdict verdict = JUDGE({ "samples.total", 1000000 }, { names[i], 1 });
		assert_int_equal(verdict.level, EMBER_VERDICT_SLIGHT);
		assert_non_null(verdict_find(&verdict, names[i])->cure);
	}
}

TEST(a_tiny_share_is_stated_calmly)
{
	check(JUDGE({ "samples.total", 19030 }, { "samples.lost", 2 }), EMBER_VERDICT_SLIGHT,
	      "lost only 2 samples (0.011%; raise --ring-size)");
	check(JUDGE({ "samples.total", 1000000000 }, { "kernel_stacks.failed", 1 }),
	      EMBER_VERDICT_SLIGHT, "lost only 1 kernel stack (under 0.001%)");
	check(JUDGE({ "samples.total", 19030 }, { "samples.lost", 2 }, { "events.total", 3 },
		    { "events.lost", 1 }),
	      EMBER_VERDICT_SERIOUS,
	      "LOST 1 event (25%; raise --ring-size); also lost 2 samples (0.011%; raise --ring-size)");
}

TEST(small_losses_from_one_whole_add_up)
{
	assert_int_equal(
		JUDGE({ "samples.total", 994 }, { "samples.lost", 6 }, { "walks.ring_full", 3 })
			.level,
		EMBER_VERDICT_SLIGHT);
	check(JUDGE({ "samples.total", 994 }, { "samples.lost", 6 }, { "walks.ring_full", 4 }),
	      EMBER_VERDICT_SERIOUS,
	      "LOST 6 samples (0.6%; raise --ring-size), 4 stacks cut short by a full ring (0.4%)");
}

TEST(a_loss_of_unknown_share_is_serious)
{
	check(JUDGE({ "samples.total", 100000 }, { "mappings.lost", 1 }), EMBER_VERDICT_SERIOUS,
	      "LOST 1 record of mappings or files (raise --ring-size)");
	check(JUDGE({ "branch_records.lost", 2 }), EMBER_VERDICT_SERIOUS,
	      "LOST 2 sets of branch records (raise --ring-size)");
}

TEST(missed_files_weigh_as_much_as_their_stacks)
{
	struct verdict verdict =
		JUDGE({ "samples.total", 1000 }, { "files.missed", 3 }, { "walks.no_table", 250 });
	const struct shortfall *files = verdict_find(&verdict, "files.missed");
	assert_true(files->kind == SHORTFALL_NOTE && files->count == 3 && files->share == 0.25);
	check(verdict, EMBER_VERDICT_SERIOUS,
	      "LOST 250 stacks cut short at a file that could not be read (25%; emberline report says why, and doctor what would help)");
	assert_int_equal(
		JUDGE({ "samples.total", 1000 }, { "files.missed", 300 }, { "walks.no_table", 1 })
			.level,
		EMBER_VERDICT_SLIGHT);
	assert_int_equal(JUDGE({ "files.missed", 1 }).level, EMBER_VERDICT_SLIGHT);
}

TEST(notes_stay_out_of_the_summary)
{
	struct verdict verdict = JUDGE({ "samples.total", 6 }, { "samples.skipped", 4 },
				       { "usage_reports.missed", 1 }, { "kernel_symbols.lost", 9 });
	check(verdict, EMBER_VERDICT_WHOLE, "nothing lost");
	assert_text(
		verdict_notes(&verdict),
		"4 ticks that the kernel skipped (40%), 1 exit whose last costs the kernel did not tell, "
		"9 notices of new BPF code that the kernel dropped");
}

TEST(many_skipped_ticks_are_a_loss)
{
	check(JUDGE({ "samples.total", 9500 }, { "samples.skipped", 500 }), EMBER_VERDICT_WHOLE,
	      "nothing lost");
	check(JUDGE({ "samples.total", 700 }, { "samples.skipped", 300 }), EMBER_VERDICT_SERIOUS,
	      "LOST 300 ticks that the kernel skipped (30%; lower -F, sample with -e cycles, or use a less busy host)");
	check(JUDGE({ "samples.total", 90700 }, { "samples.skipped", 300 },
		    { "clock_ticks.taken", 700 }, { "clock_ticks.skipped", 300 }),
	      EMBER_VERDICT_SERIOUS,
	      "LOST 300 ticks that the kernel skipped (30% of the clock's ticks; lower -F, sample with -e cycles, or use a less busy host)");
}

TEST(a_late_flush_is_serious_but_no_loss)
{
	struct verdict verdict =
		JUDGE({ "samples.total", 1000000 }, { "files.held_at_unmount", 1 });
	OWNED(free) char *summary = verdict_summary(&verdict);
	assert_int_equal(verdict.level, EMBER_VERDICT_SERIOUS);
	assert_false(verdict_has(&verdict, SHORTFALL_LOSS));
	assert_ptr_equal(
		strstr(summary, "the profile is whole; WARNING: 1 file system was flushed"),
		summary);
}

TEST(an_unwritten_interval_is_always_serious)
{
	check(JUDGE({ "intervals.total", 10000 }, { "intervals.unwritten", 6 }),
	      EMBER_VERDICT_SERIOUS,
	      "LOST 6 intervals that could not be written (0.06%; make room on the disk, or choose another --dir)");
}

TEST(counters_too_large_to_add_do_not_hide_a_loss)
{
	check(JUDGE({ "samples.total", 1ULL << 63 }, { "samples.lost", 1ULL << 63 }),
	      EMBER_VERDICT_SERIOUS, "LOST 9223372036854775808 samples (50%; raise --ring-size)");
}

TEST(a_capture_is_judged_over_all_its_cpus)
{
	OWNED_ARRAY struct cpu_counters_array cpus = { 0 };
	array_push(&cpus, (struct cpu_counters){});
	array_push(&cpus, (struct cpu_counters){});
	cpus.items[0].value[COUNTER_EXECS] = 6;
	cpus.items[0].value[COUNTER_EXECS_LOST] = cpus.items[1].value[COUNTER_EXITS_LOST] = 1;
	check(verdict_of_capture(cpus), EMBER_VERDICT_SERIOUS,
	      "LOST 2 events (25%; raise --ring-size)");
}

// A new counter of losses must get a rule.
TEST(every_counter_of_losses_is_judged)
{
	for (size_t i = 0; i < COUNTER_COUNT; i++) {
		OWNED_ARRAY struct cpu_counters_array cpus = { 0 };
		array_push(&cpus, (struct cpu_counters){});
		cpus.items[0].value[i] = 1;
		const char *name = ember_counter_name(i);
		if (strstr(name, "lost") || strstr(name, "missed"))
			assert_int_equal(verdict_of_capture(cpus).count, 1);
	}
}

RUN_TESTS(CASE(what_the_program_itself_lacks_is_no_loss),
	  CASE(stacks_that_emberline_cut_short_are_losses), CASE(a_tiny_share_is_stated_calmly),
	  CASE(small_losses_from_one_whole_add_up), CASE(a_loss_of_unknown_share_is_serious),
	  CASE(missed_files_weigh_as_much_as_their_stacks), CASE(notes_stay_out_of_the_summary),
	  CASE(many_skipped_ticks_are_a_loss), CASE(a_late_flush_is_serious_but_no_loss),
	  CASE(an_unwritten_interval_is_always_serious),
	  CASE(counters_too_large_to_add_do_not_hide_a_loss),
	  CASE(a_capture_is_judged_over_all_its_cpus), CASE(every_counter_of_losses_is_judged))
