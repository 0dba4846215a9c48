#include "capture/consumers.h"

#include "capture/probes/calls.h"
#include "capture/stacks/stack_capture.h"
#include "capture/stacks/waits.h"
#include "capture/tasks/accesses.h"

typedef void record_handler(const struct consumers *to, const struct record_header *header,
			    size_t size);

static void to_processes(const struct consumers *to, const struct record_header *header,
			 size_t size)
{
	processes_handle(to->processes, header, size);
}

static void to_stacks(const struct consumers *to, const struct record_header *header, size_t size)
{
	stack_capture_handle(to->stacks, header, size);
}

static void to_waits(const struct consumers *to, const struct record_header *header, size_t size)
{
	(void)size;
	waits_end(to->waits, (const struct wait_record *)header);
}

static void walk_blocked_thread(const struct consumers *to, const struct record_header *header,
				size_t size)
{
	const struct cold_sample_record *record = (const void *)header;
	if (!waits_have_stack(to->waits, header, record->sample.tag))
		to_stacks(to, header, size);
}

static void to_calls(const struct consumers *to, const struct record_header *header, size_t size)
{
	(void)size;
	calls_add(to->calls, (const struct call_record *)header);
}

static void to_accesses(const struct consumers *to, const struct record_header *header, size_t size)
{
	(void)size;
	to->counters.items[header->cpu].value[COUNTER_ACCESSES] +=
		accesses_deliver((const struct access_record *)header,
				 processes_thread(to->processes, header), to->sink);
}

static void deliver_memory(const struct consumers *to, const struct record_header *header,
			   size_t size)
{
	(void)size;
	const struct memory_record *record = (const void *)header;
	uint32_t shift = to->settings->page_shift;
	to->sink->memory(to->sink->context,
			 &(struct memory_reading){
				 (int64_t)header->time_ns, processes_thread(to->processes, header),
				 record->anonymous_pages << shift, record->file_pages << shift });
}

static void deliver_stop_signal(const struct consumers *to, const struct record_header *header,
				size_t size)
{
	(void)size;
	const struct signal_record *record = (const void *)header;
	// It comes from the sender's CPU, so it may be later than the last word on its thread.
	struct stop_signal stop = { (int64_t)header->time_ns,
				    processes_find_thread(to->processes, &header->who),
				    (int)record->signal };
	if (stop.thread)
		to->sink->stop_signal(to->sink->context, &stop);
}

// What is still held for a thread is passed on before the thread is forgotten.
static void end_thread(const struct consumers *to, const struct record_header *header, size_t size)
{
	if (to->waits && header->type == RECORD_GONE)
		waits_forget_thread(to->waits, &header->who);
	if (to->calls)
		calls_end_thread(to->calls, (const struct usage_record *)header);
	processes_handle(to->processes, header, size);
}

// The kernel sends a kind of record only if the part that handles it was asked for.
static record_handler *const record_handlers[RECORD_TYPE_COUNT] = {
	[RECORD_START] = to_processes,
	[RECORD_ADOPTED] = to_processes,
	[RECORD_STRINGS] = to_processes,
	[RECORD_EXEC] = to_processes,
	[RECORD_FAILED_EXEC] = to_processes,
	[RECORD_RENAME] = to_processes,
	[RECORD_TITLE] = to_processes,
	[RECORD_QUOTA] = to_processes,
	[RECORD_EXIT] = end_thread,
	[RECORD_GONE] = end_thread,
	[RECORD_USAGE] = to_processes,
	[RECORD_FILE] = to_processes,
	[RECORD_MAPPINGS] = to_processes,
	[RECORD_STACK_PIECE] = to_stacks,
	[RECORD_BRANCHES] = to_stacks,
	[RECORD_FRAME_NOTES] = to_stacks,
	[RECORD_SCRIPT_CODE] = to_stacks,
	[RECORD_FRAME_PLACES] = to_stacks,
	[RECORD_SCRIPT_STACK] = to_stacks,
	[RECORD_COLD_SAMPLE] = to_stacks,
	[RECORD_SAMPLE] = to_stacks,
	[RECORD_BLOCKED_THREAD] = walk_blocked_thread,
	[RECORD_WAIT] = to_waits,
	[RECORD_CALL] = to_calls,
	[RECORD_ACCESS] = to_accesses,
	[RECORD_MEMORY] = deliver_memory,
	[RECORD_STOP_SIGNAL] = deliver_stop_signal,
};

void consumers_take_record(const struct consumers *to, const struct record_header *header,
			   size_t size)
{
	if (to->stacks)
		stack_capture_advance(to->stacks, (int64_t)header->time_ns);
	if (!processes_is_late(to->processes, header))
		record_handlers[header->type](to, header, size);
}

void consumers_take_stack(const struct consumers *to, const struct sample *sample)
{
	// The stack of a call or a wait is held until the record that says how it ended.
	if (sample->source->kind == SOURCE_CALLS)
		calls_add_stack(to->calls, sample);
	else if (sample->source->kind == SOURCE_WAITS || sample->source->kind == SOURCE_WAKERS)
		waits_add_stack(to->waits, sample);
	else if (to->sink->sample)
		to->sink->sample(to->sink->context, sample);
}
