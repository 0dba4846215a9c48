// Branch records, from the bytes that the kernel would send to the report of a recording.
#include "unit.h"

#include <linux/perf_event.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/procfs.h"
#include "capture/perf/branches.h"
#include "capture/perf/event_spec.h"
#include "recorder/writer.h"

static volatile int work;

__attribute__((noinline)) static void hot_source(void)
{
	work = 1;
}

__attribute__((noinline)) static void hot_target(void)
{
	work = 2;
}

static void map_own_code(void *context, const struct mapping_report *report)
{
	OWNED(object_release) struct object *object = NULL;
	if (report->start <= (uintptr_t)hot_source && (uintptr_t)hot_source < report->end) {
		assert_null(object_open(report->path, &object));
		address_space_add(context, (struct mapping){ report->start, report->end,
							     report->file_offset, object });
	}
}

static struct branches_record make_record(void)
{
	const struct perf_branch_entry entries[] = {
		{ .from = (uintptr_t)hot_source,
		  .to = (uintptr_t)hot_target,
		  .mispred = true,
		  .cycles = 7 },
		{ .from = (uintptr_t)hot_source, .to = (uintptr_t)hot_target, .predicted = true },
		{ .from = (uintptr_t)hot_target, .to = (uintptr_t)hot_source },
		{ 0 },
	};
	struct branches_record record = { .size = sizeof(entries) };
	memcpy(record.entries, entries, sizeof(entries));
	return record;
}

TEST(record_is_decoded_within_its_size)
{
	struct branches_record record = make_record();
	struct branch branches[BRANCH_LIMIT];
	assert_int_equal(branches_decode(record.entries, record.size, branches), 3);
	assert_true(branches[0].mispredicted && !branches[1].mispredicted);
	assert_int_equal(branches[0].cycles, 7);

	record.size = BRANCH_ENTRY_SIZE + 5;
	assert_int_equal(branches_decode(record.entries, record.size, branches), 1);
	record.size = UINT64_MAX;
	assert_int_equal(branches_decode(record.entries, record.size, branches), 3);
}

TEST(a_probe_s_own_branches_are_dropped)
{
	const uint64_t kernel = 0xffffffff81000000, function = kernel + 0x500,
		       program = 0xffffffffc0001000;
	const struct branch taken[] = {
		{ .from = program + 0x40, .to = kernel + 0x900 }, // to the helper that takes them
		{ .from = kernel + 0x700, .to = program },
		{ .from = function + 4, .to = kernel + 0x680 },
		{ .from = kernel + 0x100, .to = function },
		{ .from = 0x401000, .to = kernel },
		{ .from = 0x402000, .to = 0x400f00 },
	};
	OWNED_ARRAY struct u64_array programs = { 0 };
	array_push(&programs, program);
	const struct {
		struct branch_filter filter;
		uint32_t first_kept;
	} cases[] = { { { false, 0, programs }, 2 },
		      { { false, function, programs }, 3 },
		      { { true, 0, programs }, 5 } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct branch branches[COUNT_OF(taken)];
		memcpy(branches, taken, sizeof(taken));
		assert_int_equal(branches_drop_own(branches, COUNT_OF(taken), &cases[i].filter),
				 COUNT_OF(taken) - cases[i].first_kept);
		assert_int_equal(branches[0].from, taken[cases[i].first_kept].from);
	}
}

static void write_recording(const char *path)
{
	struct ember_capture_options options = { .branches = EMBER_BRANCHES_ANY };
	struct process process = { .id = 1, .pid = 1, .name = "program" };
	struct thread thread = { .id = 1, .process = &process };
	struct branches_record record = make_record();
	struct branch branches[BRANCH_LIMIT];
	struct event_spec event;
	struct writer *writer;
	procfs_each_code_mapping(getpid(), map_own_code, &process.space);

	assert_null(event_spec_parse(&options, &event));
	assert_null(writer_create(path, NULL, &options, &writer));
	OWNED_ARRAY struct source_array sources = { 0 };
	array_push(&sources, event_spec_source(&event, 1));
	writer_begin(writer, &options, sources, NULL, monotonic_ns());
	struct capture_sink sink = writer_sink(writer);
	sink.event(sink.context, &(struct event){ .kind = EVENT_PROCESS_START, .thread = &thread });
	for (int i = 0; i < 10; i++)
		sink.sample(sink.context,
			    &(struct sample){ .time_ns = monotonic_ns(),
					      .thread = &thread,
					      .space = process.space,
					      .source = sources.items,
					      .weight = 1,
					      .branches = branches,
					      .branch_count = branches_decode(
						      record.entries, record.size, branches) });
	assert_null(writer_commit(writer, (struct cpu_counters_array){ 0 }, monotonic_ns()));
	assert_null(writer_finish(writer, NULL, NULL));
	writer_destroy(writer);
	address_space_release(process.space);
}

TEST(branches_are_named_stored_and_ranked)
{
	char path[] = "/tmp/emberline-XXXXXX";
	close(mkstemp(path));
	write_recording(path);

	OWNED(free)
	char *command =
		string_format(EMBERLINE_PROGRAM
			      " report %s --json && " EMBERLINE_PROGRAM
			      " report %s | grep -q '66.7%%   50.0%%  hot_source .* -> hot_target'",
			      path, path);
	FILE *output = popen(command, "r");
	OWNED(json_decref) json_t *report = json_loadf(output, 0, NULL);
	assert_int_equal(pclose(output), 0);
	unlink(path);

	const char *from, *to;
	int count, mispredicted, second_count;
	assert_int_equal(json_unpack(report, "{s[{ss ss si si} {si} !]}", "top_branches", "from",
				     &from, "to", &to, "count", &count, "mispredicted",
				     &mispredicted, "count", &second_count),
			 0);
	assert_non_null(strstr(from, "hot_source (test_branches.c:"));
	assert_non_null(strstr(to, "hot_target (test_branches.c:"));
	assert_true(count == 20 && mispredicted == 10 && second_count == 10);
}

RUN_TESTS(CASE(record_is_decoded_within_its_size), CASE(a_probe_s_own_branches_are_dropped),
	  CASE(branches_are_named_stored_and_ranked))
