// One call, as text or as a line of JSON.
//
// Jansson quotes the strings. The rest is printed, since it has no integers above 2^63 and would
// take longer to build an object than the kernel takes to report a call.
#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "display.h"
#include "trace/trace.h"

#define INDENT "            "

static void print_name(const struct call_printer *printer, const char *before, const char *name,
		       const char *after)
{
	fputs(before, printer->out);
	if (printer->as_json) {
		json_write_text(name, printer->out);
	} else {
		OWNED(free) char *printable = text_printable(name);
		fputs(printable, printer->out);
	}
	fputs(after, printer->out);
}

static void print_frame(const struct call_printer *printer, size_t *count, const char *name,
			bool is_kernel)
{
	if (printer->as_json)
		print_name(printer, *count ? "," : "", name, "");
	else
		print_name(printer, INDENT, name, is_kernel ? " [k]\n" : "\n");
	++*count;
}

// The leaf first. Returns how many of the frames are the kernel's.
static size_t print_frames(const struct call_printer *printer, const struct sample *stack)
{
	size_t count = 0;
	const uint64_t *kernel = stack->kernel_frames;
	uint32_t picked[KERNEL_MAX_DEPTH];
	uint32_t kernel_count =
		kernel_symbols_pick_frames(printer->kernel, kernel, stack->kernel_depth, picked);
	for (uint32_t i = 0; i < kernel_count; i++)
		print_frame(printer, &count,
			    namer_kernel(printer->namer, kernel[picked[i]] - (picked[i] > 0)),
			    true);
	for (uint32_t i = 0; i < stack->user_depth; i++)
		print_frame(printer, &count,
			    namer_user(printer->namer, stack, stack->user_frames[i]), false);
	if (stack->outcome != WALK_COMPLETE && stack->outcome != WALK_KERNEL_ONLY) {
		OWNED(free)
		char *mark = string_format("[incomplete: %s]", walk_outcome_name(stack->outcome));
		print_frame(printer, &count, mark, false);
	}
	return kernel_count;
}

static const char *name_address(const struct call_printer *printer, const struct sample *stack,
				uint64_t address)
{
	return (int64_t)address < 0 ? namer_kernel(printer->namer, address)
				    : namer_user(printer->namer, stack, address | FRAME_EXACT);
}

// The latest first.
static void print_branches(const struct call_printer *printer, const struct sample *stack)
{
	for (uint32_t i = 0; i < stack->branch_count; i++) {
		const char *opening = !printer->as_json ? INDENT : i ? ",{\"from\":" : "{\"from\":";
		print_name(printer, opening, name_address(printer, stack, stack->branches[i].from),
			   "");
		print_name(printer, printer->as_json ? ",\"to\":" : " -> ",
			   name_address(printer, stack, stack->branches[i].to),
			   printer->as_json ? "}" : "\n");
	}
}

static void print_json(const struct call_printer *printer, const struct call *call)
{
	FILE *out = printer->out;
	const struct probe *probe = call->probe;
	fprintf(out, "{\"probe\":%s,\"phase\":\"%s\",\"time_ns\":%" PRId64 ",\"pid\":%u,\"tid\":%u",
		probe->json_name, call->end_ns ? "exit" : "entry",
		(call->end_ns ?: call->start_ns) - printer->origin_ns, call->thread->process->pid,
		call->thread->tid);
	print_name(printer, ",\"comm\":", call->thread->name, ",\"values\":");
	values_write_json(probe, &call->values, out);
	values_write_cut(probe, &call->values, ",\"cut\":", out);
	if (call->end_ns)
		fprintf(out, ",\"duration_ns\":%" PRId64, call->end_ns - call->start_ns);
	else
		fputs(",\"duration_ns\":null", out);
	if (call_unfinished_reason(call))
		print_name(printer, ",\"unfinished\":", call_unfinished_reason(call), "");

	if (probe->plan.stack_time) {
		fputs(",\"stack\":[", out);
		fprintf(out, "],\"kernel_frames\":%zu", print_frames(printer, &call->stack));
	} else {
		fputs(",\"stack\":null", out);
	}
	if (probe->branches_fetch != NO_FETCH) {
		fputs(",\"lbr\":[", out);
		print_branches(printer, &call->stack);
		fputc(']', out);
	}
	fputs("}\n", out);
}

void trace_print_heading(FILE *out)
{
	fprintf(out, "%10s %7s %-15s %9s  %s\n", "TIME", "TID", "COMMAND", "DURATION", "CALL");
}

static void print_text(const struct call_printer *printer, const struct call *call)
{
	FILE *out = printer->out;
	OWNED(free) char *name = text_printable(call->thread->name);
	fprintf(out, "%10.6f %7u %-*s %9s", (double)(call->start_ns - printer->origin_ns) / SECOND,
		call->thread->tid, display_field(name, 15), name,
		call->end_ns ? display_duration(call->end_ns - call->start_ns).text : "");
	print_name(printer, "  ", call->probe->function->name, call->probe->items ? " " : "");
	values_write_text(call->probe, &call->values, out);
	if (call_unfinished_reason(call))
		fputs(call->state == CALL_OPEN
			      ? "  # had not returned by the end"
			      : "  # left by a tail call, an exception or the like",
		      out);
	fputc('\n', out);
	if (call->probe->plan.stack_time)
		print_frames(printer, &call->stack);
	print_branches(printer, &call->stack);
}

void trace_print_call(const struct call_printer *printer, const struct call *call)
{
	(printer->as_json ? print_json : print_text)(printer, call);
}
