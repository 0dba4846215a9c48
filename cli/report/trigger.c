// The part of the report about what ended a recording, and what a flight recording left out.
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

static char *describe(const struct report *report)
{
	const struct trigger_mark *mark = &report->trigger;
	if (!mark->kind)
		return NULL;
	char *text = string_format("Triggered at %s by %s", display_duration(mark->time_ns).text,
				   mark->description);
	if (mark->duration_ns >= 0)
		string_append(&text, ", which took %s", display_duration(mark->duration_ns).text);
	return text;
}

void report_print_trigger(const struct report *report)
{
	const char *items = report->trigger.items;
	OWNED(free) char *text = describe(report);
	if (text)
		display_line("%s", text);
	if (items && strcmp(items, "{}") != 0)
		display_row("  %s", items);
	int64_t dropped_ns = reader_info_number(report->reader, "dropped_ns");
	if (dropped_ns > 0)
		display_line("This is the latest stretch; the %s before it were not kept.",
			     display_duration(dropped_ns).text);
}

static json_t *number_if(bool is_known, int64_t number)
{
	return is_known ? json_integer(number) : json_null();
}

json_t *report_trigger_json(const struct report *report)
{
	const struct trigger_mark *mark = &report->trigger;
	if (!mark->kind)
		return json_null();
	return json_pack("{so so sI so so so}", "kind", json_text(mark->kind), "description",
			 json_text(mark->description), "time_ns", NUMBER(mark->time_ns),
			 "process_id", number_if(mark->process, mark->process), "probe_event_id",
			 number_if(mark->call, mark->call), "duration_ns",
			 number_if(mark->duration_ns >= 0, mark->duration_ns));
}
