// Pyroscope and Parca each take JSON, with a pprof profile for every series.
#include <resolv.h>

#include "agent/backend.h"
#include "base/json.h"
#include "base/memory.h"
#include "export/pprof.h"

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct label_pair *)left)->name,
		      ((const struct label_pair *)right)->name);
}

static json_t *labels_json(const struct series *series)
{
	OWNED_ARRAY ARRAY(struct label_pair) sorted = { 0 };
	array_push(&sorted, (struct label_pair){ "__name__", "process_cpu" });
	array_each(label, series->labels)
		array_push(&sorted, *label);
	array_sort(&sorted, by_name);
	json_t *labels = json_array();
	array_each(label, sorted)
		json_array_append_new(
			labels, json_pack("{ss ss}", "name", label->name, "value", label->value));
	return labels;
}

static struct ember_error *encode(const struct profile *profile, struct series_array request,
				  bool is_parca, struct byte_array *ret)
{
	// The title may be a command line.
	struct profile untitled = *profile;
	untitled.title = "emberline";
	OWNED(json_decref) json_t *body = json_pack("{s[]}", "series");
	array_each(series, request) {
		OWNED_ARRAY struct byte_array bytes = { 0 };
		TRY(pprof_encode(&untitled, series->entries.items, series->entries.count, &bytes));
		size_t size = bytes.count / 3 * 4 + 5;
		OWNED(free) char *base64 = memory_resize(NULL, size);
		b64_ntop(bytes.items, bytes.count, base64, size);
		json_t *labels = is_parca ? json_pack("{so}", "labels", labels_json(series))
					  : labels_json(series);
		json_array_append_new(json_object_get(body, "series"),
				      json_pack("{so s[{ss}]}", "labels", labels, "samples",
						"rawProfile", base64));
	}
	if (is_parca)
		json_object_set_new(body, "normalized", json_true());
	size_t size = json_dumpb(body, NULL, 0, JSON_COMPACT);
	json_dumpb(body, (char *)array_extend(ret, size), size, JSON_COMPACT);
	return NULL;
}

static struct ember_error *encode_pyroscope(const struct profile *profile,
					    struct series_array request, struct byte_array *ret)
{
	return encode(profile, request, false, ret);
}

static struct ember_error *encode_parca(const struct profile *profile, struct series_array request,
					struct byte_array *ret)
{
	return encode(profile, request, true, ret);
}

const struct backend pyroscope_backend = { .name = "pyroscope",
					   .path = "/push.v1.PusherService/Push",
					   .headers = { "Content-Type: application/json" },
					   .encode = encode_pyroscope };

const struct backend parca_backend = { .name = "parca",
				       .path = "/api/profiles/writeraw",
				       .headers = { "Content-Type: application/json" },
				       .encode = encode_parca };
