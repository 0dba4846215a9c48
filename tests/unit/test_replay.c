// Ring records go in, and a recording or an embedder's callbacks come out. See fake_kernel.h.
#include "unit.h"

#include <inttypes.h>
#include <signal.h>

#include <emberline.h>
#include <sqlite3.h>

#include "base/clock.h"
#include "fake_kernel.h"

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

// The functions that stacks are made of. Each has its own body, so that no two are merged.
static volatile int side_effect;
#define FUNCTION(name)                  \
	static void name(void)          \
	{                               \
		side_effect = __LINE__; \
	}
FUNCTION(outer)
FUNCTION(compute)
FUNCTION(doze)
void _start(void);

static const struct ember_capture_options options = {
	.size = sizeof(options),
	.event = "cpu-clock,page-faults",
	.off_cpu = true,
};

static struct ember_recorder *recorder;
static char folder[PATH_MAX], *path;

static int start_recorder(void **state)
{
	(void)state;
	snprintf(folder, sizeof(folder), "%s/emberline-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(folder));
	path = string_format("%s/replay.ember", folder);
	assert_null(ember_recorder_create(path, &options, &recorder));
	return 0;
}

static void finish_recording(void)
{
	assert_null(ember_recorder_poll(recorder, 0));
	assert_null(ember_recorder_finish(recorder, NULL, NULL));
}

static int remove_recording(void **state)
{
	(void)state;
	ember_recorder_destroy(recorder);
	unlink(path);
	free(path);
	return rmdir(folder);
}

static int print_row(void *out, int count, char **values, char **names)
{
	(void)names;
	for (int i = 0; i < count; i++)
		fprintf(out, "%s%c", values[i] ?: "-", i + 1 < count ? ' ' : '\n');
	return 0;
}

// The result has a line for each row, and a dash for NULL.
static char *query(const char *sql)
{
	char *text;
	size_t size;
	sqlite3 *database;
	FILE *out = open_memstream(&text, &size);
	assert_int_equal(sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
	if (sqlite3_exec(database, sql, print_row, out, NULL) != SQLITE_OK)
		fputs(sqlite3_errmsg(database), out);
	sqlite3_close(database);
	fclose(out);
	return text;
}

// The functions of a row's stack, from its root.
#define FOLDED                                                                          \
	"(SELECT group_concat(function, ';') FROM (SELECT function FROM stack_frames f" \
	" JOIN frames ON id = frame_id WHERE f.stack_id = s.stack_id ORDER BY depth DESC))"

static uint64_t counter(const char *name)
{
	return ember_recorder_counter(recorder, name);
}

static void send_wait(struct task_identity who, uint64_t duration_ns)
{
	send_wait_stack(who, STACK(doze, outer, _start));
	send_wait_end(who, duration_ns);
}

// A shell waits for a compiler, whose second thread does the work.
static void send_job(void)
{
	struct task_identity shell = send_fork(100, NULL);
	send_exec(shell, ARGV("/bin/sh", "-c", "cc a.c"));
	kernel.now_ns += MILLISECOND;
	struct task_identity compiler = send_fork(101, &shell);
	send_wait_stack(shell, STACK(doze, outer, _start));
	send_sample(compiler, STACK(outer, _start));
	send_exec(compiler, ARGV("/bin/cc", "a.c"));
	struct task_identity worker = send_thread(102, &compiler);
	send_sample(worker, STACK(compute, outer, _start));
	send_wait_end(shell, 5 * MILLISECOND);
	send_exit(worker, false, 0, 3000);
	send_exit(compiler, true, SIGSEGV, 400);
	kernel.now_ns += MILLISECOND;
	send_exit(shell, true, 2 << 8, 50);
}

TEST(a_job_is_recorded)
{
	send_job();
	finish_recording();
	assert_text(query("SELECT id, parent_id, pid, name, is_command, exit_code, signal, wall_ns,"
			  " user_ns FROM processes"),
		    "1 - 100 sh 1 2 - 7000000 50\n"
		    "2 1 101 cc 0 - 11 5000000 3400\n");
	assert_text(query("SELECT process_id, tid, cpu_ns FROM threads"),
		    "1 100 50\n2 101 400\n2 102 3000\n");
	assert_text(query("SELECT process_id, path, argv, cwd, uid, is_cut FROM execs"),
		    "1 /bin/sh [\"/bin/sh\",\"-c\",\"cc a.c\"] /home/user 1000 0\n"
		    "2 /bin/cc [\"/bin/cc\",\"a.c\"] /home/user 1000 0\n");
	// Between its fork and its exec, a process still runs its parent's program.
	assert_text(query("SELECT thread_id, program, weight, outcome, " FOLDED " FROM samples s"),
		    "2 sh 1000000 complete _start;outer\n"
		    "3 cc 1000000 complete _start;outer;compute\n");
	assert_text(query("SELECT thread_id, program, duration_ns, " FOLDED " FROM waits s"),
		    "1 sh 5000000 _start;outer;doze\n");
	assert_text(query("SELECT file LIKE '%/test_replay.c' FROM frames WHERE function = 'doze'"),
		    "1\n");
	assert_text(query("SELECT * FROM counters WHERE name LIKE '%.total' AND value"),
		    "events.total 8\nsamples.total 2\nwaits.total 1\n");
	assert_int_equal(ember_recorder_verdict(recorder, NULL), EMBER_VERDICT_WHOLE);
}

TEST(each_stack_goes_to_its_own_source)
{
	struct task_identity task = send_fork(100, NULL);
	send_sample_of(1, 7, task, STACK(outer, _start));
	send_wait(task, SECOND);
	send_sample_of(0, 500, task, STACK(compute, _start));
	finish_recording();
	assert_text(query("SELECT event, weight, " FOLDED " FROM samples s ORDER BY time_ns"),
		    "page-faults 7 _start;outer\ncpu-clock 500 _start;compute\n");
	assert_text(query("SELECT " FOLDED " FROM waits s"), "_start;outer;doze\n");
}

TEST(user_space_finishes_a_cold_sample_and_gives_the_kernel_the_table)
{
	struct task_identity task = send_fork(100, NULL);
	send_cold_sample(task, STACK(compute, _start));
	send_sample(task, STACK(compute, outer, _start));
	finish_recording();
	assert_text(query("SELECT in_kernel, outcome, " FOLDED " FROM samples s"),
		    "0 complete _start;compute\n1 complete _start;outer;compute\n");
	assert_int_equal(kernel.tables_given, 1);
	assert_int_equal(counter("samples.in_user_space"), 1);
}

TEST(a_sample_is_kept_although_the_start_of_its_process_was_lost)
{
	kernel.is_ring_full = true;
	struct task_identity task = send_fork(100, NULL);
	kernel.is_ring_full = false;
	send_sample(task, STACK(compute, _start));
	send_exit(task, true, 0, 1);
	finish_recording();
	assert_text(query("SELECT pid, origin, exit_code FROM processes"), "100 unseen 0\n");
	assert_text(query("SELECT process_id, " FOLDED " FROM samples s"), "1 _start;compute\n");
}

TEST(an_exec_has_only_its_own_arguments_and_says_if_some_were_lost)
{
	struct task_identity task = send_fork(100, NULL);
	send_arguments(task, ARGV("/bin/lost", "secret"));
	kernel.now_ns++;
	send_exec(task, ARGV("/bin/whole"));
	kernel.now_ns++;
	send_arguments(task, ARGV("/bin/cut"));
	send_exec_after_arguments(task, ARGV("/bin/cut", "more"));
	finish_recording();
	assert_text(query("SELECT argv, is_cut FROM execs"),
		    "[\"/bin/whole\"] 0\n[\"/bin/cut\"] 1\n");
	assert_int_equal(counter("arguments.cut"), 1);
}

TEST(a_wait_whose_stack_was_lost_does_not_take_an_earlier_one)
{
	struct task_identity task = send_fork(100, NULL);
	send_wait_stack(task, STACK(doze, _start));
	kernel.now_ns += SECOND;
	send_wait_end(task, 2 * MILLISECOND);
	finish_recording();
	assert_text(query("SELECT duration_ns, outcome, stack_id FROM waits"),
		    "2000000 ring_full -\n");
	assert_int_equal(counter("wait_stacks.lost"), 1);
}

TEST(what_a_job_uses_while_the_capture_winds_down_does_not_count)
{
	kernel.runner = send_fork(100, NULL);
	finish_recording();
	assert_int_equal(kernel.runner_cpu_ns, 2 * SECOND);
	assert_text(query("SELECT cpu_ns FROM threads"), "1000000000\n");
}

static void send_chosen_wait(struct task_identity who, uint64_t duration_ns)
{
	send_wait_stack(who, STACK(doze, outer, _start));
	kernel.now_ns += duration_ns;
	send_wait_as(who, duration_ns, WAIT_CHOSEN, 0);
}

TEST(the_last_chosen_wait_weighs_as_much_as_all_the_short_ones)
{
	struct task_identity task = send_fork(100, NULL);
	send_chosen_wait(task, 1000);
	send_chosen_wait(task, 2000);
	send_wait(task, 5 * MILLISECOND);
	send_wait_as(task, 0, WAIT_SKIPPED, 70000);
	// The record of this sum's own choice was lost.
	send_wait_as(task, 0, WAIT_SKIPPED, 300);
	finish_recording();
	assert_text(query("SELECT duration_ns, weight_ns, outcome FROM waits"),
		    "5000000 5000000 complete\n2000 70000 complete\n300 300 ring_full\n");
}

TEST(the_parts_of_a_wait_add_up_even_if_a_report_crosses_with_its_end)
{
	struct task_identity task = send_fork(100, NULL);
	send_wait_stack(task, STACK(doze, _start));
	for (int part = 1; part <= 3; part++) {
		kernel.now_ns += SECOND;
		send_wait_as(task, part * SECOND, part < 3 ? WAIT_OPEN : WAIT_KEPT, 0);
	}
	kernel.now_ns -= 5;
	send_wait_as(task, 3 * SECOND - 5, WAIT_OPEN, 0);
	finish_recording();
	assert_text(query("SELECT weight_ns / 1e9, still_open, " FOLDED " FROM waits s"),
		    "1.0 1 _start;doze\n1.0 1 _start;doze\n1.0 0 _start;doze\n");
	assert_int_equal(counter("waits.total"), 1);
}

TEST(a_short_wait_that_is_passed_on_after_an_exec_names_the_program_that_waited)
{
	struct task_identity task = send_fork(100, NULL);
	send_exec(task, ARGV("/bin/first"));
	send_chosen_wait(task, 1000);
	send_exec(task, ARGV("/bin/second"));
	send_wait_as(task, 0, WAIT_SKIPPED, 1000);
	send_exit(task, true, 0, 1);
	finish_recording();
	assert_text(query("SELECT program, " FOLDED " FROM waits s"), "first _start;outer;doze\n");
}

static void print_stack(FILE *out, const char *kind, const struct ember_sample *sample)
{
	fprintf(out, "%d %s %s %" PRIu64, sample->task->tid, sample->task->program, kind,
		sample->weight);
	for (size_t i = 0; i < sample->stack->depth; i++)
		fprintf(out, " %s", sample->stack->frames[i]->function);
	fputc('\n', out);
}

static void on_sample(void *out, const struct ember_sample *sample)
{
	print_stack(out, "sample", sample);
}

static void on_wait(void *out, const struct ember_sample *wait)
{
	print_stack(out, "wait", wait);
}

static void on_event(void *out, const struct ember_event *event)
{
	fprintf(out, "%d %s", event->task->tid, event->task->program);
	if (event->kind == EMBER_EVENT_START)
		fprintf(out, " starts under %" PRIu64, event->task->parent_id);
	if (event->kind == EMBER_EVENT_THREAD_START || event->kind == EMBER_EVENT_THREAD_EXIT)
		fprintf(out, " thread %s",
			event->kind == EMBER_EVENT_THREAD_START ? "starts" : "ends");
	if (event->kind == EMBER_EVENT_EXIT)
		fprintf(out, " ends with %#x", (unsigned)event->wait_status);
	for (size_t i = 0; event->kind == EMBER_EVENT_EXEC && event->argv[i]; i++)
		fprintf(out, " [%s]", event->argv[i]);
	fputc('\n', out);
}

TEST(an_embedder_hears_of_a_job_in_order)
{
	char *log;
	size_t size;
	FILE *out = open_memstream(&log, &size);
	struct ember_callbacks callbacks = { .size = sizeof(callbacks),
					     .context = out,
					     .sample = on_sample,
					     .event = on_event,
					     .wait = on_wait };
	struct ember_capture *capture;
	assert_null(ember_capture_create(&options, &callbacks, &capture));
	send_job();
	assert_null(ember_capture_poll(capture, 0));
	ember_capture_stop(capture);
	ember_capture_destroy(capture);
	fclose(out);
	assert_text(log, "100 launcher starts under 0\n"
			 "100 sh [/bin/sh] [-c] [cc a.c]\n"
			 "101 sh starts under 1\n"
			 "101 sh sample 1000000 outer _start\n"
			 "101 cc [/bin/cc] [a.c]\n"
			 "102 cc thread starts\n"
			 "102 cc sample 1000000 compute outer _start\n"
			 "100 sh wait 5000000 doze outer _start\n"
			 "102 cc thread ends\n"
			 "101 cc ends with 0xb\n"
			 "100 sh ends with 0x200\n");
}

#define RECORDED(name) cmocka_unit_test_setup_teardown(name, start_recorder, remove_recording)

RUN_TESTS(RECORDED(a_job_is_recorded), RECORDED(each_stack_goes_to_its_own_source),
	  RECORDED(user_space_finishes_a_cold_sample_and_gives_the_kernel_the_table),
	  RECORDED(a_sample_is_kept_although_the_start_of_its_process_was_lost),
	  RECORDED(an_exec_has_only_its_own_arguments_and_says_if_some_were_lost),
	  RECORDED(a_wait_whose_stack_was_lost_does_not_take_an_earlier_one),
	  RECORDED(what_a_job_uses_while_the_capture_winds_down_does_not_count),
	  RECORDED(the_last_chosen_wait_weighs_as_much_as_all_the_short_ones),
	  RECORDED(the_parts_of_a_wait_add_up_even_if_a_report_crosses_with_its_end),
	  RECORDED(a_short_wait_that_is_passed_on_after_an_exec_names_the_program_that_waited),
	  CASE(an_embedder_hears_of_a_job_in_order))
