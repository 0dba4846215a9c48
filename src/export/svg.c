// A flame graph, root at the top. It is whole without its script, which adds zoom and search.
#include <inttypes.h>
#include <zlib.h>

#include "analysis/call_tree.h"
#include "analysis/recorded_verdict.h"
#include "base/clock.h"
#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "export/export.h"
#include "export/svg.h"
#include "model/method_name.h"
#include "model/redactor.h"

EMBED(flame_graph_css, "web/flame_graph.css");
EMBED(flame_graph_js, "web/flame_graph.js");

// Browsers slow down past this, so the narrowest frames are left out, and the graph says so.
#define FRAME_LIMIT 40000
#define ROW_HEIGHT 17
#define HEADER_HEIGHT 76
// Narrower frames are drawn only once zoomed in on, and without their names. The script agrees.
#define VISIBLE_PERCENT 0.02
#define NAMED_PERCENT 1.2
// Until the script has measured, names are fitted to a window that is this many letters wide.
#define ASSUMED_LETTERS 170

struct graph {
	const struct call_tree *tree;
	const char *title, *unit;
	const char *note, *key; // what is drawn, and what its colours mean
	const struct comparison *comparison; // or NULL
	const char *warning; // what the recording lacks, or NULL
	bool is_of_waits; // so its amounts are microseconds
	bool is_of_calls;
	int64_t unit_ns; // how long an amount of 1 is, or 0 if amounts are not times
};

static void put_escaped(const char *printable, FILE *out)
{
	for (const char *at = printable; *at; at++) {
		if (strchr("<>&\"'", *at))
			fprintf(out, "&#%d;", *at);
		else
			fputc(*at, out);
	}
}

static void put_text(const char *bytes, FILE *out)
{
	OWNED(free) char *printable = text_printable(bytes);
	put_escaped(printable, out);
}

// The hue says what kind of frame it is, and varies a little by name to tell neighbours apart.
static void put_colour(const struct label *label, FILE *out)
{
	static const struct {
		unsigned hue, spread, saturation, lightness;
	} colours[] = {
		[LABEL_ALL] = { 220, 1, 10, 82 },	 [LABEL_PROGRAM] = { 255, 25, 45, 82 },
		[LABEL_INCOMPLETE] = { 350, 1, 80, 72 }, [LABEL_USER] = { 16, 26, 92, 69 },
		[LABEL_INLINED] = { 40, 14, 85, 82 },	 [LABEL_KERNEL] = { 192, 24, 58, 73 },
		[LABEL_JIT] = { 105, 30, 45, 72 },	 [LABEL_MARK] = { 220, 1, 6, 74 },
	};
	uLong hash = crc32(0, (const Bytef *)label->name, (uInt)strlen(label->name));
	__auto_type colour = &colours[label->kind];
	fprintf(out, "hsl(%lu,%u%%,%lu%%)", colour->hue + hash % colour->spread, colour->saturation,
		colour->lightness + (hash >> 16) % 7);
}

// Red for growth and blue for the opposite, the stronger the more of the frame has changed.
static void put_change_colour(const uint64_t amounts[SIDE_COUNT], uint64_t width, FILE *out)
{
	double share = change_growth(amounts) / (double)width;
	fprintf(out, "hsl(%d,85%%,%.0f%%)", share > 0 ? 6 : 212,
		96 - 32 * (share > 0 ? share : -share));
}

static void put_microseconds(uint64_t amount, FILE *out)
{
	if (amount >= 1000000)
		fprintf(out, "%.2f s", (double)amount / 1e6);
	else if (amount >= 1000)
		fprintf(out, "%.1f ms", (double)amount / 1e3);
	else
		fprintf(out, "%" PRIu64 " µs", amount);
}

// Other units are the names of events, which stay as they are.
static const char *singular(const char *unit)
{
	return strcmp(unit, "samples") == 0 ? "sample" : strcmp(unit, "calls") == 0 ? "call" : unit;
}

static void put_change(const struct graph *graph, const uint64_t amounts[SIDE_COUNT], FILE *out)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		fputs(side == SIDE_OLD ? ": " : ", ", out);
		if (graph->is_of_waits)
			put_microseconds(amounts[side], out);
		else if (!graph->unit_ns)
			fprintf(out, "%" PRIu64, amounts[side]);
		else if (amounts[side] && amounts[side] < MILLISECOND)
			fprintf(out, "%.1f µs", (double)amounts[side] / 1e3);
		else
			fprintf(out, "%.1f ms", (double)amounts[side] / 1e6);
		fputs(side == SIDE_OLD ? " before" : " after", out);
	}
	if (amounts[SIDE_OLD])
		fprintf(out, ", %+.1f%%", 100 * change_growth(amounts) / (double)amounts[SIDE_OLD]);
}

// A frame hides the end of a name that is too long. That would be the best part of a method's name,
// so those are shortened, and the script is told how to do it again.
static void put_name(const char *name, double percent, FILE *out)
{
	OWNED(free) char *bare = method_name_bare(name);
	OWNED(free)
	char *fitted = method_name_fit(name, (size_t)(percent * ASSUMED_LETTERS / 100), strlen);
	fputs("<text x=\"3\" y=\"12\"", out);
	if (bare) {
		fputs(" data-name=\"", out);
		put_escaped(name, out);
		fputs("\" data-bare=\"", out);
		put_escaped(bare, out);
		fputc('"', out);
	}
	fputc('>', out);
	put_escaped(fitted, out);
	fputs("</text>", out);
}

static void put_frame(const struct graph *graph, uint32_t index, uint64_t start, FILE *out)
{
	const struct call_tree *tree = graph->tree;
	const struct call_node *node = &tree->nodes.items[index];
	const struct label *label = call_tree_label(tree, index);
	double scale = 100.0 / (double)tree->nodes.items[0].total,
	       width = (double)node->total * scale;
	OWNED(free) char *name = label_text(label);

	fprintf(out,
		"<svg class=\"%s\" x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" "
		"data-start=\"%" PRIu64 "\" data-samples=\"%" PRIu64 "\"",
		width < VISIBLE_PERCENT ? "hidden"
		: width < NAMED_PERCENT ? "narrow"
					: "",
		(double)start * scale, node->depth * ROW_HEIGHT, width, ROW_HEIGHT - 1, start,
		node->total);
	uint64_t amounts[SIDE_COUNT] = { 0 };
	for (enum side side = 0; side < SIDE_COUNT && graph->comparison; side++) {
		amounts[side] = graph->comparison->node_totals[side].items[index];
		fprintf(out, " data-%s=\"%" PRIu64 "\"", side == SIDE_OLD ? "old" : "new",
			amounts[side]);
	}
	fputs("><title>", out);
	put_escaped(name, out);
	if (*label->object) {
		fputs(label->kind == LABEL_INLINED ? ", inlined in " : " in ", out);
		put_text(label->object, out);
	}
	if (graph->comparison) {
		put_change(graph, amounts, out);
	} else if (graph->is_of_waits) {
		fputs(": ", out);
		put_microseconds(node->total, out);
		fprintf(out, " blocked, %.2f%%", width);
	} else {
		fprintf(out, ": %" PRIu64 " ", node->total);
		put_text(node->total == 1 ? singular(graph->unit) : graph->unit, out);
		fprintf(out, ", %.2f%%", width);
	}
	fputs("</title><rect width=\"100%\" height=\"100%\" fill=\"", out);
	if (graph->comparison)
		put_change_colour(amounts, node->total, out);
	else
		put_colour(label, out);
	fputs("\"/>", out);
	put_name(name, width, out);
	fputs("</svg>\n", out);
}

static int compare_totals(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

// The fewest samples that a frame needs in order to be drawn.
static uint64_t smallest_drawn(const struct call_tree *tree)
{
	OWNED_ARRAY ARRAY(uint64_t) totals = { 0 };
	if (tree->nodes.count <= FRAME_LIMIT)
		return 1;
	array_each(node, tree->nodes)
		array_push(&totals, node->total);
	array_sort(&totals, compare_totals);
	return totals.items[FRAME_LIMIT] + 1;
}

static void put_header(const struct graph *graph, uint64_t smallest, FILE *out)
{
	fputs("<svg x=\"1%\" width=\"98%\" height=\"76\">\n<svg width=\"72%\"><text id=\"title\" y=\"24\">",
	      out);
	OWNED(free) char *title = redact_title(graph->title);
	put_text(title, out);
	fprintf(out, "</text></svg>\n<text class=\"note\" y=\"44\">%s", graph->note);
	if (graph->warning) {
		fputc(' ', out);
		put_text(graph->warning, out);
		fputc('.', out);
	}
	if (smallest > 1)
		fprintf(out, " Frames that count under %" PRIu64 " are left out.", smallest);
	fprintf(out, " %s",
		graph->tree->nodes.items[0].total ? graph->key
		: graph->is_of_waits ? "There is nothing to draw: no thread was blocked."
		: graph->is_of_calls ? "There is nothing to draw: no call was counted."
				     : "There is nothing to draw: no CPU time was sampled.");
	fputs("</text>\n<text id=\"details\" y=\"66\"/>\n"
	      "<text id=\"matched\" class=\"note\" x=\"100%\" y=\"44\" text-anchor=\"end\"/>\n"
	      "<foreignObject x=\"74%\" y=\"6\" width=\"26%\" height=\"26\">"
	      "<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
	      "placeholder=\"Search (/). Click a frame to zoom; Esc resets.\"/></foreignObject>\n</svg>\n",
	      out);
}

static void put_graph(const struct graph *graph, FILE *out)
{
	const struct call_tree *tree = graph->tree;
	uint64_t smallest = smallest_drawn(tree);
	uint32_t deepest = 0;
	array_each(node, tree->nodes)
		if (node->total >= smallest && node->depth > deepest)
			deepest = node->depth;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
		"<style><![CDATA[\n%s]]></style>\n<rect id=\"background\" width=\"100%%\" height=\"100%%\"/>\n",
		HEADER_HEIGHT + (deepest + 2) * ROW_HEIGHT, flame_graph_css);
	put_header(graph, smallest, out);

	// Leaves come in order, so a frame starts after all the samples of those before it.
	fprintf(out, "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\" data-unit=\"",
		HEADER_HEIGHT);
	put_text(graph->unit, out);
	fprintf(out, "\" data-unit-ns=\"%" PRId64 "\"%s%s>\n", graph->unit_ns,
		graph->is_of_waits ? " data-waits=\"\"" : "",
		smallest > 1 ? " data-partial=\"\"" : "");
	uint64_t start = 0;
	uint32_t node = 0;
	do {
		if (tree->nodes.items[node].total >= smallest)
			put_frame(graph, node, start, out);
		start += tree->nodes.items[node].self;
	} while ((node = call_tree_next(tree, node)));

	fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_graph_js);
}

struct ember_error *export_svg(const struct export_input *input, FILE *out)
{
	const struct profile *profile = input->profile;
	OWNED(call_tree_destroy) struct call_tree *tree = call_tree_create(profile);
	OWNED(free)
	char *note = string_format(
		"%" PRIu64 " %s over %.2f s; %" PRIu64 " incomplete.%s", profile->samples,
		profile->metric.rows, (double)profile->duration_ns / 1e9,
		profile_count(profile, STACK_INCOMPLETE),
		profile->metric.has_wakers
			? " Below each -- is the waker, from its leaf to its root."
			: "");
	OWNED(free) char *warning = verdict_warning(input->reader);
	OWNED(free) char *left_out = profile_left_out(profile);
	if (left_out)
		string_append(&warning, "%s%s", warning ? "; " : "", left_out);
	put_graph(&(struct graph){ tree, profile->title, metric_measure_name(&profile->metric),
				   note, "Orange is user code, yellow inlined, blue the kernel.",
				   NULL, warning, metric_is_of_waits(&profile->metric),
				   profile->metric.call_weight,
				   metric_is_of_waits(&profile->metric)
					   ? MICROSECOND
					   : profile->metric.call_weight == CALL_WEIGHT_TIME },
		  out);
	return NULL;
}

void svg_write_comparison(const struct comparison *comparison, const char *warning, FILE *out)
{
	const char *old = comparison->titles[SIDE_OLD], *new = comparison->titles[SIDE_NEW];
	OWNED(free)
	char *title = old == new ? string_format("Changes in %s", new)
				 : string_format("From %s to %s", old, new);
	put_graph(
		&(struct graph){
			comparison->tree, title, comparison->event ?: "ns",
			"Each stack is as wide as it is in the recording where it is wider.",
			"Red has grown, and blue has shrunk.", comparison, warning,
			comparison->unit_ns > 1, comparison->is_of_calls, comparison->unit_ns },
		out);
}
