// The page's waits, each with its reason and its waker. The script makes the metrics `off-cpu` and
// `wakers` from them.
#include "analysis/threads/wait_findings.h"
#include "base/text_pool.h"
#include "export/page_columns.h"
#include "export/page_data.h"

struct page_wait {
	int64_t start_ns, end_ns, weight_us;
	uint32_t thread, node, kind, site;
	uint32_t ender, waker_thread, waker_node, waker_site;
};

struct loader {
	struct page_data *page;
	ARRAY(struct page_wait) waits;
	struct site_finder finder;
	struct text_pool *sites;
	const char **tasks; // for each thread, the function that it was started to run
};

static void loader_deinit(struct loader *loader)
{
	array_free(&loader->waits);
	site_finder_deinit(&loader->finder);
	text_pool_destroy(loader->sites);
	free(loader->tasks);
}

static const struct {
	const char *mark, *words;
} enders[] = {
#define X(constant, ...) { __VA_ARGS__ },
	WAIT_ENDERS(X)
#undef X
};

// Like any stack, it is below its program, unless the waker was no thread.
static uint32_t add_waker(struct page_stacks *stacks, const struct profile *profile,
			  struct waker_key waker)
{
	const char *name = waker.ender == ENDED_BY_THREAD && waker.program
				   ? profile->strings.items[waker.program]
				   : enders[waker.ender].mark;
	return page_stacks_add(stacks, page_stacks_mark(stacks, 0, name, LABEL_MARK), profile,
			       waker.stack, waker.outcome);
}

static bool load_wait(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct page_data *page = loader->page;
	const struct profile *profile = page->waiting.profile;
	struct timeline_thread_array threads = page->input->timeline->threads;
	// Loading the profile and the timeline has checked the row's other ids.
	struct profile_key key = { (uint32_t)row_number(row, SAMPLE_PROGRAM),
				   (uint32_t)row_number(row, SAMPLE_STACK),
				   (uint32_t)row_number(row, SAMPLE_OUTCOME) };
	int64_t thread = row_number(row, SAMPLE_THREAD), start = row_number(row, SAMPLE_TIME);
	uint64_t waker_thread = (uint64_t)row_number(row, WAIT_COLUMN_WAKER_THREAD);
	struct waker_key waker;
	if (!waker_of_row(profile, row, &waker) || waker_thread >= threads.count)
		return false;
	if (!selection_has_sample(page->input->selection, threads.items[thread].process,
				  profile->strings.items[key.program], start))
		return true;

	struct call_site site = site_of_stack(&loader->finder, profile, key.stack),
			 waker_site = site_of_stack(&loader->finder, profile, waker.stack);
	if (profile->outcomes.items[key.outcome].class == STACK_COMPLETE)
		loader->tasks[thread] = loader->tasks[thread] ?: site.outermost;
	struct page_wait wait = {
		.start_ns = clamp(start, 0, ROW_NUMBER_LIMIT),
		.end_ns = clamp(row_number(row, WAIT_COLUMN_END), 0, ROW_NUMBER_LIMIT),
		.weight_us = clamp(row_number(row, SAMPLE_WEIGHT), 0, ROW_NUMBER_LIMIT),
		.thread = (uint32_t)thread,
		.node = page_stacks_add_entry(&page->stacks, profile, key),
		.kind = wait_kind_of_row(row, site.kind),
		.site = (uint32_t)text_pool_number(&loader->sites, site.function ?: ""),
		.ender = waker.ender,
		.waker_thread = (uint32_t)waker_thread,
		.waker_node = add_waker(&page->stacks, profile, waker),
		.waker_site = (uint32_t)text_pool_number(&loader->sites, waker_site.function ?: ""),
	};
	array_push(&loader->waits, wait);
	return true;
}

static int earliest_first(const void *left, const void *right)
{
	const struct page_wait *a = left, *b = right;
	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->thread, b->thread);
}

struct ember_error *page_write_waits(struct page_data *page, FILE *out)
{
	const struct export_input *input = page->input;
	size_t threads = page->waiting.profile ? input->timeline->threads.count : 0;
	CLEANUP(loader_deinit)
	struct loader loader = { .page = page,
				 .tasks = memory_zeroed(threads, sizeof(*loader.tasks)) };
	if (page->waiting.profile) {
		struct sample_filter filter = selection_filter(input->selection);
		OWNED(free) char *query = profile_query(page->waiting.profile, &filter);
		TRY(reader_each(input->reader, query, load_wait, &loader));
		array_sort(&loader.waits, earliest_first);
	}

	const struct source *first =
		input->first_waits ? metric_find_source(input->reader, input->first_waits) : NULL;
	fprintf(out, "\"waits\":{\"isRecorded\":%s,\"hasWakers\":%s,\"first\":",
		page->waiting.profile ? "true" : "false",
		metric_find_source(input->reader, WAKERS_SOURCE_NAME) ? "true" : "false");
	put_text(first ? first->name : "", out);
	fputc(',', out);
	COLUMN("kinds", WAIT_KIND_COUNT, put_text, wait_kind_traits(i)->name, ",");
	COLUMN("awaited", WAIT_KIND_COUNT, put_text, wait_kind_traits(i)->awaited, ",");
	COLUMN("holdsUp", WAIT_KIND_COUNT, put_number, wait_kind_traits(i)->holds_up, ",");
	COLUMN("tasks", threads, put_text, loader.tasks[i] ?: "", ",");
	COLUMN("enders", COUNT_OF(enders), put_text, enders[i].words, ",");
	COLUMN("sites", text_pool_count(loader.sites), put_text, text_pool_text(loader.sites, i),
	       ",");

	const struct page_wait *waits = loader.waits.items;
	size_t count = loader.waits.count;
	COLUMN("time", count, put_number, waits[i].start_ns - (i ? waits[i - 1].start_ns : 0), ",");
	COLUMN("length", count, put_number, waits[i].end_ns - waits[i].start_ns, ",");
	COLUMN("weight", count, put_number, waits[i].weight_us, ",");
	COLUMN("thread", count, put_number, waits[i].thread, ",");
	COLUMN("node", count, put_number, waits[i].node, ",");
	COLUMN("kind", count, put_number, waits[i].kind, ",");
	COLUMN("site", count, put_number, waits[i].site, ",");
	COLUMN("ender", count, put_number, waits[i].ender, ",");
	COLUMN("wakerThread", count, put_number, waits[i].waker_thread, ",");
	COLUMN("wakerNode", count, put_number, waits[i].waker_node, ",");
	COLUMN("wakerSite", count, put_number, waits[i].waker_site, "},");
	return NULL;
}
