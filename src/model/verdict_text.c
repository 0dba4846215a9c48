#include "model/verdict_text.h"

#include <inttypes.h>

#include "base/memory.h"

static char *describe_share(const struct shortfall *shortfall)
{
	double percent = 100 * shortfall->share;
	if (percent < 0)
		return NULL;
	char *text = percent < 0.001 ? string_copy("under 0.001%")
		     : percent < 10  ? string_format("%.2g%%", percent)
				     : string_format("%.0f%%", percent);
	if (shortfall->share_of)
		string_append(&text, " of %s", shortfall->share_of);
	return text;
}

static bool is_in_list(const struct shortfall *shortfall, enum shortfall_kind kind, bool is_serious)
{
	return shortfall->kind == kind && shortfall->is_serious == is_serious;
}

static bool is_first_with_cure(const struct verdict *verdict, const struct shortfall *shortfall)
{
	if (!shortfall->cure || shortfall->kind == SHORTFALL_NOTE)
		return false;
	for (const struct shortfall *other = verdict->shortfalls; other < shortfall; other++)
		if (is_in_list(other, shortfall->kind, shortfall->is_serious) && other->cure &&
		    strcmp(other->cure, shortfall->cure) == 0)
			return false;
	return true;
}

// Adds a clause that lists the shortfalls of one kind and weight, if there are any.
static void add_list(char **text, const char *opening, const struct verdict *verdict,
		     enum shortfall_kind kind, bool is_serious)
{
	bool is_first = true;
	each_shortfall(shortfall, verdict) {
		if (!is_in_list(shortfall, kind, is_serious))
			continue;
		if (is_first)
			string_append(text, "%s%s", *text ? "; " : "", opening);
		string_append(text, "%s%" PRIu64 " %s", is_first ? "" : ", ", shortfall->count,
			      shortfall->what);
		is_first = false;

		OWNED(free) char *aside = describe_share(shortfall);
		if (is_first_with_cure(verdict, shortfall))
			string_append(&aside, "%s%s", aside ? "; " : "", shortfall->cure);
		if (aside)
			string_append(text, " (%s)", aside);
	}
}

char *verdict_summary(const struct verdict *verdict)
{
	char *text = NULL;
	add_list(&text, "LOST ", verdict, SHORTFALL_LOSS, true);
	add_list(&text, text ? "also lost " : "lost only ", verdict, SHORTFALL_LOSS, false);
	if (verdict->is_unfinished)
		string_append(
			&text,
			"%scut short or still being made, so it lacks the costs of running processes, and has lines and inlined calls only after emberline symbolize",
			text ? "; " : "");
	if (!text && verdict_has(verdict, SHORTFALL_DISTURBANCE))
		text = string_copy("the profile is whole");
	add_list(&text, "WARNING: ", verdict, SHORTFALL_DISTURBANCE, true);
	return text ?: string_copy("nothing lost");
}

char *verdict_notes(const struct verdict *verdict)
{
	char *text = NULL;
	add_list(&text, "", verdict, SHORTFALL_NOTE, false);
	return text;
}

json_t *verdict_json(const struct verdict *verdict)
{
	static const char *const levels[] = { [EMBER_VERDICT_WHOLE] = "whole",
					      [EMBER_VERDICT_SLIGHT] = "slight",
					      [EMBER_VERDICT_SERIOUS] = "serious" };
	static const char *const kinds[] = { [SHORTFALL_LOSS] = "loss",
					     [SHORTFALL_DISTURBANCE] = "disturbance",
					     [SHORTFALL_NOTE] = "note" };
	json_t *shortfalls = json_array();
	each_shortfall(each, verdict)
		json_array_append_new(
			shortfalls,
			json_pack("{ss ss sb sI ss so ss?}", "counter", each->counter, "kind",
				  kinds[each->kind], "is_serious", each->is_serious, "count",
				  NUMBER(each->count), "what", each->what, "share",
				  each->share < 0 ? json_null() : json_real(each->share), "cure",
				  each->cure));
	OWNED(free) char *summary = verdict_summary(verdict);
	return json_pack("{ss ss sb so}", "level", levels[verdict->level], "summary", summary,
			 "finished", !verdict->is_unfinished, "shortfalls", shortfalls);
}
