// The counts and latencies that the kernel has added up for each probe.
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "display.h"
#include "trace/trace.h"

struct row {
	size_t index;
	const struct ember_probe *probe;
	struct ember_probe_totals sum; // with the buckets below
	ARRAY(uint64_t) buckets;
	uint64_t fullest_bucket;
	int first_bucket, last_bucket;
};

static struct row make_row(size_t index, const struct ember_probe *probe,
			   const struct ember_probe_totals *totals)
{
	struct row row = { .index = index, .probe = probe, .sum = *totals, .last_bucket = -1 };
	for (int i = 0; i < (int)totals->bucket_count; i++) {
		uint64_t count = totals->buckets[i];
		array_push(&row.buckets, count);
		row.first_bucket = row.fullest_bucket ? row.first_bucket : i;
		row.last_bucket = count ? i : row.last_bucket;
		row.fullest_bucket = count > row.fullest_bucket ? count : row.fullest_bucket;
	}
	row.sum.buckets = row.buckets.items;
	return row;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return COMPARE(b->sum.total_ns, a->sum.total_ns) ?: COMPARE(b->sum.calls, a->sum.calls) ?: COMPARE(a->index, b->index);
}

static int64_t bucket_start(int bucket)
{
	return bucket ? INT64_C(1) << bucket : 0;
}

static void print_json(const struct totals_printer *printer, const struct row *row, FILE *out)
{
	json_t *histogram = json_array();
	for (int i = row->first_bucket; i <= row->last_bucket; i++)
		json_array_append_new(histogram, json_pack("{sI sI sI}", "from_ns",
							   (json_int_t)bucket_start(i), "to_ns",
							   (json_int_t)bucket_start(i + 1), "count",
							   (json_int_t)row->sum.buckets[i]));
	OWNED(json_decref)
	json_t *object = json_pack(
		"{so sI so sI sI sI so}", "probe", json_text(row->probe->name), "count",
		(json_int_t)row->sum.calls, "errors",
		row->probe->counts_errors ? json_integer((json_int_t)row->sum.errors) : json_null(),
		"returned", (json_int_t)row->sum.returned, "total_ns",
		(json_int_t)row->sum.total_ns, "max_ns", (json_int_t)row->sum.longest_ns,
		"histogram", histogram);
	if (printer->is_periodic) {
		json_object_set_new(object, "start_ns", json_integer(printer->start_ns));
		json_object_set_new(object, "end_ns", json_integer(printer->end_ns));
	}
	json_dumpf(object, out, JSON_COMPACT);
	fputc('\n', out);
}

static void print_totals(const struct row *row, FILE *out)
{
	const struct ember_probe_totals *sum = &row->sum;
	OWNED(free) char *name = text_printable(row->probe->name);
	bool is_timed = row->sum.returned;
	fprintf(out, "%12s %10s %10s %10s %10s  %s", display_count(sum->calls).text,
		row->probe->counts_errors ? display_count(sum->errors).text : "-",
		is_timed ? display_duration((int64_t)sum->total_ns).text : "-",
		is_timed ? display_duration((int64_t)(sum->total_ns / row->sum.returned)).text
			 : "-",
		is_timed ? display_duration((int64_t)sum->longest_ns).text : "-", name);
	if (row->probe->reports_return && sum->calls > row->sum.returned)
		fprintf(out, "  # %s not seen to return",
			display_count(sum->calls - row->sum.returned).text);
	fputc('\n', out);
}

static void print_histogram(const struct row *row, FILE *out)
{
	OWNED(free) char *name = text_printable(row->probe->name);
	fprintf(out, "\n%s\n", name);
	for (int i = row->first_bucket; i <= row->last_bucket; i++)
		trace_print_bar(display_duration(bucket_start(i)).text,
				display_duration(bucket_start(i + 1)).text, row->sum.buckets[i],
				row->fullest_bucket, out);
}

void trace_print_summary(const struct totals_printer *printer, struct ember_capture *capture)
{
	bool as_json = printer->calls->as_json;
	FILE *out = printer->calls->out;
	OWNED_ARRAY ARRAY(struct row) rows = { 0 };
	const struct ember_probe *probe;
	for (size_t i = 0; (probe = ember_capture_probe(capture, i)); i++) {
		const struct ember_probe_totals *totals = ember_capture_probe_totals(capture, i);
		// A glob's functions that were never called would bury the rest.
		if (!probe->ends_span && (totals->calls || !probe->is_one_of_many))
			array_push(&rows, make_row(i, probe, totals));
	}
	array_sort(&rows, compare_rows);

	if (!as_json)
		fprintf(out, "%12s %10s %10s %10s %10s  %s\n", "CALLS", "ERRORS", "TOTAL", "MEAN",
			"LONGEST", "PROBE");
	array_each(row, rows) {
		if (as_json)
			print_json(printer, row, out);
		else
			print_totals(row, out);
	}
	array_each(row, rows)
		if (!as_json && row->sum.returned)
			print_histogram(row, out);
	array_each(row, rows)
		array_free(&row->buckets);
}
