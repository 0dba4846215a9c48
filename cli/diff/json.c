// The comparison for scripts. docs/viewing.md describes each field.
#include "base/json.h"
#include "analysis/recorded_verdict.h"
#include "base/memory.h"
#include "diff/diff.h"

static json_t *amounts_json(const uint64_t amounts[SIDE_COUNT])
{
	double percent = growth_percent(amounts);
	return json_pack("{sI sI sI so}", "old", (json_int_t)amounts[SIDE_OLD], "new",
			 (json_int_t)amounts[SIDE_NEW], "change",
			 (json_int_t)(amounts[SIDE_NEW] - amounts[SIDE_OLD]), "percent",
			 isfinite(percent) ? json_real(percent) : json_null());
}

static json_t *changes_json(const char *key, struct change_array changes)
{
	json_t *list = json_array();
	array_each(change, changes) {
		json_t *item = json_pack("{so so* sb}", key, json_text(change->name), "object",
					 change->object ? json_text(change->object) : NULL,
					 "is_noise", change->is_noise);
		json_object_update_new(item, amounts_json(change->amounts));
		json_array_append_new(list, item);
	}
	return list;
}

static json_t *texts_json(struct text_array texts)
{
	return json_texts((char *const *)texts.items, texts.count);
}

static json_t *id_json(uint32_t id)
{
	return id ? json_integer(id) : json_null();
}

static json_t *steps_json(const struct step_changes *steps)
{
	if (!steps)
		return json_null();
	json_t *list = json_array();
	array_each(step, steps->all) {
		const uint32_t *ids = step->processes;
		json_t *item = json_pack("{so so ss s{so so}}", "label", json_text(step->label),
					 "output", json_text(step->output), "status",
					 !ids[SIDE_OLD]	  ? "new"
					 : !ids[SIDE_NEW] ? "gone"
							  : "kept",
					 "process_id", "old", id_json(ids[SIDE_OLD]), "new",
					 id_json(ids[SIDE_NEW]));
		json_object_update_new(item, amounts_json(step->cpu_ns));
		json_object_update_new(item,
				       json_pack("{so s{so so} s{so so so}}", "max_rss_bytes",
						 amounts_json(step->memory_bytes), "options",
						 "added", texts_json(step->options.added),
						 "removed", texts_json(step->options.removed),
						 "inputs", "added", texts_json(step->inputs.added),
						 "removed", texts_json(step->inputs.removed),
						 "changed", texts_json(step->inputs.changed)));
		json_array_append_new(list, item);
	}
	return list;
}

static json_t *warning_json(const struct export_input *input)
{
	OWNED(free) char *warning = verdict_warning(input->reader);
	return warning ? json_text(warning) : json_null();
}

json_t *diff_json(const struct differ *differ)
{
	const struct comparison *comparison = differ->comparison;
	json_t *object = json_pack("{so so so so so s{so so} s{so so}}", "unit",
				   json_text(comparison->event ?: "ns"), "total",
				   amounts_json(comparison->totals), "wall_ns",
				   amounts_json(comparison->wall_ns), "programs",
				   changes_json("program", comparison->programs), "functions",
				   changes_json("function", comparison->functions), "warning",
				   "old", warning_json(&differ->inputs[SIDE_OLD]), "new",
				   warning_json(&differ->inputs[SIDE_NEW]), "ending", "old",
				   json_text(comparison->endings[SIDE_OLD] ?: ""), "new",
				   json_text(comparison->endings[SIDE_NEW] ?: ""));
	struct verdict old = verdict_of_recording(differ->inputs[SIDE_OLD].reader),
		       new = verdict_of_recording(differ->inputs[SIDE_NEW].reader);
	json_object_set_new(
		object, "verdict",
		json_pack("{so so}", "old", verdict_json(&old), "new", verdict_json(&new)));
	json_object_set_new(object, "baselines",
			    json_pack("{sI so sf}", "count", NUMBER(differ->baseline_count),
				      "median", json_text(differ->paths[SIDE_OLD]),
				      "spread_percent", differ->spread));
	json_object_set_new(object, "steps", steps_json(differ->steps));
	return object;
}

void diff_print_json(const struct differ *differ)
{
	OWNED(json_decref) json_t *object = diff_json(differ);
	json_dumpf(object, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	putchar('\n');
}
