// The page that shows one recording.
#include "base/embed.h"
#include "base/memory.h"
#include "export/page.h"
#include "export/page_data.h"

// In the list of embedded files in src/meson.build too.
#define FILES(X)                      \
	X(viewer, build, css)         \
	X(viewer, build, js)          \
	X(viewer, build_curve, js)    \
	X(viewer, build_graph, js)    \
	X(viewer, build_step, js)     \
	X(viewer, calls, js)          \
	X(viewer, details, js)        \
	X(viewer, finder, js)         \
	X(viewer, function_table, js) \
	X(viewer, function_view, js)  \
	X(viewer, graphs, js)         \
	X(viewer, lane_paint, js)     \
	X(viewer, lanes, js)          \
	X(viewer, layout, js)         \
	X(viewer, main, js)           \
	X(viewer, metrics, js)        \
	X(viewer, page, css)          \
	X(viewer, page, html)         \
	X(viewer, recording, js)      \
	X(viewer, rows, js)           \
	X(viewer, shape, js)          \
	X(viewer, stack_panel, js)    \
	X(viewer, stacks, js)         \
	X(viewer, state, js)          \
	X(viewer, summary, js)        \
	X(viewer, threads, js)        \
	X(viewer, timeline, js)       \
	X(viewer, timeline_head, js)  \
	X(viewer, timeline_input, js) \
	X(viewer, timeline_paint, js) \
	X(viewer, viewer, js)

FILES(PAGE_EMBED)

static void page_data_deinit(struct page_data *page)
{
	findings_deinit(&page->findings);
	waiting_deinit(&page->waiting);
	page_stacks_deinit(&page->stacks);
	strings_free(&page->notes);
}

static struct ember_error *write_data(const void *context, FILE *out)
{
	const struct export_input *input = context;
	CLEANUP(page_data_deinit)
	struct page_data page = { .input = input,
				  .findings = findings_collect(input->selection),
				  .stacks = page_stacks_make() };
	TRY(waiting_load(input->reader, input->selection, page.findings.path, &page.waiting));

	fputc('{', out);
	TRY(page_write_processes(&page, out));
	TRY(page_write_metrics(&page, out));
	TRY(page_write_waits(&page, out));
	page_write_calls(&page, out);
	page_stacks_write(&page.stacks, out);
	TRY(page_write_source(&page, out));
	TRY(page_write_build(input, out));
	TRY(page_write_summary(&page, out));
	fputc('}', out);
	return NULL;
}

struct ember_error *export_html(const struct export_input *input, FILE *out)
{
	static const struct page_file files[] = { FILES(PAGE_FILE) };
	struct page page = { files, COUNT_OF(files), "viewer/main.js", write_data };
	return page_write(&page, input, out);
}
