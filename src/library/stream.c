// The public capture. It starts an internal capture, and passes each of its results, in public
// form, to the program's callbacks.
#include <stdio_ext.h>

#include "base/memory.h"
#include "capture/capture.h"
#include "library/live_events.h"
#include "library/live_frames.h"
#include "library/live_totals.h"
#include "library/sized.h"
#include "model/verdict_text.h"

struct ember_capture {
	struct ember_callbacks callbacks;
	struct user *user;
	struct capture *capture;
	bool names_jit_code, is_stopped;
	struct kernel_symbols *kernel; // NULL unless a frame may be the kernel's
	struct live_frames *frames;
	struct live_frames *waker_frames; // only with waits

	// Only with probes.
	ARRAY(struct ember_probe) probes;
	FILE *values_stream; // writes `values`, afresh for each call
	char *values;
	size_t values_size;
	struct live_totals *keyed; // only if totals are kept by key
	// For each probe, if they are not: its summary when last read, and at the last restart.
	struct call_summary *latest, *baseline;
	uint64_t buckets[SUMMARY_BUCKETS]; // of `totals`
	struct ember_probe_totals totals;
};

DEFINE_OWNED(struct ember_capture *, ember_capture_destroy)

static void on_sample(void *context, const struct sample *sample)
{
	struct ember_capture *capture = context;
	struct ember_task task = live_task(sample->thread);
	struct named_sample named = live_frames_name(capture->frames, sample, false);
	struct ember_sample public = { .time_ns = sample->time_ns,
				       .task = &task,
				       .stack = &named.stack,
				       .weight = sample->weight,
				       .branches = named.branches,
				       .branch_count = named.branch_count,
				       .event = sample->source->name,
				       .unit = sample->source->unit,
				       .cpu = (int)sample->cpu };
	capture->callbacks.sample(capture->callbacks.context, &public);
}

static void on_wait(void *context, const struct wait *wait)
{
	struct ember_capture *capture = context;
	struct ember_task task = live_task(wait->stack.thread);
	task.program = wait->program;
	struct named_sample named = live_frames_name(capture->frames, &wait->stack, true);
	const struct waker *waker = &wait->waker;
	struct named_sample waking = live_frames_name(capture->waker_frames, &waker->stack, true);
	struct ember_sample public = { .time_ns = wait->stack.time_ns,
				       .task = &task,
				       .stack = &named.stack,
				       .weight = (uint64_t)wait->weight_ns,
				       .event = wait->stack.source->name,
				       .unit = wait->stack.source->unit,
				       .cpu = (int)wait->stack.cpu,
				       .is_open = wait->is_open,
				       .reason = wait_reason_name(wait->reason),
				       .waker = waker_kind_name(waker->kind),
				       .waker_stack = waking.stack.depth ? &waking.stack : NULL,
				       .waker_pid = (pid_t)waker->pid,
				       .waker_tid = (pid_t)waker->tid };
	capture->callbacks.wait(capture->callbacks.context, &public);
}

static void on_event(void *context, const struct event *event)
{
	const struct ember_capture *capture = context;
	live_event_deliver(event, &capture->callbacks);
}

// Writes the values and then the keys of those that were cut, each with a NUL after it.
static void write_values(struct ember_capture *capture, const struct call *call,
			 struct ember_call *public)
{
	FILE *stream = capture->values_stream;
	rewind(stream);
	if (capture->callbacks.values_as_text)
		values_write_text(call->probe, &call->values, stream);
	else
		values_write_json(call->probe, &call->values, stream);
	fputc('\0', stream);
	values_write_cut(call->probe, &call->values, "", stream);
	fputc('\0', stream);
	if (fflush(stream) != 0 || ferror(stream))
		abort(); // a stream in memory fails only when that runs out

	const char *cut_keys = strchr(capture->values, '\0') + 1;
	public->values = capture->values;
	public->cut_keys = *cut_keys ? cut_keys : NULL;
}

static void on_call(void *context, const struct call *call)
{
	static const enum ember_call_state states[] = { [CALL_ENTERED] = EMBER_CALL_ENTERED,
							[CALL_RETURNED] = EMBER_CALL_RETURNED,
							[CALL_LEFT] = EMBER_CALL_LEFT,
							[CALL_OPEN] = EMBER_CALL_OPEN };
	struct ember_capture *capture = context;
	struct ember_task task = live_task(call->thread);
	struct named_sample named = live_frames_name(capture->frames, &call->stack, true);
	struct ember_call public = {
		.time_ns = call->start_ns,
		.task = &task,
		.stack = call->probe->plan.stack_time ? &named.stack : NULL,
		.probe = call->probe->function->name,
		.duration_ns = call->end_ns ? call->end_ns - call->start_ns : -1,
		.probe_index = call->probe->id - 1U,
		.branches = named.branches,
		.branch_count = named.branch_count,
		.state = states[call->state],
		.cpu = call->state == CALL_OPEN ? -1 : (int)call->stack.cpu,
	};
	write_values(capture, call, &public);
	if (capture->keyed)
		live_totals_take_call(capture->keyed, call, &public);
	else
		capture->callbacks.call(capture->callbacks.context, &public);
}

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	const struct ember_capture *capture = context;
	if (capture->kernel)
		kernel_symbols_add(capture->kernel, address, size, name);
}

static void prepare_frames(struct ember_capture *capture, bool with_kernel)
{
	capture->kernel = with_kernel ? kernel_symbols_create() : NULL;
	capture->frames = live_frames_create(capture->kernel);
}

static void prepare_calls(struct ember_capture *capture, const struct probes *probes)
{
	bool has_kernel_frames = probes->take_branches;
	array_each(each, probes->all) {
		const struct probe *probe = *each;
		struct ember_probe public = { .name = probe->function->name,
					      .is_one_of_many = probe->is_optional,
					      .reports_return = probe->plan.reports_return ||
								probe->plan.span_part == SPAN_START,
					      .counts_errors = probe->plan.result_bits,
					      .takes_branches = probe->branches_fetch != NO_FETCH,
					      .ends_span = probe->plan.span_part == SPAN_END };
		array_push(&capture->probes, public);
		has_kernel_frames |= probe->kernel_stack_fetch != NO_FETCH;
	}
	if (probes->totals)
		capture->keyed = live_totals_create(capture_skeleton(capture->capture), probes,
						    capture->callbacks.values_as_text);
	if (probes->is_summed) {
		capture->latest = memory_zeroed(probes->all.count, sizeof(struct call_summary));
		capture->baseline = memory_zeroed(probes->all.count, sizeof(struct call_summary));
	}
	// The kernel's symbols take a tenth of a second to read, and most probes do not need them.
	if (!capture->frames)
		prepare_frames(capture, has_kernel_frames);
	capture->values_stream = memory_stream(&capture->values, &capture->values_size);
	__fsetlocking(capture->values_stream, FSETLOCKING_BYCALLER);
}

struct ember_error *ember_capture_create(const struct ember_capture_options *given,
					 const struct ember_callbacks *callbacks,
					 struct ember_capture **ret)
{
	struct ember_capture_options options;
	OWNED(ember_capture_destroy) struct ember_capture *capture = NEW(struct ember_capture);
	TRY(READ_SIZED(struct ember_capture_options, given, &options));
	TRY(READ_SIZED(struct ember_callbacks, callbacks, &capture->callbacks));
	callbacks = &capture->callbacks;
	if (options.keep_last_ns || options.stop_on_count || options.after_ns)
		return error_new(EINVAL, "keep_last_ns, stop_on and after_ns are for a recorder");
	if (options.probe_count && !callbacks->call && !callbacks->sum_calls)
		return error_new(EINVAL, "probes need a callback for calls, or sum_calls");
	if (callbacks->call && callbacks->sum_calls)
		return error_new(
			EINVAL,
			"calls are either delivered or summed; set only one of call and sum_calls");
	options.no_samples = !callbacks->sample;
	options.off_cpu = callbacks->wait;
	capture->names_jit_code = options.jit;
	TRY(user_create(options.user, &capture->user));

	if (callbacks->sample || callbacks->wait)
		prepare_frames(capture, true);
	if (callbacks->wait)
		capture->waker_frames = live_frames_create(capture->kernel);
	bool is_keyed =
		callbacks->sum_calls && (options.key_count || options.sum || options.histogram);
	struct capture_sink sink = { .context = capture,
				     .event = callbacks->event ? on_event : NULL,
				     .sample = on_sample,
				     .kernel_code = on_kernel_code,
				     .call = callbacks->call || is_keyed ? on_call : NULL,
				     .takes_examples = is_keyed,
				     .wait = on_wait,
				     .kernel = capture->kernel };
	TRY(capture_create(&options, &sink, &capture->capture));
	// No call is delivered before the first poll.
	if (capture_probes(capture->capture))
		prepare_calls(capture, capture_probes(capture->capture));
	*ret = TAKE(capture);
	return NULL;
}

void ember_capture_destroy(struct ember_capture *capture)
{
	if (!capture)
		return;
	live_totals_destroy(capture->keyed);
	free(capture->latest);
	free(capture->baseline);
	capture_destroy(capture->capture);
	live_frames_destroy(capture->frames);
	live_frames_destroy(capture->waker_frames);
	kernel_symbols_destroy(capture->kernel);
	user_destroy(capture->user);
	array_free(&capture->probes);
	if (capture->values_stream)
		fclose(capture->values_stream);
	free(capture->values);
	free(capture);
}

const char *ember_capture_notice(const struct ember_capture *capture, size_t index)
{
	return capture_notice(capture->capture, index);
}

int64_t ember_capture_start_ns(const struct ember_capture *capture)
{
	return capture_start_ns(capture->capture);
}

static struct ember_error *check_running(const struct ember_capture *capture)
{
	return capture->is_stopped ? error_new(EINVAL, "the capture has already stopped") : NULL;
}

struct ember_error *ember_capture_run(struct ember_capture *capture, char *const argv[], pid_t *ret)
{
	TRY(check_running(capture));
	return capture_run(capture->capture,
			   &(struct launch){ .argv = argv,
					     .user = capture->user,
					     .names_jit_code = capture->names_jit_code },
			   ret);
}

int ember_capture_fd(const struct ember_capture *capture)
{
	return capture_fd(capture->capture);
}

struct ember_error *ember_capture_poll(struct ember_capture *capture, int timeout_ms)
{
	TRY(check_running(capture));
	TRY(capture_poll(capture->capture, timeout_ms));
	if (capture->kernel)
		kernel_symbols_check_modules(capture->kernel);
	return NULL;
}

bool ember_capture_targets_exited(const struct ember_capture *capture)
{
	return capture_targets_exited(capture->capture);
}

void ember_capture_stop(struct ember_capture *capture)
{
	if (capture->is_stopped)
		return;
	capture_stop(capture->capture);
	if (capture->keyed)
		live_totals_finish(capture->keyed);
	capture->is_stopped = true;
}

const struct ember_probe *ember_capture_probe(const struct ember_capture *capture, size_t index)
{
	return index < capture->probes.count ? &capture->probes.items[index] : NULL;
}

static struct call_summary read_summary(const struct ember_capture *capture, size_t index)
{
	return capture_summary(capture->capture,
			       capture_probes(capture->capture)->all.items[index]);
}

const struct ember_probe_totals *ember_capture_probe_totals(struct ember_capture *capture,
							    size_t index)
{
	if (!capture->latest || index >= capture->probes.count)
		return NULL;
	struct call_summary *now = &capture->latest[index], *before = &capture->baseline[index];
	struct ember_probe_totals *totals = &capture->totals;
	*now = read_summary(capture, index);
	*totals = (struct ember_probe_totals){ .calls = now->calls - before->calls,
					       .errors = now->errors - before->errors,
					       .total_ns = now->total_ns - before->total_ns,
					       .longest_ns = now->longest_ns,
					       .buckets = capture->buckets,
					       .bucket_count = SUMMARY_BUCKETS };
	for (size_t i = 0; i < SUMMARY_BUCKETS; i++) {
		capture->buckets[i] = now->buckets[i] - before->buckets[i];
		totals->returned += capture->buckets[i];
		// Of a call that returned between a reading and its restart, only the bucket is
		// left.
		if (i && capture->buckets[i] && totals->longest_ns < UINT64_C(1) << i)
			totals->longest_ns = UINT64_C(1) << i;
	}
	return totals;
}

void ember_capture_each_total(struct ember_capture *capture, ember_total_callback *visit,
			      void *context)
{
	if (capture->keyed)
		live_totals_each(capture->keyed, visit, context);
}

void ember_capture_restart_totals(struct ember_capture *capture)
{
	if (capture->keyed)
		live_totals_restart(capture->keyed);
	if (!capture->latest)
		return;
	memcpy(capture->baseline, capture->latest,
	       capture->probes.count * sizeof(*capture->latest));
	capture_forget_longest(capture->capture);
}

struct counts {
	struct ember_capture *capture;
	struct cpu_counters_array cpus;
};

static struct counts read_counts(struct ember_capture *capture)
{
	struct counts counts = { capture, capture_counters(capture->capture) };
	if (capture->keyed)
		live_totals_count(capture->keyed, counts.cpus.items);
	return counts;
}

// The capture counts the calls that it delivers. Those of summaries are added here.
static uint64_t count_of(const void *context, const char *name)
{
	const struct counts *counts = context;
	uint64_t count = counters_sum(counts->cpus, name);
	if (strcmp(name, "calls.total") != 0 || !counts->capture->latest)
		return count;
	for (size_t i = 0; i < counts->capture->probes.count; i++)
		count += read_summary(counts->capture, i).calls;
	return count;
}

uint64_t ember_capture_counter(struct ember_capture *capture, const char *name)
{
	struct counts counts = read_counts(capture);
	return count_of(&counts, name);
}

enum ember_verdict ember_capture_verdict(struct ember_capture *capture, char **ret_summary)
{
	struct counts counts = read_counts(capture);
	struct verdict verdict = verdict_judge(count_of, &counts);
	if (ret_summary)
		*ret_summary = verdict_summary(&verdict);
	return verdict.level;
}

struct numbered_name {
	size_t left;
	const char *name;
};

static void pick_name(void *context, const char *name, uint64_t value)
{
	(void)value;
	struct numbered_name *wanted = context;
	if (!wanted->left--)
		wanted->name = name;
}

const char *ember_counter_name(size_t index)
{
	struct numbered_name wanted = { index, NULL };
	counters_visit(&(struct cpu_counters){ 0 }, pick_name, &wanted);
	return wanted.name;
}
