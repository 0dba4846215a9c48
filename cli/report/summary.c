// The head of the report: what was recorded, and how far it can be trusted.
#include "analysis/labels.h"
#include "analysis/recorded_verdict.h"
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

static void print_stack_quality(const struct profile *profile)
{
	uint64_t complete = profile_count(profile, STACK_COMPLETE),
		 incomplete = profile_count(profile, STACK_INCOMPLETE);
	const struct metric *metric = &profile->metric;
	OWNED(free)
	char *rate =
		metric->source.period
			? string_format("with a period of %s",
					display_count((uint64_t)metric->source.period).text)
			: string_format("at %s Hz",
					display_count((uint64_t)metric->source.frequency).text);
	display_line(
		"%s sample%s of %s %s: %s of stacks complete, %s incomplete, %s kernel only; %s unwound by BPF alone",
		display_count(profile->samples).text, profile->samples == 1 ? "" : "s",
		metric->label, rate,
		display_percent((double)complete, (double)(complete + incomplete)).text,
		display_count(incomplete).text,
		display_count(profile_count(profile, STACK_KERNEL_ONLY)).text,
		display_percent((double)profile->in_kernel, (double)profile->samples).text);
	if (!metric->counts_samples)
		display_line("  They stand for %s %s, which the shares below are of.",
			     display_count(profile->weight).text, metric->label);
	array_each(outcome, profile->outcomes)
		if (outcome->class == STACK_INCOMPLETE && outcome->samples)
			display_line("  %s %s: %s", display_count(outcome->samples).text,
				     outcome->name, outcome->advice);
}

static void print_other_events(const struct report *report)
{
	const struct metric *metric = &report->profile->metric;
	OWNED(free) char *others = NULL;
	array_each(source, reader_sources(report->reader))
		if (source_is_event(source) && source->id != metric->source.id)
			string_append(&others, "%s%s", others ? ", " : "", source->name);
	OWNED(free) char *of_calls = metric->call_weight ? NULL : metric_list_calls(report->reader);
	if (of_calls)
		string_append(&others, "%s%s", others ? ", " : "", of_calls);
	OWNED(free) char *shortened = others ? display_shortened(others, 200) : NULL;
	if (others && metric->is_sampled)
		display_line("  Also recorded, for --metric: %s", shortened);
}

static void print_problems(const struct report *report)
{
	enum {
		SHOWN_PROBLEMS = 3
	};
	size_t count = 0;
	// Each process's generated code is an object of its own.
	const struct profile_object *last = report->profile->objects.items;
	array_each(object, report->profile->objects) {
		if (!*object->problem ||
		    (object->problem == last->problem && object->path == last->path))
			continue;
		last = object;
		if (count++ < SHOWN_PROBLEMS)
			display_line("  %s: %s", object->path, object->problem);
	}
	if (count > SHOWN_PROBLEMS)
		display_line("  and %zu more: see the objects view", count - SHOWN_PROBLEMS);
	if (reader_info(report->reader, "warning"))
		display_line("  %s", reader_info(report->reader, "warning"));
}

static void print_missing_scripts(const struct report *report)
{
	static const char *const reasons[][2] = {
		{ "interpreted.unknown_version",
		  "their interpreter, or its version, is not known" },
		{ "interpreted.unknown_generator", "the version of their runtime is not known" },
		{ "interpreted.unnamed",
		  "a process had ended, or moved on, before their names were read" },
		{ "interpreted.too_early", "they were taken before their runtime was known" },
		{ "interpreted.unreadable", "the interpreter's memory could not be read" },
	};
	for (size_t i = 0; i < COUNT_OF(reasons); i++) {
		uint64_t count = (uint64_t)reader_counter(report->reader, reasons[i][0]);
		if (count > report->profile->samples / 100)
			display_line("  %s stacks lack managed frames: %s",
				     display_count(count).text, reasons[i][1]);
	}
	uint64_t estimated = (uint64_t)reader_counter(report->reader, "interpreted.estimated");
	if (estimated > report->profile->samples / 100)
		display_line(
			"  In %s stacks the innermost inlined Java method is a guess: run java with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
			display_count(estimated).text);
}

static void print_totals(const struct report *report, const struct verdict *verdict)
{
	const struct findings *findings = &report->findings;
	OWNED(free) char *notes = NULL;
	const struct {
		uint64_t count;
		const char *what;
	} kinds[] = {
		{ findings->failed_count, "failed" },
		{ findings->earlier_count, "began earlier" },
		{ findings->running_count, "still running" },
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (kinds[i].count)
			string_append(&notes, "%s%s %s", notes ? ", " : " (",
				      display_count(kinds[i].count).text, kinds[i].what);

	OWNED(free)
	char *quota =
		findings->throttled_ns
			? string_format(", %s held back by a CPU quota",
					display_duration((int64_t)findings->throttled_ns).text)
			: NULL;
	display_line(
		"%s; %s process%s%s%s; %s of CPU time, %s waiting for a CPU%s",
		display_duration(report->cores.span_ns).text, display_count(findings->count).text,
		findings->count == 1 ? "" : "es", notes ?: "", notes ? ")" : "",
		display_duration((int64_t)findings->cpu_ns).text,
		display_duration((int64_t)(findings->runnable_ns - findings->throttled_ns)).text,
		quota ?: "");
	uint64_t events = (uint64_t)reader_counter(report->reader, "events.total");
	OWNED(free) char *summary = verdict_summary(verdict);
	display_line("%s event%s; %s", display_count(events).text, events == 1 ? "" : "s", summary);
}

void report_print_summary(const struct report *report)
{
	const struct profile *profile = report->profile;
	OWNED(free) char *title = display_shortened(profile->title, 200);
	struct verdict verdict = verdict_of_recording(report->reader);
	uint32_t command = report->findings.command;
	if (command) {
		OWNED(free) char *ending = process_ending(report->processes, command);
		string_append(&title, "  [%s]", ending);
	}
	display_line("%s", title);
	OWNED(free) char *period = recording_describe_period(report->reader);
	if (period)
		display_line("%s", period);
	report_print_trigger(report);
	print_totals(report, &verdict);

	OWNED(free) char *calls = profile->metric.call_weight ? report_call_total(report) : NULL;
	if (calls)
		display_line("%s", calls);
	else if (profile->samples && profile->metric.is_sampled)
		print_stack_quality(profile);
	else if (profile->metric.source.id && profile->metric.is_sampled)
		display_line(
			"No samples of %s: too little was done. If anything ran, a higher -F or a lower -c takes more.",
			profile->metric.label);
	print_other_events(report);
	if (profile->samples && !reader_info_number(report->reader, "symbolized"))
		display_line("It was recorded without names; emberline symbolize adds them.");
	print_problems(report);
	print_missing_scripts(report);
	OWNED(free) char *notes = verdict_notes(&verdict);
	if (notes)
		display_line("  Too little to matter: %s", notes);

	OWNED(free) char *hint = report_hint(report);
	for (char *sentence, *rest = hint; (sentence = strsep(&rest, "\n"));)
		display_line("%s", sentence);
}
