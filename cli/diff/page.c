// The comparison as an HTML page: the figures of the JSON, in the words of the text.
#include "base/memory.h"
#include "diff/diff.h"
#include "export/diff_page.h"

static json_t *side_json(const struct differ *differ, enum side side)
{
	const char *title = differ->comparison->titles[side];
	OWNED(free) char *redacted = differ->redactor ? redact_line(differ->redactor, title) : NULL;
	OWNED(free) char *source = diff_source(differ, side);
	OWNED(free) char *left_out = profile_left_out(differ->inputs[side].profile);
	return json_pack("{so so so}", "source", json_text(source), "title",
			 json_text(redacted ?: title), "leftOut", json_text(left_out));
}

static json_t *steps_json(const struct differ *differ)
{
	if (!differ->steps)
		return json_null();
	json_t *details = json_array();
	array_each(step, differ->steps->all) {
		OWNED(free) char *text = diff_step_details(differ, step, string_copy);
		json_array_append_new(details, json_text(text ?: ""));
	}
	return json_pack("{so sf sb}", "details", details, "least", diff_least_step_change(differ),
			 "isUncertain", differ->steps->is_uncertain);
}

struct ember_error *diff_write_page(const struct differ *differ, const struct ember_error *failure,
				    FILE *out)
{
	const struct comparison *comparison = differ->comparison;
	OWNED(json_decref) json_t *findings = diff_json(differ);
	OWNED(json_decref)
	json_t *wording = json_pack(
		"{so so so so sI ss sb sb so so}", "old", side_json(differ, SIDE_OLD), "new",
		side_json(differ, SIDE_NEW), "quantity", json_text(diff_quantity(comparison)),
		"gated", json_text(differ_measure(differ)), "unitNs", NUMBER(comparison->unit_ns),
		"role", diff_function_role(comparison), "haveSamples", comparison->have_samples,
		"areTotalsExact", !comparison->event, "failure",
		json_text(failure ? ember_error_message(failure) : NULL), "steps",
		steps_json(differ));
	return diff_page_write(comparison, findings, wording, out);
}
