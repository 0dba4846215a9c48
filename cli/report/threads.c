// The table of threads, with which the report begins unless it is of a build.
#include "base/memory.h"
#include "base/text.h"
#include "display.h"
#include "markdown.h"
#include "report/report.h"

#define NAME_WIDTH 40
#define FUNCTION_WIDTH 48
#define SHOWN_KINDS 2
#define NAMED_GROUPS 6
// A smaller share of a thread's waits is not named.
#define NOTABLE_SHARE 0.02

// Such as "worker-* ×8", "java: C2 CompilerThre" or "server (compact)".
static char *group_label(const struct report *report, const struct thread_group *group)
{
	bool needs_program = report->findings.programs.count > 1 && !group->is_titled &&
			     strncmp(group->name, group->program, strlen(group->program)) != 0;
	OWNED(free)
	char *name = string_format("%s%s%s", needs_program ? group->program : "",
				   needs_program ? ": " : "", group->name);
	if (group->task) {
		OWNED(free) char *task = display_function(group->task, NAME_WIDTH / 2);
		string_append(&name, " (%s)", task);
	}
	OWNED(free) char *printable = text_printable(name);
	char *label = display_shortened(printable, NAME_WIDTH);
	if (group->threads.count > 1)
		string_append(&label, " ×%s", display_count(group->threads.count).text);
	return label;
}

static int whole_percent(double share)
{
	return share >= 1 ? 100 : share >= 0.99 ? 99 : (int)(100 * share + 0.5);
}

// Such as "lock 70%, poll 28%".
static char *describe_waits(const struct thread_times *times)
{
	char *text = string_copy("");
	struct thread_times left = *times;
	left.waited_ns[WAITED_UNKNOWN] = 0;
	for (size_t shown = 0; shown < SHOWN_KINDS; shown++) {
		enum wait_kind most = wait_kind_longest(left.waited_ns);
		double share = (double)left.waited_ns[most] / (double)(times->blocked_ns ?: 1);
		if (share >= NOTABLE_SHARE)
			string_append(&text, "%s%s %d%%", shown ? ", " : "",
				      wait_kind_traits(most)->name, whole_percent(share));
		left.waited_ns[most] = 0;
	}
	return text;
}

// Idle threads get rows only if there are no others.
static size_t count_rows(const struct report *report)
{
	const struct thread_group *groups = report->threads.groups.items;
	size_t count = 0;
	while (count < SHOWN(report, report->threads.groups) &&
	       groups[count].is_idle == groups[0].is_idle)
		count++;
	return count;
}

// Sums up the groups that have no row and are idle, or those that are not. Gives NULL for none.
static char *describe_rest(const struct report *report, bool are_idle,
			   char *(*quote)(const char *text))
{
	OWNED(free) char *names = NULL;
	uint64_t groups = 0, threads = 0, cpu_ns = 0;
	for (size_t i = count_rows(report); i < report->threads.groups.count; i++) {
		const struct thread_group *group = &report->threads.groups.items[i];
		if (group->is_idle != are_idle)
			continue;
		threads += group->threads.count;
		cpu_ns += group->times.cpu_ns;
		if (groups++ >= NAMED_GROUPS)
			continue;
		OWNED(free) char *label = group_label(report, group);
		OWNED(free) char *quoted = quote(label);
		string_append(&names, "%s%s", names ? ", " : "", quoted);
	}
	if (!threads)
		return NULL;
	return string_format("%s %s, with %s of CPU time: %s%s", display_count(threads).text,
			     are_idle ? "idle" : "more", display_duration((int64_t)cpu_ns).text,
			     names, groups > NAMED_GROUPS ? ", …" : "");
}

// What a reader must know about the columns, or NULL.
static const char *caveat(const struct report *report)
{
	if (selection_cuts_time(&report->selection))
		return report->threads.has_waits
			       ? "The times on a CPU and waiting for one are of the threads' whole lives."
			       : "These times are of the threads' whole lives.";
	if (report->threads.has_waits)
		return NULL;
	for (size_t i = 0; i < count_rows(report); i++) {
		const struct thread_times *times = &report->threads.groups.items[i].times;
		if (times->blocked_ns > times->cpu_ns + times->runnable_ns)
			return "To see why they were blocked, and who woke them, record with --off-cpu.";
	}
	return NULL;
}

struct cells {
	char *label, *waits;
	struct figure cpu, runnable, throttled, blocked;
};

static struct cells cells_of(const struct report *report, const struct thread_group *group)
{
	return (struct cells){ group_label(report, group),
			       describe_waits(&group->times),
			       display_duration((int64_t)group->times.cpu_ns),
			       display_duration((int64_t)(group->times.runnable_ns -
							  group->times.throttled_ns)),
			       display_duration((int64_t)group->times.throttled_ns),
			       display_duration((int64_t)group->times.blocked_ns) };
}

static void cells_deinit(struct cells *cells)
{
	free(cells->label);
	free(cells->waits);
}

void report_print_threads(const struct report *report)
{
	const struct thread_group *groups = report->threads.groups.items;
	size_t count = count_rows(report);
	if (!count)
		return;
	int label_width = (int)strlen("Threads"), waits_width = 0;
	bool has_functions = false;
	for (size_t i = 0; i < count; i++) {
		CLEANUP(cells_deinit) struct cells cells = cells_of(report, &groups[i]);
		label_width = (int)clamp((int64_t)display_length(cells.label) + 2, label_width, 99);
		waits_width = (int)clamp((int64_t)strlen(cells.waits), waits_width, 99);
		has_functions |= !!groups[i].hottest.function;
	}

	int quota_width = report->findings.throttled_ns ? 10 : 0;
	display_heading("%-*s %9s %9s%*s %9s  %-*s%s", label_width, "Threads", "on a CPU",
			"runnable", quota_width, quota_width ? "throttled" : "", "blocked",
			waits_width ? waits_width + 2 : 0, waits_width ? "why" : "",
			has_functions ? "hottest function" : "");
	for (size_t i = 0; i < count; i++) {
		CLEANUP(cells_deinit) struct cells cells = cells_of(report, &groups[i]);
		OWNED(free)
		char *hottest = display_function(groups[i].hottest.function ?: "", FUNCTION_WIDTH);
		if (groups[i].hottest.function)
			string_append(&hottest, " %d%%", whole_percent(groups[i].hottest.share));
		display_row("  %-*s %9s %9s%*s %9s  %-*s%s",
			    display_field(cells.label, label_width - 2), cells.label,
			    cells.cpu.text, cells.runnable.text, quota_width,
			    quota_width ? cells.throttled.text : "", cells.blocked.text,
			    waits_width ? waits_width + 2 : 0, cells.waits, hottest);
	}
	for (int are_idle = 0; are_idle <= 1; are_idle++) {
		OWNED(free) char *rest = describe_rest(report, are_idle, string_copy);
		if (rest)
			display_row("  %s", rest);
	}
	if (caveat(report))
		display_line("  %s", caveat(report));
}

void report_print_threads_markdown(const struct report *report)
{
	if (!count_rows(report))
		return;
	bool has_quota = report->findings.throttled_ns;
	printf("\n#### Threads\n\n| Thread | On a CPU | Waiting for one |%s Blocked | Why | Hottest function |\n|---|--:|--:|%s--:|---|---|\n",
	       has_quota ? " Throttled |" : "", has_quota ? "--:|" : "");
	for (size_t i = 0; i < count_rows(report); i++) {
		const struct thread_group *group = &report->threads.groups.items[i];
		CLEANUP(cells_deinit) struct cells cells = cells_of(report, group);
		OWNED(free) char *label = markdown_code(cells.label);
		OWNED(free)
		char *hottest =
			group->hottest.function ? markdown_function(group->hottest.function) : NULL;
		printf("| %s | %s | %s |", label, cells.cpu.text, cells.runnable.text);
		if (has_quota)
			printf(" %s |", cells.throttled.text);
		printf(" %s | %s | %s |\n", cells.blocked.text, cells.waits, hottest ?: "");
	}
	for (int are_idle = 0; are_idle <= 1; are_idle++) {
		OWNED(free) char *rest = describe_rest(report, are_idle, markdown_code);
		if (rest)
			printf("\nAnd %s.\n", rest);
	}
	if (caveat(report))
		printf("\n%s\n", caveat(report));
}

json_t *report_threads_json(const struct report *report)
{
	const struct thread_table *table = &report->threads;
	json_t *list = json_array();
	array_each(group, table->groups) {
		json_t *tids = json_array(), *reasons = json_object();
		array_each(id, group->threads)
			json_array_append_new(tids, json_integer(table->rows.items[*id].tid));
		for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
			if (group->times.waited_ns[kind])
				json_object_set_new(
					reasons, wait_kind_traits(kind)->name,
					json_integer(NUMBER(group->times.waited_ns[kind])));
		json_array_append_new(
			list, json_pack("{so so so sI sI sI sI sI so so sb so}", "name",
					json_text(group->name), "program",
					json_text(group->program), "task", json_text(group->task),
					"count", NUMBER(group->threads.count), "cpu_ns",
					NUMBER(group->times.cpu_ns), "runnable_ns",
					NUMBER(group->times.runnable_ns), "throttled_ns",
					NUMBER(group->times.throttled_ns), "blocked_ns",
					NUMBER(group->times.blocked_ns), "reasons", reasons,
					"hottest_function", json_text(group->hottest.function),
					"is_idle", group->is_idle, "tids", tids));
	}
	return list;
}
