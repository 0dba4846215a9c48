#include "capture/probes/calls.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/perf/branches.h"
#include "capture/probes/held_stacks.h"

#include "skeleton.h"

struct calls {
	const struct probes *probes;
	struct processes *processes;
	const struct capture_sink *sink;
	struct cpu_counters_array counters;
	int open_calls_fd, summaries_fd;
	volatile uint32_t *summary_period;
	bool has_go;
	const struct script_frames *script_frames;
	struct held_stacks stacks;
	struct held_stacks shared_stacks; // which stay; the kernel limits their number
	struct u64_array program_starts; // only if probes take branches
	uint64_t *left_open; // for each probe, how many of its calls a summary lacks
	struct process idle_process;
	struct thread idle_thread;
};

static struct u64_array find_program_starts(const struct skeleton *skeleton)
{
	struct u64_array starts = { 0 };
	for (int i = 0; i < skeleton->skeleton->prog_cnt; i++) {
		const struct bpf_program *program = *skeleton->skeleton->progs[i].prog;
		uint64_t start = 0;
		struct bpf_prog_info info = { .nr_jited_ksyms = 1,
					      .jited_ksyms = (uintptr_t)&start };
		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info,
					   &(uint32_t){ sizeof(info) }) == 0)
			array_push(&starts, start);
	}
	return starts;
}

struct calls *calls_create(struct skeleton *skeleton, const struct probes *probes,
			   struct processes *processes, const struct capture_sink *sink,
			   struct cpu_counters_array counters)
{
	struct calls *calls = NEW(struct calls);
	*calls =
		(struct calls){ .probes = probes,
				.processes = processes,
				.sink = sink,
				.counters = counters,
				.stacks.awaited_limit = CALL_CHUNK_COUNT,
				.shared_stacks.awaited_limit = HIGHEST_KEY_LIMIT,
				.open_calls_fd = bpf_map__fd(skeleton->maps.open_calls),
				.summaries_fd = bpf_map__fd(skeleton->maps.summaries),
				.summary_period = &skeleton->bss->summary_period,
				.left_open = memory_zeroed(probes->all.count + 1, sizeof(uint64_t)),
				.idle_process = { .name = "swapper", .is_kernel_thread = true },
				.idle_thread = { .process = &calls->idle_process,
						 .name = "swapper" } };
	calls->program_starts = ARRAY_IF(probes->take_branches, find_program_starts(skeleton));
	array_each(probe, probes->all)
		calls->has_go |= (*probe)->function->is_go;
	return calls;
}

void calls_destroy(struct calls *calls)
{
	if (!calls)
		return;
	held_stacks_deinit(&calls->stacks);
	held_stacks_deinit(&calls->shared_stacks);
	array_free(&calls->program_starts);
	free(calls->left_open);
	free(calls);
}

static struct held_stacks *stacks_with(struct calls *calls, uint64_t id)
{
	return id & STACK_IS_SHARED ? &calls->shared_stacks : &calls->stacks;
}

void calls_add_stack(struct calls *calls, const struct sample *sample)
{
	// Several CPUs may each send a shared stack that is new.
	struct held_stacks *stacks = stacks_with(calls, sample->tag);
	if (!held_stacks_find(stacks, sample->tag))
		held_stacks_add(stacks, sample->tag, sample);
	calls->script_frames = sample->script_frames;
}

static void add_gathered(const struct calls *calls, struct call *call,
			 struct branch branches[BRANCH_LIMIT])
{
	size_t size;
	struct sample *stack = &call->stack;
	stack->kernel_frames = values_bytes(&call->values, call->probe->kernel_stack_fetch, &size);
	stack->kernel_depth = (uint32_t)(size / sizeof(uint64_t));
	// The program leaves room for a frame that it may have to add.
	if (stack->kernel_depth && !stack->kernel_frames[0]) {
		stack->kernel_frames++;
		stack->kernel_depth--;
	}
	const void *entries = values_bytes(&call->values, call->probe->branches_fetch, &size);
	stack->branches = branches;
	const struct function *function = call->probe->function;
	struct branch_filter filter = { site_has(function->site, SITE_IN_USER_CODE),
					function->site->may_lack_own_frame ? function->position : 0,
					calls->program_starts };
	stack->branch_count =
		branches_drop_own(branches, branches_decode(entries, size, branches), &filter);
}

// The newest kernels jump from a function to its fentry trampoline, which leaves no frame of the
// function. One is put in front, in the form that kernel_symbols_pick_frames() expects.
static void add_own_frame(struct call *call, struct u64_array *frames)
{
	enum {
		ENTRY_SIZE = 16 // a probe's frame lies this near to the function's start
	};
	struct sample *stack = &call->stack;
	const struct function *function = call->probe->function;
	if (!function->site->may_lack_own_frame || !function->position || !stack->kernel_depth)
		return;
	for (uint32_t i = 0; i < stack->kernel_depth; i++)
		if (stack->kernel_frames[i] - function->position <= ENTRY_SIZE)
			return;

	array_push(frames, function->position + 1);
	array_push(frames, 0);
	for (uint32_t i = 0; i < stack->kernel_depth && i + 2 < KERNEL_MAX_DEPTH; i++)
		array_push(frames, stack->kernel_frames[i]);
	stack->kernel_frames = frames->items;
	stack->kernel_depth = (uint32_t)frames->count;
}

// A call that is shown without its return still has an end if a value had to wait for that.
static int64_t time_of_report(const struct call_record *record)
{
	bool is_unfinished = record->state == CALL_LEFT || record->state == CALL_OPEN;
	return (int64_t)(is_unfinished ? record->header.time_ns
				       : record->end_ns ?: record->start_ns);
}

static void emit(struct calls *calls, const struct call_record *record, const struct thread *thread)
{
	const struct held_stack *held =
		held_stacks_find(stacks_with(calls, record->stack_id), record->stack_id);
	struct branch branches[BRANCH_LIMIT];
	struct call call = {
		.probe = calls->probes->all.items[record->probe - 1],
		.thread = thread,
		.state = record->state,
		.start_ns = (int64_t)record->start_ns,
		.end_ns = record->state == CALL_RETURNED ? (int64_t)record->end_ns : 0,
		.reported_ns = time_of_report(record),
		.stack = { .time_ns = (int64_t)record->start_ns,
			   .cpu = record->header.cpu,
			   .thread = thread,
			   .script_frames = calls->script_frames,
			   .space = held ? held->space : thread->process->space,
			   .outcome = held		 ? held->outcome
				      : record->stack_id ? WALK_RING_FULL
							 : WALK_KERNEL_ONLY,
			   .user_frames = held ? held->frames.items : NULL,
			   .user_depth = held ? (uint32_t)held->frames.count : 0 },
	};
	values_read(record, &call.values);
	if (calls->probes->totals && record->state != CALL_OPEN)
		call.label = (const struct total_label *)(record->data + record->size);
	add_gathered(calls, &call, branches);
	OWNED_ARRAY struct u64_array kernel_frames = { 0 };
	add_own_frame(&call, &kernel_frames);
	uint64_t *counters = calls->counters.items[record->header.cpu].value;
	counters[COUNTER_CALLS] += !calls->probes->totals;
	// The kernel has counted a stack of which nothing came.
	counters[COUNTER_CALL_STACKS_CUT] += held && walk_lacked_room(held->outcome);
	counters[COUNTER_CALL_STACKS_NO_TABLE] += held && walk_lacked_table(held->outcome);
	counters[COUNTER_SCRIPTS_EXPIRED] += script_frames_any_expired(
		calls->script_frames, call.stack.user_frames, call.stack.user_depth);
	calls->sink->call(calls->sink->context, &call);
	held_stacks_drop(&calls->stacks, record->stack_id);
}

static const struct thread *thread_of(struct calls *calls, const struct record_header *header)
{
	return header->who.pid ? processes_thread(calls->processes, header) : &calls->idle_thread;
}

struct open_call {
	struct call_key key;
	uint64_t start_ns;
};
DEFINE_ARRAY(open_call_array, struct open_call);

static int compare_open_calls(const void *left, const void *right)
{
	return COMPARE(((const struct open_call *)left)->start_ns,
		       ((const struct open_call *)right)->start_ns);
}

// Lists the calls left open by the thread that `end` reports, or if it is NULL, all open calls.
static struct open_call_array list_open_calls(const struct calls *calls,
					      const struct usage_record *end)
{
	enum {
		BATCH = 128
	};
	struct call_key keys[BATCH];
	uint64_t chunks[BATCH][CALL_CHUNK_SIZE / sizeof(uint64_t)], position = 0;
	struct open_call_array found = { 0 };
	int result = 0;
	for (void *from = NULL; result == 0; from = &position) {
		uint32_t count = BATCH;
		result = bpf_map_lookup_batch(calls->open_calls_fd, from, &position, keys, chunks,
					      &count, NULL);
		for (uint32_t i = 0; i < count && (result == 0 || result == -ENOENT); i++) {
			struct open_call open = {
				keys[i],
				chunks[i][offsetof(struct call_record, start_ns) / sizeof(uint64_t)]
			};
			bool is_over =
				!end ||
				(keys[i].process_start_ns == end->header.who.process_start_ns &&
				 open.start_ns <= end->header.time_ns &&
				 (keys[i].owner == end->header.who.task || end->ends_process));
			if (is_over && !keys[i].chunk)
				array_push(&found, open);
		}
	}
	array_sort(&found, compare_open_calls);
	return found;
}

static bool take_open_call(const struct calls *calls, struct call_key key, struct call_record *ret)
{
	for (; !key.chunk || key.chunk * CALL_CHUNK_SIZE < call_record_size(ret); key.chunk++)
		if ((key.chunk + 1) * CALL_CHUNK_SIZE > sizeof(*ret) ||
		    bpf_map_lookup_elem(calls->open_calls_fd, &key,
					(char *)ret + key.chunk * CALL_CHUNK_SIZE) < 0 ||
		    bpf_map_delete_elem(calls->open_calls_fd, &key) < 0)
			return false;
	return true;
}

static void report_open_calls(struct calls *calls, const struct usage_record *end)
{
	OWNED_ARRAY struct open_call_array found = list_open_calls(calls, end);
	OWNED(free) struct call_record *record = found.count ? NEW(struct call_record) : NULL;
	array_each(open, found) {
		if (!take_open_call(calls, open->key, record) || record->is_muted)
			continue;
		record->state = CALL_OPEN;
		record->header.cpu = 0;
		record->header.time_ns = end ? end->header.time_ns : (uint64_t)monotonic_ns();
		calls->counters.items[0].value[COUNTER_CALLS_OPEN]++;
		if (calls->probes->all.items[record->probe - 1]->plan.filters_at_return)
			continue;
		if (calls->probes->is_summed)
			calls->left_open[record->probe]++;
		else
			emit(calls, record,
			     processes_find_thread(calls->processes, &record->header.who)
				     ?: thread_of(calls, end ? &end->header : &record->header));
	}
}

void calls_add(struct calls *calls, const struct call_record *record)
{
	emit(calls, record, thread_of(calls, &record->header));
}

void calls_end_thread(struct calls *calls, const struct usage_record *end)
{
	if (end->has_open_calls || (end->ends_process && calls->has_go))
		report_open_calls(calls, end);
}

void calls_flush(struct calls *calls)
{
	report_open_calls(calls, NULL);
}

struct call_summary calls_summary(const struct calls *calls, const struct probe *probe)
{
	struct call_summary sum = { .calls = calls->left_open[probe->id] };
	size_t cpu_count = calls->counters.count;
	OWNED(free) struct call_summary *cpus = memory_zeroed(cpu_count, sizeof(*cpus));
	bpf_map_lookup_elem(calls->summaries_fd, &(uint32_t){ probe->id }, cpus);
	for (const struct call_summary *cpu = cpus; cpu < cpus + cpu_count; cpu++) {
		sum.calls += cpu->calls;
		sum.errors += cpu->errors;
		sum.total_ns += cpu->total_ns;
		if (cpu->period == *calls->summary_period && cpu->longest_ns > sum.longest_ns)
			sum.longest_ns = cpu->longest_ns;
		for (size_t i = 0; i < SUMMARY_BUCKETS; i++)
			sum.buckets[i] += cpu->buckets[i];
	}
	return sum;
}

void calls_forget_longest(struct calls *calls)
{
	++*calls->summary_period;
}
