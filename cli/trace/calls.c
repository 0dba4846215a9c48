// One call, as text or as a line of JSON.
//
// Jansson only quotes the strings. Building a whole object with it would take longer than the
// kernel takes to report a call.
#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "call_count.h"
#include "display.h"
#include "trace/trace.h"

#define INDENT "            "

static char *quote(const char *name)
{
	OWNED(json_decref) json_t *text = json_text(name);
	return json_dumps(text, JSON_ENCODE_ANY);
}

void call_printer_init(struct call_printer *printer, const struct ember_capture *capture, FILE *out)
{
	printer->out = out;
	printer->origin_ns = ember_capture_start_ns(capture);
	const struct ember_probe *probe;
	for (size_t i = 0; (probe = ember_capture_probe(capture, i)); i++) {
		struct shown_probe shown = { (printer->as_json ? quote
							       : text_printable)(probe->name),
					     probe->takes_branches };
		array_push(&printer->probes, shown);
	}
}

void call_printer_deinit(struct call_printer *printer)
{
	array_each(probe, printer->probes)
		free(probe->name);
	array_free(&printer->probes);
}

// Whether a name is the same in JSON and on a terminal. Nearly all are, and need no escaped copy.
static bool is_plain(const char *name)
{
	while (*name >= ' ' && *name <= '~' && *name != '"' && *name != '\\')
		name++;
	return !*name;
}

static void print_name(const struct call_printer *printer, const char *before, const char *name,
		       const char *after)
{
	fputs(before, printer->out);
	if (is_plain(name)) {
		const char *mark = printer->as_json ? "\"" : "";
		fputs(mark, printer->out);
		fputs(name, printer->out);
		fputs(mark, printer->out);
	} else if (printer->as_json) {
		json_write_text(name, printer->out);
	} else {
		OWNED(free) char *printable = text_printable(name);
		fputs(printable, printer->out);
	}
	fputs(after, printer->out);
}

// Code without a symbol is shown by the offset of its instruction, ready for addr2line.
static void print_frame(const struct call_printer *printer, const char *before,
			const struct ember_frame *frame, const char *after)
{
	OWNED(free) char *made_up = NULL;
	if (!frame->is_named)
		made_up = string_format("%s+0x%" PRIx64, frame->path ? frame->object : "[unknown]",
					(frame->path ? frame->file_offset : frame->address) -
						frame->is_return);
	print_name(printer, before, made_up ?: frame->function, after);
}

size_t trace_print_stack(const struct call_printer *printer, const struct ember_stack *stack)
{
	size_t kernel_count = 0;
	const char *before = printer->as_json ? "" : INDENT, *after = printer->as_json ? "" : "\n";
	for (size_t i = 0; i < stack->depth; i++) {
		bool is_kernel = stack->frames[i]->kind == EMBER_FRAME_KERNEL;
		kernel_count += is_kernel;
		print_frame(printer, before, stack->frames[i],
			    is_kernel && !printer->as_json ? " [k]\n" : after);
		before = printer->as_json ? "," : INDENT;
	}
	if (strcmp(stack->outcome, "complete") != 0 && strcmp(stack->outcome, "kernel_only") != 0) {
		OWNED(free) char *mark = string_format("[incomplete: %s]", stack->outcome);
		print_name(printer, before, mark, after);
	}
	return kernel_count;
}

// The latest first.
static void print_branches(const struct call_printer *printer, const struct ember_call *call)
{
	for (size_t i = 0; i < call->branch_count; i++) {
		const char *opening = !printer->as_json ? INDENT : i ? ",{\"from\":" : "{\"from\":";
		print_frame(printer, opening, call->branches[i]->from, "");
		print_frame(printer, printer->as_json ? ",\"to\":" : " -> ", call->branches[i]->to,
			    printer->as_json ? "}" : "\n");
	}
}

static void print_json(const struct call_printer *printer, const struct ember_call *call)
{
	FILE *out = printer->out;
	const struct shown_probe *probe = &printer->probes.items[call->probe_index];
	bool has_returned = call->state == EMBER_CALL_RETURNED;
	fprintf(out, "{\"probe\":%s,\"phase\":\"%s\",\"time_ns\":%" PRId64 ",\"pid\":%d,\"tid\":%d",
		probe->name, has_returned ? "exit" : "entry",
		call->time_ns + (has_returned ? call->duration_ns : 0) - printer->origin_ns,
		call->task->pid, call->task->tid);
	print_name(printer, ",\"comm\":", call->task->thread_name, ",\"values\":");
	fputs(call->values, out);
	if (call->cut_keys)
		fprintf(out, ",\"cut\":%s", call->cut_keys);
	if (has_returned)
		fprintf(out, ",\"duration_ns\":%" PRId64, call->duration_ns);
	else
		fputs(",\"duration_ns\":null", out);
	if (call->state == EMBER_CALL_LEFT)
		fputs(",\"unfinished\":\"return_unseen\"", out);
	else if (call->state == EMBER_CALL_OPEN)
		fputs(",\"unfinished\":\"still_open\"", out);

	if (call->stack) {
		fputs(",\"stack\":[", out);
		fprintf(out, "],\"kernel_frames\":%zu", trace_print_stack(printer, call->stack));
	} else {
		fputs(",\"stack\":null", out);
	}
	if (probe->takes_branches) {
		fputs(",\"lbr\":[", out);
		print_branches(printer, call);
		fputc(']', out);
	}
	fputs("}\n", out);
}

void trace_print_heading(FILE *out)
{
	fprintf(out, "%10s %7s %-15s %9s  %s\n", "TIME", "TID", "COMMAND", "DURATION", "CALL");
}

static void print_text(const struct call_printer *printer, const struct ember_call *call)
{
	FILE *out = printer->out;
	OWNED(free) char *name = text_printable(call->task->thread_name);
	fprintf(out, "%10.6f %7d %-*s %9s  %s%s%s",
		(double)(call->time_ns - printer->origin_ns) / SECOND, call->task->tid,
		display_field(name, 15), name,
		call->state == EMBER_CALL_RETURNED ? display_duration(call->duration_ns).text : "",
		printer->probes.items[call->probe_index].name, *call->values ? " " : "",
		call->values);
	if (call->state == EMBER_CALL_LEFT)
		fprintf(out, "  # %s", describe_left_call(printer->prints_spans));
	else if (call->state == EMBER_CALL_OPEN)
		fputs("  # had not returned by the end", out);
	fputc('\n', out);
	if (call->stack)
		trace_print_stack(printer, call->stack);
	print_branches(printer, call);
}

void trace_print_call(const struct call_printer *printer, const struct ember_call *call)
{
	(printer->as_json ? print_json : print_text)(printer, call);
}
