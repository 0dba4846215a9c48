#include "probe/totals.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

DEFINE_OWNED(struct totals_request *, totals_request_destroy)

// Whether the item is this word of ours, in any case.
static bool is_word(const struct item *item, const char *word)
{
	return !item->path.count && strcasecmp(item->root, word) == 0;
}

static unsigned key_part_of(const struct item *item)
{
	static const struct {
		const char *word;
		enum key_part part;
	} words[] = {
		{ "pid", KEY_PID },	    { "tid", KEY_TID },	    { "comm", KEY_COMM },
		{ "program", KEY_PROGRAM }, { "stack", KEY_STACK }, { "probe", KEY_PROBE },
	};
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (is_word(item, words[i].word))
			return words[i].part;
	return 0;
}

static bool are_same(const struct item *a, const struct item *b)
{
	OWNED(free) char *first = item_key(a);
	OWNED(free) char *second = item_key(b);
	return strcmp(first, second) == 0;
}

static struct ember_error *check_key_item(const struct totals_request *request,
					  const struct item *item)
{
	const char *text = request->key_text;
	unsigned part = key_part_of(item);
	if (is_word(item, "duration") || item_is(item, "lbr"))
		return spec_error(text, item->column, "%s differs for each call, so it is no key%s",
				  item->root,
				  item_is(item, "lbr") ? "" : "; give it to --sum or --histogram");
	if (part && item->format)
		return spec_error(text, item->column, "%s takes no format", item->root);
	bool is_repeated = request->key_parts & part;
	array_each(other, request->values)
		is_repeated |= are_same(other, item) && other->format == item->format;
	return is_repeated ? spec_error(text, item->column, "this is already in the key") : NULL;
}

static struct ember_error *parse_key(struct totals_request *request)
{
	CLEANUP(items_free) struct item_array items = { 0 };
	TRY(items_parse(request->key_text, &items));
	array_each(item, items) {
		TRY(check_key_item(request, item));
		unsigned part = key_part_of(item);
		request->key_parts |= part;
		if (part == KEY_STACK)
			strcpy(item->root, "stack"); // NOLINT: it is as long, in whichever case
		if (!part || part == KEY_STACK) {
			array_push(&request->values, *item);
			*item = (struct item){ 0 };
		}
	}
	return NULL;
}

static struct ember_error *parse_amount(const char *text, struct amount_request *ret)
{
	if (!text)
		return NULL;
	CLEANUP(items_free) struct item_array items = { 0 };
	TRY(items_parse(text, &items));
	const struct item *item = items.items;
	if (items.count > 1)
		return spec_error(text, item[1].column, "a sum or a histogram is of one item");
	if (item_is(item, "stack") || item_is(item, "lbr"))
		return spec_error(text, item->column, "%s is not a number", item->root);
	if (item->format && is_word(item, "duration"))
		return spec_error(text, item->column, "duration takes no format");
	if (item->format && !strchr("du", item->format))
		return spec_error(text, item->column,
				  "/%c has no effect on a sum or a histogram; /d and /u do",
				  item->format);
	*ret = (struct amount_request){ string_copy(text), array_pop(&items) };
	return NULL;
}

struct ember_error *totals_request_create(const struct ember_capture_options *options,
					  struct totals_request **ret)
{
	*ret = NULL;
	if (!options->key_count && !options->sum && !options->histogram)
		return options->key_limit
			       ? error_new(EINVAL, "--max-keys has no effect without --by")
			       : NULL;
	if (options->key_limit > HIGHEST_KEY_LIMIT)
		return error_new(E2BIG, "there can be at most %d keys", HIGHEST_KEY_LIMIT);

	OWNED(totals_request_destroy) struct totals_request *request = NEW(struct totals_request);
	request->key_limit = (uint32_t)options->key_limit ?: DEFAULT_KEY_LIMIT;
	for (size_t i = 0; i < options->key_count; i++)
		string_append(&request->key_text, "%s%s", i ? "," : "", options->keys[i]);
	if (request->key_text)
		TRY(parse_key(request));
	TRY(parse_amount(options->sum, &request->sum));
	TRY(parse_amount(options->histogram, &request->histogram));
	*ret = TAKE(request);
	return NULL;
}

void totals_request_destroy(struct totals_request *request)
{
	if (!request)
		return;
	item_deinit(&request->sum.item);
	item_deinit(&request->histogram.item);
	items_free(&request->values);
	free(request->sum.text);
	free(request->histogram.text);
	free(request->key_text);
	free(request);
}

static bool repeats(const struct item *item, const struct item *used)
{
	return used->root && are_same(item, used) &&
	       (!item->format || item->format == used->format);
}

static bool is_used(const struct totals_request *request, const struct item *item)
{
	array_each(value, request->values)
		if (repeats(item, value))
			return true;
	return repeats(item, &request->sum.item) || repeats(item, &request->histogram.item);
}

struct ember_error *totals_check_items(const struct totals_request *request,
				       const struct spec *spec)
{
	array_each(item, spec->items) {
		OWNED(free) char *key = item_key(item);
		if (!request || !is_used(request, item))
			return spec_error(
				spec->text, item->column,
				"%s has no effect on totals; leave it out, or give it to --by, --sum or --histogram",
				key);
	}
	return NULL;
}

static bool is_duration(const struct amount_request *amount)
{
	return amount->text && is_word(&amount->item, "duration");
}

bool totals_need_duration(const struct totals_request *request)
{
	return request && (is_duration(&request->sum) || is_duration(&request->histogram));
}

static struct ember_error *add_amount(const struct amount_request *request, struct probe *probe,
				      struct plan_tables *tables, struct amount *ret)
{
	*ret = (struct amount){ is_duration(request) ? FETCH_OF_DURATION : FETCH_OF_NOTHING,
				false };
	return request->text && !is_duration(request)
		       ? probe_add_amount(probe, tables, request->text, &request->item, ret)
		       : NULL;
}

struct ember_error *totals_add_amounts(const struct totals_request *request, struct probe *probe,
				       struct plan_tables *tables)
{
	TRY(add_amount(&request->sum, probe, tables, &probe->plan.addend));
	return add_amount(&request->histogram, probe, tables, &probe->plan.measure);
}
