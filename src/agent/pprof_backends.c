// Pyroscope and Parca each take JSON, with a pprof profile for every series.
#include <resolv.h>

#include "agent/backend.h"
#include "base/json.h"
#include "base/memory.h"
#include "export/pprof.h"

static json_t *labels_json(const struct request *request, const struct series *series)
{
	OWNED_ARRAY struct label_pair_array sorted = { 0 };
	size_t before = 0;
	array_each(label, series->labels) {
		array_push(&sorted, *label);
		before += strcmp(label->name, "__name__") < 0;
	}
	array_insert(
		&sorted, before,
		(struct label_pair){ "__name__", request->has_waits ? "off_cpu" : "process_cpu" });
	json_t *labels = json_array();
	array_each(label, sorted)
		json_array_append_new(
			labels, json_pack("{ss ss}", "name", label->name, "value", label->value));
	return labels;
}

static struct ember_error *encode(const struct request *request, bool is_parca,
				  struct byte_array *ret)
{
	// The title may be a command line.
	struct profile untitled = *request->profile;
	untitled.title = "emberline";
	OWNED(json_decref) json_t *body = json_pack("{s[]}", "series");
	array_each(series, request->series) {
		untitled.start_unix_ns = series->time_unix_ns;
		OWNED_ARRAY struct byte_array bytes = { 0 };
		TRY(pprof_encode(&untitled, series->entries.items, series->entries.count, &bytes));
		size_t size = bytes.count / 3 * 4 + 5;
		OWNED(free) char *base64 = memory_resize(NULL, size);
		b64_ntop(bytes.items, bytes.count, base64, size);
		json_t *labels = is_parca
					 ? json_pack("{so}", "labels", labels_json(request, series))
					 : labels_json(request, series);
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

static struct ember_error *encode_pyroscope(const struct request *request, struct byte_array *ret)
{
	return encode(request, false, ret);
}

static struct ember_error *encode_parca(const struct request *request, struct byte_array *ret)
{
	return encode(request, true, ret);
}

// Only a few answers find fault with the request itself. A wrong address or token can be put right.
static enum answer_kind judge_failure(long status)
{
	if (status == 400 || status == 409 || status == 413 || status == 415 || status == 422)
		return ANSWER_REFUSED;
	return status == 500 ? ANSWER_SERVER_ERROR : ANSWER_NOT_NOW;
}

const struct backend pyroscope_backend = { .name = "pyroscope",
					   .path = "/push.v1.PusherService/Push",
					   .headers = { "Content-Type: application/json" },
					   .encode = encode_pyroscope,
					   .judge_failure = judge_failure };

const struct backend parca_backend = { .name = "parca",
				       .path = "/api/profiles/writeraw",
				       .headers = { "Content-Type: application/json" },
				       .encode = encode_parca,
				       .judge_failure = judge_failure };
