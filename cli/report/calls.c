// The report's part for a metric of probed calls: how much each function of the program asked for.
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

#define FIGURES_WIDTH 24
#define FUNCTION_WIDTH 70

static struct figure amount(const struct metric *metric, uint64_t weight)
{
	return metric->call_weight == CALL_WEIGHT_TIME
		       ? display_duration(weight < ROW_NUMBER_LIMIT ? (int64_t)weight
								    : ROW_NUMBER_LIMIT)
		       : display_count(weight);
}

char *report_call_total(const struct report *report)
{
	const struct profile *profile = report->profile;
	const struct metric *metric = &profile->metric;
	char *text = string_format("%s call%s with stacks", display_count(profile->samples).text,
				   profile->samples == 1 ? "" : "s");
	if (metric->call_weight == CALL_WEIGHT_TIME)
		string_append(&text, " took %s", amount(metric, profile->weight).text);
	else if (metric->call_weight == CALL_WEIGHT_ITEM)
		string_append(&text, ", whose %s adds up to %s", metric->item,
			      amount(metric, profile->weight).text);
	OWNED(free) char *left_out = profile_left_out(profile);
	string_append(&text, "; %s incomplete%s%s",
		      display_count(profile_count(profile, STACK_INCOMPLETE)).text,
		      left_out ? "; " : "", left_out ?: "");
	return text;
}

void report_print_callers(const struct report *report)
{
	const struct metric *metric = &report->profile->metric;
	display_heading("%s, by the function that made the calls",
			metric->call_weight == CALL_WEIGHT_ONE	  ? "Count"
			: metric->call_weight == CALL_WEIGHT_TIME ? "Time"
								  : metric->item);
	for (size_t i = 0; i < SHOWN(report, report->hot.working); i++) {
		const struct hot_function *function = &report->hot.working.items[i];
		OWNED(free) char *text = label_text(function->label);
		OWNED(free)
		char *name = display_function(text, display_room(FIGURES_WIDTH, FUNCTION_WIDTH));
		display_row("%7s %14s  %-*s  %s",
			    display_percent((double)function->self, (double)report->profile->weight)
				    .text,
			    amount(metric, function->self).text, display_field(name, 40), name,
			    function->label->object);
	}
}
