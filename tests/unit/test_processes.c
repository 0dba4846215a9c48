// A full ring may lose any record. What is told of the rest must still add up.
#include "unit.h"

#include "capture/tasks/processes.h"

#define PROCESS_COUNT 3000
#define TASK_COUNT 4

struct life {
	unsigned starts, ends;
	int wait_status;
};

static void on_event(void *context, const struct event *event)
{
	const struct process *process = event->thread->process;
	struct life *life = (struct life *)context + process->pid;
	life->starts += event->kind == EVENT_PROCESS_START;
	assert_int_equal(life->starts, 1);
	assert_int_equal(life->ends, 0);
	if (event->kind != EVENT_USAGE)
		return;
	life->ends++;
	life->wait_status = process->wait_status;
	assert_in_range(process->end_ns, process->start_ns, event->time_ns);
}

static void send_record(struct processes *processes, enum record_type type, uint32_t pid)
{
	struct record_header header = {
		.type = type,
		.time_ns = 100 * pid + type,
		.who = { 1 + pid % TASK_COUNT, 100ULL * pid, pid, pid },
	};
	struct start_record start = { .header = header, .start_ns = header.who.process_start_ns };
	struct usage_record end = {
		.header = header, .ends_process = true, .is_freed = true, .wait_status = 7 << 8
	};
	processes_handle(processes, type == RECORD_START ? &start.header : &end.header, 0);
}

TEST(each_process_starts_and_ends_once_whichever_records_are_lost)
{
	static const enum record_type types[] = { RECORD_START, RECORD_EXIT, RECORD_GONE };
	static struct life lives[PROCESS_COUNT];
	static uint64_t arrived[PROCESS_COUNT]; // a bit for each of `types`
	struct cpu_counters counters = { 0 };
	struct settings settings = { 0 };
	struct capture_sink sink = { .context = lives, .event = on_event };
	struct processes *processes = processes_create(&settings, NULL, &sink, &counters);

	uint64_t seed = 1;
	for (uint32_t pid = 1; pid < PROCESS_COUNT; pid++) {
		// The last ones lose nothing, so that every task is used again.
		arrived[pid] = pid < PROCESS_COUNT - TASK_COUNT ? random_below(&seed, 8) : 7;
		for (size_t i = 0; i < COUNT_OF(types); i++)
			if (arrived[pid] >> i & 1)
				send_record(processes, types[i], pid);
	}
	for (uint32_t pid = 1; pid < PROCESS_COUNT; pid++) {
		assert_int_equal(lives[pid].ends, arrived[pid] != 0);
		if (arrived[pid])
			assert_int_equal(lives[pid].wait_status,
					 arrived[pid] & 2 ? 7 << 8 : WAIT_STATUS_UNKNOWN);
	}
	processes_destroy(processes);
}

TEST(a_record_that_follows_the_last_word_on_its_thread_is_late)
{
	static const struct {
		enum record_type type;
		uint32_t tid;
		uint64_t milliseconds;
		bool is_late;
	} records[] = {
		{ RECORD_USAGE, 5, 1, false },	   { RECORD_GONE, 5, 3, false },
		{ RECORD_USAGE, 5, 2, true },	   { RECORD_WAIT, 5, 4, true },
		{ RECORD_SAMPLE, 6, 5, false }, // another thread has its task
		{ RECORD_SAMPLE, 5, 2000, false }, // it has come back unseen
		{ RECORD_GONE, 5, 2001, false },   { RECORD_ADOPTED, 5, 2002, false },
		{ RECORD_SAMPLE, 5, 2003, false },
	};
	struct processes *processes = processes_create(NULL, NULL, NULL, NULL);
	for (size_t i = 0; i < COUNT_OF(records); i++) {
		struct record_header header = { .type = records[i].type,
						.time_ns = records[i].milliseconds * 1000000,
						.who = { 4096, 1, 5, records[i].tid } };
		assert_int_equal(processes_is_late(processes, &header), records[i].is_late);
	}
	processes_destroy(processes);
}

RUN_TESTS(CASE(each_process_starts_and_ends_once_whichever_records_are_lost),
	  CASE(a_record_that_follows_the_last_word_on_its_thread_is_late))
