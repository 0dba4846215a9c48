// The totals that the kernel has added up by key, as text or as JSON Lines.
#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "display.h"
#include "trace/trace.h"

#define BAR_WIDTH 40

static bool is_duration(const char *item)
{
	item += strspn(item, BLANKS);
	size_t length = strlen("duration");
	return strncasecmp(item, "duration", length) == 0 &&
	       !item[length + strspn(item + length, BLANKS)];
}

static uint64_t count_in_buckets(const struct ember_total *total)
{
	uint64_t count = 0;
	for (size_t i = 0; i < total->bucket_count; i++)
		count += total->buckets[i]->count;
	return count;
}

// The calls whose value for the sum or the histogram could not be read.
static uint64_t count_unknown(const struct totals_printer *printer, const struct ember_total *total)
{
	uint64_t summed = printer->options->sum ? total->summed_count : total->count;
	uint64_t measured = printer->options->histogram ? count_in_buckets(total) : total->count;
	return total->count - (summed < measured ? summed : measured);
}

static void print_json_key(const struct totals_printer *printer, const struct ember_total *total)
{
	FILE *out = printer->calls->out;
	size_t length = strlen(total->key);
	if (!total->stack) {
		fputs(total->key, out);
		return;
	}
	// The stack goes before the object's closing brace.
	fwrite(total->key, 1, length - 1, out);
	fputs(length > strlen("{}") ? ",\"stack\":[" : "\"stack\":[", out);
	fprintf(out, "]},\"kernel_frames\":%zu", trace_print_stack(printer->calls, total->stack));
}

static void print_json(void *context, const struct ember_total *total)
{
	const struct totals_printer *printer = context;
	FILE *out = printer->calls->out;
	fputs("{\"probe\":", out);
	json_write_text(total->probe, out);
	fputs(",\"key\":", out);
	print_json_key(printer, total);
	if (total->cut_keys)
		fprintf(out, ",\"cut\":%s", total->cut_keys);
	fprintf(out, ",\"count\":%" PRIu64, total->count);
	if (printer->options->sum)
		fprintf(out, total->sum_is_unsigned ? ",\"sum\":%" PRIu64 : ",\"sum\":%" PRId64,
			total->sum);
	if (printer->options->histogram) {
		fputs(",\"histogram\":[", out);
		for (size_t i = 0; i < total->bucket_count; i++)
			fprintf(out, "%s{\"from\":%.0f,\"to\":%.0f,\"count\":%" PRIu64 "}",
				i ? "," : "", total->buckets[i]->from, total->buckets[i]->to,
				total->buckets[i]->count);
		fputc(']', out);
	}
	if (count_unknown(printer, total))
		fprintf(out, ",\"unknown\":%" PRIu64, count_unknown(printer, total));
	if (printer->is_periodic)
		fprintf(out, ",\"start_ns\":%" PRId64 ",\"end_ns\":%" PRId64, printer->start_ns,
			printer->end_ns);
	fputs("}\n", out);
}

static struct figure display_sum(const struct totals_printer *printer,
				 const struct ember_total *total)
{
	if (!total->summed_count)
		return (struct figure){ "?" };
	if (is_duration(printer->options->sum))
		return display_duration(total->sum);
	if (total->sum_is_unsigned || total->sum >= 0)
		return display_count((uint64_t)total->sum);
	struct figure figure;
	snprintf(figure.text, sizeof(figure.text), "-%.30s",
		 display_count(-(uint64_t)total->sum).text);
	return figure;
}

// Bounds are powers of two, which the binary prefixes give exactly.
static struct figure display_bound(const struct totals_printer *printer, double bound)
{
	if (is_duration(printer->options->histogram))
		return display_duration((int64_t)bound);
	const char *prefix = " KMGTPE";
	for (; bound >= 1024 || bound <= -1024; prefix++)
		bound /= 1024;
	struct figure figure;
	snprintf(figure.text, sizeof(figure.text), "%d%.*s", (int)bound, *prefix != ' ', prefix);
	return figure;
}

void trace_print_bar(const char *from, const char *to, uint64_t count, uint64_t fullest, FILE *out)
{
	fprintf(out, "%12s to %-9s %10s  ", from, to, display_count(count).text);
	for (uint64_t done = 0; done * fullest < count * BAR_WIDTH; done++)
		fputc('#', out);
	fputc('\n', out);
}

static void print_histogram(const struct totals_printer *printer, const struct ember_total *total)
{
	uint64_t fullest = 0;
	for (size_t i = 0; i < total->bucket_count; i++)
		fullest = total->buckets[i]->count > fullest ? total->buckets[i]->count : fullest;
	for (size_t i = 0; i < total->bucket_count; i++) {
		const struct ember_bucket *bucket = total->buckets[i];
		trace_print_bar(display_bound(printer, bucket->from).text,
				display_bound(printer, bucket->to).text, bucket->count, fullest,
				printer->calls->out);
	}
}

static void print_text(void *context, const struct ember_total *total)
{
	const struct totals_printer *printer = context;
	FILE *out = printer->calls->out;
	OWNED(free) char *name = text_printable(total->probe);
	fprintf(out, "%12s", display_count(total->count).text);
	if (printer->options->sum)
		fprintf(out, " %15s", display_sum(printer, total).text);
	fprintf(out, "  %s%s%s", name, *total->key ? " " : "", total->key);
	if (count_unknown(printer, total))
		fprintf(out, "  # %s without a value",
			display_count(count_unknown(printer, total)).text);
	fputc('\n', out);
	if (total->stack)
		trace_print_stack(printer->calls, total->stack);
	print_histogram(printer, total);
	if (total->stack || total->bucket_count)
		fputc('\n', out);
}

void trace_print_totals(struct totals_printer *printer, struct ember_capture *capture)
{
	bool as_json = printer->calls->as_json;
	if (!as_json)
		fprintf(printer->calls->out, "%12s%*s  %s\n", "CALLS",
			printer->options->sum ? 16 : 0, printer->options->sum ? "SUM" : "",
			"PROBE AND KEY");
	ember_capture_each_total(capture, as_json ? print_json : print_text, printer);
}
