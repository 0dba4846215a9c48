#include "base/json.h"

#include "base/text.h"

json_t *json_text(const char *bytes)
{
	OWNED(free) char *text = bytes ? text_valid(bytes) : NULL;
	return text ? json_string_nocheck(text) : json_null();
}

json_t *json_texts(char *const *strings, size_t count)
{
	json_t *array = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, json_text(strings[i]));
	return array;
}

void json_write_text(const char *bytes, FILE *out)
{
	OWNED(json_decref) json_t *text = json_text(bytes);
	json_dumpf(text, out, JSON_ENCODE_ANY);
}
