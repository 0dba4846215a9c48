// The public capture: one whose sink is the program's callbacks.
#include "base/memory.h"
#include "base/text_pool.h"
#include "capture/capture.h"
#include "capture/tasks/exec.h"
#include "library/sized.h"
#include "model/namer.h"
#include "model/verdict_text.h"

// Names are kept from one stack to the next, up to this many.
#define NAME_LIMIT 65536

struct ember_capture {
	struct ember_callbacks callbacks;
	struct user *user;
	struct capture *capture;
	bool names_jit_code, is_stopped;
	struct kernel_symbols *kernel;
	struct namer *namer;
	struct text_pool *names;
	struct ember_frame *frames; // array
	const struct ember_frame **frame_pointers; // array
};

DEFINE_OWNED(struct ember_capture *, ember_capture_destroy)

static struct ember_task task_of(const struct thread *thread)
{
	const struct process *process = thread->process;
	return (struct ember_task){ process->id, process->parent_id, (pid_t)process->pid,
				    (pid_t)thread->tid, process->name };
}

static void add_frame(struct ember_capture *capture, struct function_name name, bool is_kernel)
{
	struct ember_frame frame = { text_pool_add(&capture->names, name.function),
				     text_pool_add(&capture->names, name.object),
				     is_kernel	   ? EMBER_FRAME_KERNEL
				     : name.is_jit ? EMBER_FRAME_JIT
						   : EMBER_FRAME_NATIVE };
	arrput(capture->frames, frame);
}

static struct ember_stack name_stack(struct ember_capture *capture, const struct sample *sample,
				     bool is_of_probe)
{
	if (text_pool_count(capture->names) > NAME_LIMIT)
		text_pool_destroy(TAKE(capture->names));
	array_clear(capture->frames);
	const uint64_t *kernel = sample->kernel_frames;
	uint32_t picked[KERNEL_MAX_DEPTH], depth = sample->kernel_depth;
	if (is_of_probe)
		depth = kernel_symbols_pick_frames(capture->kernel, kernel, depth, picked);
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t index = is_of_probe ? picked[i] : i;
		add_frame(capture,
			  namer_kernel_function(capture->namer, kernel[index] - (index > 0)), true);
	}
	for (uint32_t i = 0; i < sample->user_depth; i++)
		add_frame(capture,
			  namer_user_function(capture->namer, sample, sample->user_frames[i]),
			  false);
	array_clear(capture->frame_pointers);
	array_each(frame, capture->frames)
		arrput(capture->frame_pointers, frame);
	return (struct ember_stack){ capture->frame_pointers, arrlenu(capture->frames),
				     walk_outcome_name(sample->outcome) };
}

static void on_sample(void *context, const struct sample *sample)
{
	struct ember_capture *capture = context;
	struct ember_task task = task_of(sample->thread);
	struct ember_stack stack = name_stack(capture, sample, false);
	capture->callbacks.sample(
		capture->callbacks.context,
		&(struct ember_sample){ sample->time_ns, &task, &stack, sample->period });
}

static void on_wait(void *context, const struct wait *wait)
{
	struct ember_capture *capture = context;
	struct ember_task task = task_of(wait->stack.thread);
	task.program = wait->program;
	struct ember_stack stack = name_stack(capture, &wait->stack, true);
	capture->callbacks.wait(capture->callbacks.context,
				&(struct ember_sample){ wait->stack.time_ns, &task, &stack,
							(uint64_t)wait->weight_ns });
}

static void on_event(void *context, const struct event *event)
{
	static const enum ember_event_kind kinds[] = {
		[EVENT_PROCESS_START] = EMBER_EVENT_START,
		[EVENT_THREAD_START] = EMBER_EVENT_THREAD_START,
		[EVENT_EXEC] = EMBER_EVENT_EXEC,
		[EVENT_FAILED_EXEC] = EMBER_EVENT_FAILED_EXEC,
		[EVENT_THREAD_EXIT] = EMBER_EVENT_THREAD_EXIT,
		[EVENT_PROCESS_EXIT] = EMBER_EVENT_EXIT,
	};
	const struct ember_capture *capture = context;
	if (event->kind >= COUNT_OF(kinds) || !kinds[event->kind])
		return;
	const struct process *process = event->thread->process;
	const struct exec *exec = event->exec ?: &(struct exec){ 0 };
	OWNED_ARRAY char **argv = exec->arguments.bytes ? string_list_split(exec->arguments) : NULL;
	arrput(argv, NULL);
	struct ember_task task = task_of(event->thread);
	struct ember_event public = { .kind = kinds[event->kind],
				      .time_ns = event->time_ns,
				      .task = &task,
				      .path = exec->path,
				      .directory = exec->directory,
				      .argv = (const char *const *)argv,
				      .error = exec->error };
	if (event->kind == EVENT_PROCESS_EXIT) {
		public.wait_status = process->wait_status;
		public.duration_ns = process->end_ns - process->start_ns;
		public.cpu_ns = process->usage.cpu_ns;
		public.max_rss_bytes = process->max_rss_bytes;
	}
	capture->callbacks.event(capture->callbacks.context, &public);
}

static void on_call(void *context, const struct call *call)
{
	struct ember_capture *capture = context;
	size_t size;
	OWNED(free) char *values = NULL;
	FILE *stream = memory_stream(&values, &size);
	values_write_json(call->probe, &call->values, stream);
	fclose(stream);

	struct ember_task task = task_of(call->thread);
	struct ember_stack stack = name_stack(capture, &call->stack, true);
	capture->callbacks.call(
		capture->callbacks.context,
		&(struct ember_call){ call->start_ns, &task,
				      call->probe->plan.stack_time ? &stack : NULL,
				      call->probe->function->name, values,
				      call->end_ns ? call->end_ns - call->start_ns : -1 });
}

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	const struct ember_capture *capture = context;
	kernel_symbols_add(capture->kernel, address, size, name);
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
	if (options.probe_count && !callbacks->call)
		return error_new(EINVAL, "probes need a callback for calls");
	options.no_samples = !callbacks->sample;
	options.off_cpu = callbacks->wait;
	capture->names_jit_code = options.jit;
	TRY(user_create(options.user, &capture->user));

	if (callbacks->sample || callbacks->wait || callbacks->call) {
		capture->kernel = kernel_symbols_create();
		capture->namer = namer_create(capture->kernel);
	}
	struct capture_sink sink = { capture,	callbacks->event ? on_event : NULL,
				     on_sample, on_kernel_code,
				     on_call,	on_wait,
				     false };
	TRY(capture_create(&options, &sink, &capture->capture));
	*ret = TAKE(capture);
	return NULL;
}

void ember_capture_destroy(struct ember_capture *capture)
{
	if (!capture)
		return;
	capture_destroy(capture->capture);
	namer_destroy(capture->namer);
	kernel_symbols_destroy(capture->kernel);
	user_destroy(capture->user);
	text_pool_destroy(capture->names);
	arrfree(capture->frames);
	arrfree(capture->frame_pointers);
	free(capture);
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
	return check_running(capture) ?: capture_poll(capture->capture, timeout_ms);
}

bool ember_capture_targets_exited(const struct ember_capture *capture)
{
	return capture_targets_exited(capture->capture);
}

void ember_capture_stop(struct ember_capture *capture)
{
	if (!capture->is_stopped)
		capture_stop(capture->capture);
	capture->is_stopped = true;
}

uint64_t ember_capture_counter(struct ember_capture *capture, const char *name)
{
	return counters_sum(capture_counters(capture->capture), name);
}

enum ember_verdict ember_capture_verdict(struct ember_capture *capture, char **ret_summary)
{
	struct verdict verdict = verdict_of_capture(capture_counters(capture->capture));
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
