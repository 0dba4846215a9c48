#include "trace/trace.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"
#include "call_count.h"
#include "live_log.h"
#include "session.h"

// Enough for a fifth of a second at 200,000 calls a second.
#define RING_SIZE_OF_SMALL_MACHINE (4U << 20)
#define SMALL_MACHINE 16
// The stacks of a few probes pass through far less code than samples do, and need fewer tables.
#define TABLE_MEMORY (4U << 20)

struct tracer {
	struct scope scope;
	struct live_log log;
	struct call_printer printer;
	struct totals_printer totals;
	struct text_array keys;
	bool wants_summary;
	bool is_keyed, prints_calls;
	int64_t every_ns;
	struct ember_capture *capture;
	size_t notices_said;
};

static void on_call(void *context, const struct ember_call *call)
{
	struct tracer *tracer = context;
	trace_print_call(&tracer->printer, call);
	live_log_end_line(&tracer->log);
}

static void say_notices(struct tracer *tracer)
{
	for (; ember_capture_notice(tracer->capture, tracer->notices_said); tracer->notices_said++)
		say("%s", ember_capture_notice(tracer->capture, tracer->notices_said));
}

static struct ember_error *start(void *context, int *ret_fd)
{
	struct tracer *tracer = context;
	struct call_printer *printer = &tracer->printer;
	struct ember_capture_options *options = &tracer->scope.options;
	options->no_arguments = options->no_failed_execs = true;
	options->table_memory = TABLE_MEMORY;
	if (!options->ring_size && sysconf(_SC_NPROCESSORS_CONF) <= SMALL_MACHINE)
		options->ring_size = RING_SIZE_OF_SMALL_MACHINE;
	struct ember_callbacks callbacks = { .size = sizeof(callbacks),
					     .context = tracer,
					     .call = tracer->prints_calls ? on_call : NULL,
					     .values_as_text = !printer->as_json,
					     .sum_calls = !tracer->prints_calls };
	TRY(ember_capture_create(options, &callbacks, &tracer->capture));
	say_notices(tracer);

	TRY(live_log_open(&tracer->log, &tracer->scope));
	call_printer_init(printer, tracer->capture, tracer->log.out);
	printer->prints_spans = options->between;
	if (!printer->as_json && tracer->prints_calls)
		trace_print_heading(printer->out);
	fflush(printer->out);

	*ret_fd = ember_capture_fd(tracer->capture);
	if (!tracer->scope.command)
		say("tracing with %zu probe%s; Ctrl-C stops", printer->probes.count,
		    printer->probes.count == 1 ? "" : "s");
	return NULL;
}

static struct ember_error *run(void *context, char *const argv[], pid_t *ret)
{
	struct tracer *tracer = context;
	return ember_capture_run(tracer->capture, argv, ret);
}

static int64_t elapsed_ns(const struct tracer *tracer)
{
	return monotonic_ns() - ember_capture_start_ns(tracer->capture);
}

// Prints the totals since the last time, and starts them again.
static void print_totals(struct tracer *tracer)
{
	struct totals_printer *totals = &tracer->totals;
	totals->start_ns = totals->end_ns;
	totals->end_ns = elapsed_ns(tracer);
	if (totals->is_periodic && !tracer->printer.as_json)
		fprintf(tracer->log.out, "%sFrom %.2f s to %.2f s\n", totals->start_ns ? "\n" : "",
			(double)totals->start_ns / SECOND, (double)totals->end_ns / SECOND);
	if (tracer->is_keyed)
		trace_print_totals(totals, tracer->capture);
	else
		trace_print_summary(totals, tracer->capture);
	ember_capture_restart_totals(tracer->capture);
}

static struct ember_error *poll_capture(void *context, bool *is_done)
{
	struct tracer *tracer = context;
	TRY(ember_capture_poll(tracer->capture, 0));
	int64_t every_ns = tracer->every_ns;
	if (every_ns && elapsed_ns(tracer) / every_ns > tracer->totals.end_ns / every_ns)
		print_totals(tracer);
	TRY(live_log_flush(&tracer->log, is_done));
	*is_done |= !tracer->scope.command && ember_capture_targets_exited(tracer->capture);
	return NULL;
}

static uint64_t counter(const void *context, const char *name)
{
	const struct tracer *tracer = context;
	return ember_capture_counter(tracer->capture, name);
}

static struct ember_error *finish(void *context, struct session *session)
{
	(void)session;
	struct tracer *tracer = context;
	bool is_closed;
	ember_capture_stop(tracer->capture);
	if (!tracer->prints_calls)
		print_totals(tracer);
	TRY(live_log_flush(&tracer->log, &is_closed));
	TRY(live_log_rescue(&tracer->log));
	say_notices(tracer);

	OWNED(free) char *calls = describe_calls(counter, tracer, tracer->printer.prints_spans);
	OWNED(free) char *summary = NULL;
	ember_capture_verdict(tracer->capture, &summary);
	if (!is_closed)
		say("%s%s", calls, summary);
	uint64_t unnamed =
		counter(tracer, "interpreted.too_early") + counter(tracer, "interpreted.unnamed");
	if (unnamed && !is_closed)
		say("%" PRIu64
		    " of those stacks came too early or too late in their process to have all of its language's frames",
		    unnamed);
	return NULL;
}

static void release(void *context)
{
	struct tracer *tracer = context;
	ember_capture_destroy(tracer->capture);
	call_printer_deinit(&tracer->printer);
	live_log_close(&tracer->log);
	scope_deinit(&tracer->scope);
	array_free(&tracer->keys);
}

// A second value would leave the first without effect.
static const char *parse_only_item(const char *text, void *target)
{
	return *(const char **)target ? "a single item, and has one already"
				      : parse_string(text, target);
}

static void choose_output(struct tracer *tracer)
{
	struct ember_capture_options *options = &tracer->scope.options;
	bool has_amount = options->sum || options->histogram;
	if (tracer->every_ns && !tracer->keys.count && !has_amount && !tracer->wants_summary)
		array_push(&tracer->keys, "probe");
	options->keys = tracer->keys.items;
	options->key_count = tracer->keys.count;
	tracer->is_keyed = tracer->keys.count || has_amount;
	tracer->prints_calls = !tracer->is_keyed && !tracer->wants_summary;
	tracer->totals = (struct totals_printer){ .calls = &tracer->printer,
						  .options = options,
						  .is_periodic = tracer->every_ns };
}

int command_trace(const struct command *command, int argc, char **argv)
{
	struct tracer tracer = { 0 };
	struct scope *scope = &tracer.scope;
	bool wants_list = false;
	const struct option_spec specs[] = {
		{ OPTION_OPERAND, "", "SPEC", parse_strings, &scope->probes,
		  "SPEC  = kprobe:FUNCTION[:ITEM,...] | syscall:NAME[:ITEM,...] | uprobe:PATH[FUNCTION+OFFSET][:ITEM,...]\n"
		  "        | tracepoint:[CATEGORY:]NAME[:ITEM,...] | usdt:PATH[PROVIDER:NAME][:ITEM,...]\n"
		  "        Type the brackets that follow PATH. +OFFSET is optional.\n"
		  "ITEM  = stack | lbr | VALUE, then any .FIELD or [INDEX], then an optional FORM\n"
		  "VALUE = a parameter's name | argN | ret\n"
		  "FORM  = /d (signed) | /u (unsigned) | /x (hexadecimal) | /s (string) | /* (pointer)\n"
		  "        | /p (path of a descriptor) | /a (socket address)\n\n"
		  "For example:\n"
		  "  emberline trace syscall:openat --where 'ret < 0' -- make\n"
		  "  emberline trace 'kprobe:vfs_unlink:dentry.d_name.name,ret,stack' -- rm x\n"
		  "  emberline trace syscall:write --by program,fd --sum count --every 1s -a\n"
		  "  emberline trace 'usdt:postgres[query__start]:arg0/s' -p 1234\n"
		  "  emberline trace 'uprobe:./server[parse_*]' --summary -p 1234\n" },
		{ 0, "json", NULL, NULL, &tracer.printer.as_json, "print JSON Lines" },
		{ 'o', "output", "LOG", parse_string, &tracer.log.path,
		  "write there, and not to standard output" },
		FILTER_OPTIONS(*scope),
		{ 0, "summary", NULL, NULL, &tracer.wants_summary,
		  "print only counts, errors and latencies, at the end" },
		{ 0, "by", "ITEM[,ITEM]...", parse_strings, &tracer.keys,
		  "count calls by these, or by pid, tid, comm, program, stack or probe" },
		{ 0, "sum", "ITEM", parse_only_item, &scope->options.sum,
		  "add up this integer, or duration" },
		{ 0, "histogram", "ITEM", parse_only_item, &scope->options.histogram,
		  "count this integer, or duration, by powers of two" },
		{ 0, "every", "DURATION", parse_duration, &tracer.every_ns,
		  "print the totals of each such period as it ends" },
		{ 0, "max-keys", "COUNT", parse_count, &scope->options.key_limit,
		  "how many keys there is room for (65536)" },
		{ 0, "between", NULL, NULL, &scope->options.between,
		  "time from the first of two SPECs to the second, in each thread" },
		{ 'l', "list", NULL, NULL, &wants_list,
		  "print what the specs match, with signatures" },
		SCOPE_OPTIONS(*scope),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	if (!scope->probes.count)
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
	if (!operands[0] && scope->probes.count > 1 && !strchr(scope->probes.items[1], ':'))
		command_misused(command, "'%s' is no spec; put -- before a command",
				scope->probes.items[1]);
	if (tracer.wants_summary &&
	    (tracer.keys.count || scope->options.sum || scope->options.histogram))
		command_misused(command, "--summary does not go with --by, --sum or --histogram");
	scope_finish(scope, command, operands);
	choose_output(&tracer);
	return session_run(
		command, scope,
		&(struct consumer){ &tracer, start, run, poll_capture, finish, release });
}
