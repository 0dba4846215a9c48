#include "trace/trace.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"
#include "live_log.h"
#include "model/verdict_text.h"
#include "session.h"

// Enough for a fifth of a second at 200,000 calls a second.
#define RING_SIZE_OF_SMALL_MACHINE (4U << 20)
#define SMALL_MACHINE 16
// A few probes lead through far less code than samples do.
#define TABLE_MEMORY (4U << 20)

struct tracer {
	struct scope scope;
	struct live_log log;
	struct call_printer printer;
	bool wants_summary;
	struct user *user;
	struct capture *capture;
};

static void on_call(void *context, const struct call *call)
{
	struct tracer *tracer = context;
	trace_print_call(&tracer->printer, call);
	live_log_end_line(&tracer->log);
}

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct tracer *tracer = context;
	if (tracer->printer.kernel)
		kernel_symbols_add(tracer->printer.kernel, address, size, name);
}

static bool has_kernel_frames(const struct probes *probes)
{
	array_each(probe, probes->all)
		if ((*probe)->kernel_stack_fetch != NO_FETCH)
			return true;
	return probes->take_branches;
}

static struct ember_error *start(void *context, int *ret_fd)
{
	struct tracer *tracer = context;
	struct ember_capture_options *options = &tracer->scope.options;
	options->no_samples = options->no_arguments = options->no_failed_execs = true;
	options->table_memory = TABLE_MEMORY;
	if (!options->ring_size && sysconf(_SC_NPROCESSORS_CONF) <= SMALL_MACHINE)
		options->ring_size = RING_SIZE_OF_SMALL_MACHINE;
	TRY(user_create(options->user, &tracer->user));
	TRY(capture_create(options,
			   &(struct capture_sink){ .context = tracer,
						   .kernel_code = on_kernel_code,
						   .call = tracer->wants_summary ? NULL : on_call },
			   &tracer->capture));
	for (size_t i = 0; capture_notice(tracer->capture, i); i++)
		say("%s", capture_notice(tracer->capture, i));

	const struct probes *probes = capture_probes(tracer->capture);
	struct call_printer *printer = &tracer->printer;
	printer->kernel = has_kernel_frames(probes) ? kernel_symbols_create() : NULL;
	printer->namer = namer_create(printer->kernel);
	printer->origin_ns = capture_start_ns(tracer->capture);
	TRY(live_log_open(&tracer->log, &tracer->scope));
	printer->out = tracer->log.out;
	if (!printer->as_json && !tracer->wants_summary)
		trace_print_heading(printer->out);
	fflush(printer->out);

	*ret_fd = capture_fd(tracer->capture);
	if (!tracer->scope.command)
		say("tracing with %td probe%s; Ctrl-C stops", arrlen(probes->all),
		    arrlen(probes->all) == 1 ? "" : "s");
	return NULL;
}

static struct ember_error *run(void *context, char *const argv[], pid_t *ret)
{
	struct tracer *tracer = context;
	return capture_run(tracer->capture, &(struct launch){ .argv = argv, .user = tracer->user },
			   ret);
}

static struct ember_error *poll_capture(void *context, bool *is_done)
{
	struct tracer *tracer = context;
	TRY(capture_poll(tracer->capture, 0));
	TRY(live_log_flush(&tracer->log, is_done));
	*is_done |= !tracer->scope.command && capture_targets_exited(tracer->capture);
	return NULL;
}

struct totals {
	const struct cpu_counters *counters; // array
	uint64_t summed_calls; // those that only the kernel counted
};

static uint64_t total_of(const void *context, const char *name)
{
	const struct totals *totals = context;
	return counters_sum(totals->counters, name) +
	       (strcmp(name, "calls.total") == 0 ? totals->summed_calls : 0);
}

static struct ember_error *finish(void *context, struct session *session)
{
	(void)session;
	struct tracer *tracer = context;
	bool is_closed;
	capture_stop(tracer->capture);
	if (tracer->wants_summary)
		trace_print_summary(tracer->capture, tracer->printer.as_json, tracer->log.out);
	TRY(live_log_flush(&tracer->log, &is_closed));
	TRY(live_log_rescue(&tracer->log, tracer->user));

	struct totals totals = { .counters = capture_counters(tracer->capture) };
	array_each(probe, tracer->wants_summary ? capture_probes(tracer->capture)->all : NULL)
		totals.summed_calls += capture_summary(tracer->capture, *probe).calls;
	struct verdict verdict = verdict_judge(total_of, &totals);
	OWNED(free) char *calls = verdict_describe_calls(total_of, &totals);
	OWNED(free) char *summary = verdict_summary(&verdict);
	if (!is_closed)
		say("%s%s", calls, summary);
	return NULL;
}

static void release(void *context)
{
	struct tracer *tracer = context;
	capture_destroy(tracer->capture);
	namer_destroy(tracer->printer.namer);
	kernel_symbols_destroy(tracer->printer.kernel);
	live_log_close(&tracer->log);
	user_destroy(tracer->user);
	scope_deinit(&tracer->scope);
}

int command_trace(const struct command *command, int argc, char **argv)
{
	struct tracer tracer = { 0 };
	struct scope *scope = &tracer.scope;
	bool wants_list = false;
	const struct option_spec specs[] = {
		{ OPTION_OPERAND, "", "SPEC", parse_strings, &scope->probes,
		  "SPEC  = kprobe:FUNCTION[:ITEM,...] | syscall:NAME[:ITEM,...] | uprobe:PATH[FUNCTION+OFFSET][:ITEM,...]\n"
		  "ITEM  = stack | lbr | argN, a parameter or ret, then .FIELD or [INDEX], then /d, /u, /x, /s or /*\n\n"
		  "For example:\n"
		  "  emberline trace syscall:openat --where 'ret < 0' -- make\n"
		  "  emberline trace 'kprobe:vfs_unlink:dentry.d_name.name,ret,stack' -- rm x\n"
		  "  emberline trace 'uprobe:./server[parse_*]' --summary -p 1234\n" },
		{ 0, "json", NULL, NULL, &tracer.printer.as_json, "print JSON Lines" },
		{ 'o', "output", "LOG", parse_string, &tracer.log.path,
		  "write there, and not to standard output" },
		FILTER_OPTIONS(*scope),
		{ 0, "summary", NULL, NULL, &tracer.wants_summary,
		  "print only counts, errors and latencies, at the end" },
		{ 'l', "list", NULL, NULL, &wants_list,
		  "print what the specs match, with signatures" },
		SCOPE_OPTIONS(*scope),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	if (!scope->probes)
		command_misused(
			command,
			"give a spec, such as syscall:openat, kprobe:vfs_read or 'uprobe:bash[readline]'");
	if (wants_list) {
		scope_fill_options(scope);
		int status = command_status(command,
					    trace_list(&scope->options, tracer.printer.as_json));
		scope_deinit(scope);
		return status;
	}
	if (!operands[0] && arrlen(scope->probes) > 1 && !strchr(scope->probes[1], ':'))
		command_misused(command, "'%s' is no spec; put -- before a command",
				scope->probes[1]);
	scope_finish(scope, command, operands);
	return session_run(
		command, scope,
		&(struct consumer){ &tracer, start, run, poll_capture, finish, release });
}
