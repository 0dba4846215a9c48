// The input is a probe spec, and also a condition.
#include "probe/spec/spec.h"

#include "fuzz.h"

static void check_error(struct ember_error *error)
{
	assert(!error || *ember_error_message(error));
	ember_error_destroy(error);
}

// The key of an item is itself an item, with the same key.
static void check_item(const struct item *item)
{
	OWNED(free) char *key = item_key(item);
	OWNED(free) char *text = string_format("kprobe:f:%s", key);
	if (strlen(text) > SPEC_LENGTH_LIMIT)
		return;
	CLEANUP(spec_deinit) struct spec again;
	assert(!spec_parse(text, &again) && again.items.count == 1);
	OWNED(free) char *same = item_key(&again.items.items[0]);
	assert(strcmp(key, same) == 0);
}

FUZZ_TARGET
{
	OWNED(free) char *text = strndup((const char *)input.at, size_of(input));
	CLEANUP(spec_deinit) struct spec spec;
	struct ember_error *error = spec_parse(text, &spec);
	array_each(item, ARRAY_IF(!error, spec.items))
		check_item(item);
	check_error(error);

	CLEANUP(conditions_free) struct condition_array conditions = { 0 };
	check_error(conditions_parse(text, &conditions));
}
