// What threads waited for and who woke them, in sentences.
#include "base/memory.h"
#include "display.h"
#include "markdown.h"
#include "report/report.h"

#define FUNCTION_WIDTH 48
#define PATH_STEP_WIDTH 36
#define NAMED_KINDS 4
#define NAMED_IDLE_SITES 3
// A waker with less of a cause's time than this has its share beside it, and the next one's.
#define SOLE_WAKER_SHARE 0.9

// Puts a name from the recording into a form for the output, which the caller frees.
typedef char *name_quoter(const char *name);

static char *plain_name(const char *name)
{
	return display_function(name, FUNCTION_WIDTH);
}

static char *name_waker(const struct wait_finding *cause, const struct cause_waker *waker,
			name_quoter *quote)
{
	static const char *const enders[] = {
#define X(constant, mark, words) words,
		WAIT_ENDERS(X)
#undef X
	};
	const char *function = waker->key.function, *program = waker->key.program;
	if (!function && !program)
		return string_copy(enders[waker->key.ender]);
	char *name = quote(function ?: program);
	if (function && program && program != cause->key.program) {
		OWNED(free) char *quoted = quote(program);
		string_append(&name, " of %s", quoted);
	}
	return name;
}

static void append_ending(char **sentence, const struct wait_finding *cause, name_quoter *quote)
{
	const struct wait_kind_traits *kind = wait_kind_traits(cause->key.kind);
	const struct cause_waker *first = cause->wakers.items;
	OWNED(free) char *name = name_waker(cause, first, quote);
	switch ((enum wait_ender)first->key.ender) {
	case ENDED_UNKNOWN:
		return;
	case ENDED_NEVER:
		string_append(sentence, ", and was still waiting at the end");
		break;
	case ENDED_BY_TIMER:
		if (cause->key.kind == WAITED_SLEEP)
			return;
		string_append(sentence, " until a timer woke it");
		break;
	case ENDED_BY_INTERRUPT:
	case ENDED_BY_KERNEL:
	case ENDED_BY_SIGNAL:
	case ENDED_BY_OUTSIDER: // which may have sent a signal
		string_append(sentence, " until %s woke it", name);
		break;
	case ENDED_BY_THREAD:
		string_append(sentence, " %s %s %s", kind->conjunction, name, kind->ending);
		break;
	}

	double total = 0;
	array_each(waker, cause->wakers)
		total += (double)waker->blocked_ns;
	if (cause->wakers.count > 1 && (double)first->blocked_ns < SOLE_WAKER_SHARE * total) {
		OWNED(free) char *second = name_waker(cause, first + 1, quote);
		string_append(sentence, " (%.0f%% of it; %s %.0f%%)",
			      100 * (double)first->blocked_ns / total, second,
			      100 * (double)first[1].blocked_ns / total);
	}
}

static bool has_telling_waker(const struct wait_finding *cause)
{
	return cause->wakers.count && cause->key.kind != WAITED_GIL;
}

// Such as "serve waited 1.20 s for a lock that compact released".
static char *describe_cause(const struct wait_finding *cause, name_quoter *quote)
{
	char *sentence = quote(cause->key.function ?: cause->key.program);
	string_append(&sentence, " waited %s%s", display_duration((int64_t)cause->blocked_ns).text,
		      wait_kind_traits(cause->key.kind)->awaited);
	if (has_telling_waker(cause))
		append_ending(&sentence, cause, quote);
	if (cause->gil_holder) {
		OWNED(free) char *holder = quote(cause->gil_holder);
		string_append(&sentence, ", while %s ran the most", holder);
	}
	return sentence;
}

// Such as "; lock 1.20 s, sleep 300 ms", of the threads that are not idle.
static char *describe_totals(const struct wait_findings *causes)
{
	char *text = NULL;
	uint64_t left_ns[WAIT_KIND_COUNT];
	memcpy(left_ns, causes->waited_ns, sizeof(left_ns));
	left_ns[WAITED_UNKNOWN] = 0;
	for (size_t shown = 0; shown < NAMED_KINDS; shown++) {
		enum wait_kind most = wait_kind_longest(left_ns);
		if (left_ns[most])
			string_append(&text, "%s%s %s", shown ? ", " : "; ",
				      wait_kind_traits(most)->name,
				      display_duration((int64_t)left_ns[most]).text);
		left_ns[most] = 0;
	}
	return text ?: string_copy("");
}

// Idle threads get rows only if there are no others, as in a service that hangs.
static size_t count_rows(const struct report *report)
{
	const struct wait_finding *all = report->causes.all.items;
	size_t count = 0;
	while (count < SHOWN(report, report->causes.all) &&
	       (all[count].rank < CAUSE_SLIGHT || all[count].rank == all[0].rank))
		count++;
	return count;
}

// Gives NULL if there were none, or if they have the rows.
static char *describe_idle(const struct report *report, name_quoter *quote)
{
	const struct wait_findings *causes = &report->causes;
	if (!causes->idle_ns || causes->all.items[0].rank == CAUSE_IDLE)
		return NULL;
	char *text = string_format("Idle threads waited %s, in",
				   display_duration((int64_t)causes->idle_ns).text);
	size_t count = 0;
	array_each(cause, causes->all) {
		if (cause->rank != CAUSE_IDLE || count++ >= NAMED_IDLE_SITES)
			continue;
		OWNED(free) char *name = quote(cause->key.function ?: cause->key.program);
		string_append(&text, "%s %s", count > 1 ? "," : "", name);
		if (cause->key.kind != WAITED_UNKNOWN)
			string_append(&text, " (%s)", wait_kind_traits(cause->key.kind)->name);
	}
	if (count > NAMED_IDLE_SITES)
		string_append(&text, " and %s more", display_count(count - NAMED_IDLE_SITES).text);
	return text;
}

static void print_path(const char *role, const char *program, const struct usual_path *path)
{
	OWNED(free) char *line = NULL;
	for (size_t depth = 0; depth < SITE_PATH_DEPTH && path->calls[depth]; depth++) {
		OWNED(free) char *name = display_function(path->calls[depth], PATH_STEP_WIDTH);
		string_append(&line, "%s%s", depth ? " < " : "", name);
	}
	if (line && program)
		display_row("      %-6s  %s: %s", role, program, line);
}

static bool has_goroutines(const struct profile *profile)
{
	array_each(frame, profile->frames)
		if (frame->lines.count &&
		    strcmp(frame->lines.items->function, "runtime.mcall") == 0)
			return true;
	return false;
}

void report_print_waits(const struct report *report)
{
	const struct profile *waits = report->waiting.profile;
	if (!waits || !waits->samples)
		return;
	uint64_t complete = profile_count(waits, STACK_COMPLETE),
		 incomplete = profile_count(waits, STACK_INCOMPLETE);
	OWNED(free) char *totals = describe_totals(&report->causes);
	display_heading("Blocked: %s, with %s of stacks complete%s",
			display_duration(microseconds_ns(waits->weight)).text,
			display_percent((double)complete, (double)(complete + incomplete)).text,
			totals);
	for (size_t i = 0; i < count_rows(report); i++) {
		const struct wait_finding *cause = &report->causes.all.items[i];
		OWNED(free) char *sentence = describe_cause(cause, plain_name);
		display_line("  %s", sentence);
		print_path("waiter", cause->key.program, &cause->path);
		if (has_telling_waker(cause))
			print_path("waker", cause->wakers.items->key.program,
				   &cause->wakers.items->path);
	}
	OWNED(free) char *idle = describe_idle(report, plain_name);
	if (idle)
		display_row("  %s", idle);
	if (has_goroutines(waits))
		display_line(
			"  These are waits of threads. A goroutine that Go has parked holds none, and is not seen.");
}

void report_print_waits_markdown(const struct report *report)
{
	if (!count_rows(report))
		return;
	OWNED(free) char *totals = describe_totals(&report->causes);
	printf("\n#### Blocked: %s%s\n\n",
	       display_duration(microseconds_ns(report->waiting.profile->weight)).text, totals);
	for (size_t i = 0; i < count_rows(report); i++) {
		OWNED(free)
		char *sentence = describe_cause(&report->causes.all.items[i], markdown_function);
		printf("- %s.\n", sentence);
	}
	OWNED(free) char *idle = describe_idle(report, markdown_function);
	if (idle)
		printf("\n%s.\n", idle);
}

static json_t *calls_json(const struct usual_path *path)
{
	json_t *calls = json_array();
	for (size_t depth = 0; depth < SITE_PATH_DEPTH && path->calls[depth]; depth++)
		json_array_append_new(calls, json_text(path->calls[depth]));
	return calls;
}

static json_t *wakers_json(const struct report *report, const struct wait_finding *cause)
{
	static const char *const kinds[] = {
		[ENDED_UNKNOWN] = "unknown",	    [ENDED_NEVER] = "still_open",
		[ENDED_BY_THREAD] = "thread",	    [ENDED_BY_TIMER] = "timer",
		[ENDED_BY_INTERRUPT] = "interrupt", [ENDED_BY_KERNEL] = "kernel",
		[ENDED_BY_OUTSIDER] = "outside",    [ENDED_BY_SIGNAL] = "signal",
	};
	json_t *list = json_array();
	for (size_t i = 0; i < SHOWN(report, cause->wakers); i++) {
		const struct cause_waker *waker = &cause->wakers.items[i];
		json_array_append_new(list, json_pack("{ss so so so sI}", "waker",
						      kinds[waker->key.ender], "program",
						      json_text(waker->key.program), "function",
						      json_text(waker->key.function), "calls",
						      calls_json(&waker->path), "blocked_ns",
						      NUMBER(waker->blocked_ns)));
	}
	return list;
}

json_t *report_causes_json(const struct report *report)
{
	json_t *list = json_array();
	for (size_t i = 0; i < SHOWN(report, report->causes.all); i++) {
		const struct wait_finding *cause = &report->causes.all.items[i];
		json_array_append_new(list, json_pack("{so so so ss sI sb so so}", "program",
						      json_text(cause->key.program), "function",
						      json_text(cause->key.function), "calls",
						      calls_json(&cause->path), "reason",
						      wait_kind_traits(cause->key.kind)->name,
						      "blocked_ns", NUMBER(cause->blocked_ns),
						      "is_idle", cause->key.is_idle, "gil_holder",
						      json_text(cause->gil_holder), "wakers",
						      wakers_json(report, cause)));
	}
	return list;
}
