// The page's metrics, apart from waits: the samples of each event, and the weights of probed calls.
#include <errno.h>

#include "analysis/call_weights.h"
#include "export/page_columns.h"
#include "export/page_data.h"

// Each item that is a metric takes a pass over all calls, so with many calls there are fewer.
#define CALL_ITEM_LIMIT 16
#define CALL_VALUE_LIMIT 500000

static void write_metric(struct page_data *page, const char *name, const struct profile *profile,
			 struct timeline_sample_array samples, FILE *out)
{
	OWNED_ARRAY struct u32_array nodes = { 0 };
	map_each(entry, profile->entries)
		array_push(&nodes, page_stacks_add_entry(&page->stacks, profile, entry->key));

	const struct metric *metric = &profile->metric;
	OWNED(free) char *left_out = profile_left_out(profile);
	OWNED(json_decref)
	json_t *about = json_pack("{so ss ss sb so}", "name", printable(name), "rows", metric->rows,
				  "unit", metric->unit, "isClock", metric->counts_samples,
				  "leftOut", printable(left_out));
	fputc('{', out);
	json_dumpf(about, out, JSON_COMPACT | JSON_EMBED);
	fputc(',', out);
	size_t count = samples.count;
	COLUMN("time", count, put_number,
	       samples.items[i].time_ns - (i ? samples.items[i - 1].time_ns : 0), ",");
	COLUMN("thread", count, put_number, samples.items[i].thread, ",");
	COLUMN("node", count, put_number, nodes.items[samples.items[i].entry], ",");
	// The clock's samples all weigh the same, so only the first weight is written.
	COLUMN("weight", metric->counts_samples && count ? 1 : count, put_number,
	       (int64_t)samples.items[i].weight, "}");
}

static const char *name_of(const struct metric *metric)
{
	return metric->call_weight ? metric->quantity : metric->source.name;
}

static struct ember_error *write_other(struct page_data *page, const char *name, FILE *out)
{
	struct reader *reader = page->input->reader;
	struct selection selection = *page->input->selection;
	selection.metric = name;
	OWNED(profile_destroy) struct profile *profile = NULL;
	OWNED(timeline_destroy) struct timeline *timeline = NULL;
	TRY(selection_load_profile(&selection, reader, &profile));
	TRY(timeline_load_samples(reader, &selection, profile, &timeline));
	fputc(',', out);
	write_metric(page, name, profile, timeline->samples, out);
	return NULL;
}

static struct ember_error *list_call_metrics(struct page_data *page, struct string_array *names)
{
	struct call_stacks stacks;
	CLEANUP(call_items_free) struct text_array items = { 0 };
	TRY(call_stacks_find(page->input->reader, &stacks));
	if (!stacks.has_stacks)
		return NULL;
	TRY(call_items_find(page->input->reader, &items));
	array_push(names, string_copy(CALLS_SOURCE_NAME));
	if (stacks.has_durations)
		array_push(names, string_copy(CALL_TIME_METRIC_NAME));
	size_t limit =
		(size_t)clamp(CALL_VALUE_LIMIT / ((int64_t)page->input->timeline->calls.count + 1),
			      0, CALL_ITEM_LIMIT);
	each_of_first(item, items, limit)
		array_push(names, string_format(CALL_ITEM_METRIC_PREFIX "%s", *item));
	if (items.count > limit)
		array_push(&page->notes,
			   string_format("Only %zu of the calls' %zu integers are metrics here; "
					 "--metric call:ITEM adds another.",
					 limit, items.count));
	return NULL;
}

// The first is the one that was asked for.
struct ember_error *page_write_metrics(struct page_data *page, FILE *out)
{
	const struct export_input *input = page->input;
	CLEANUP(strings_free) struct string_array names = { 0 };
	array_each(source, reader_sources(input->reader))
		if (source_is_event(source))
			array_push(&names, string_copy(source->name));
	TRY(list_call_metrics(page, &names));

	const char *first = name_of(&input->profile->metric);
	fputs("\"metrics\":[", out);
	write_metric(page, first, input->profile, input->timeline->samples, out);
	array_each(name, names) {
		struct ember_error *error =
			strcmp(*name, first) ? write_other(page, *name, out) : NULL;
		// An item may be no amount, so that it cannot be added up.
		if (error && ember_error_code(error) != ERANGE &&
		    ember_error_code(error) != ENODATA)
			return error;
		ember_error_destroy(error);
	}
	fputs("],", out);
	return NULL;
}
