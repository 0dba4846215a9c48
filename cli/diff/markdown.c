// The comparison for a comment on a pull request.
#include "markdown.h"

#include "analysis/recorded_verdict.h"
#include "base/memory.h"
#include "diff/diff.h"

static void print_header(const char *what, const char *last_column)
{
	printf("\n| %s | Old | New | Change | %s |\n|---|--:|--:|--:|---|\n", what, last_column);
}

static void print_row(const char *name, int64_t unit_ns, const uint64_t amounts[SIDE_COUNT],
		      const char *note)
{
	struct change_figures figures = diff_figures(unit_ns, amounts);
	bool has_share = *figures.share.text;
	printf("| %s | %s | %s | %s%s%s%s | %s |\n", name, figures.old.text, figures.new.text,
	       figures.change.text, has_share ? " (" : "", figures.share.text, has_share ? ")" : "",
	       note ?: "");
}

static void print_steps(const struct differ *differ)
{
	size_t count = 0;
	for (int direction = 1; direction >= -1; direction -= 2) {
		OWNED_ARRAY struct step_change_list rows = diff_step_rows(differ, direction);
		array_each(row, rows) {
			if (!count++)
				print_header("Step", "What changed");
			OWNED(free) char *label = markdown_code((*row)->label);
			OWNED(free) char *details = diff_step_details(differ, *row, markdown_code);
			print_row(label, 1, (*row)->cpu_ns, details);
		}
	}
}

static void print_changes(const struct differ *differ, const char *what, const char *last_column,
			  struct change_array changes)
{
	size_t count = 0;
	for (int direction = 1; direction >= -1; direction -= 2) {
		OWNED_ARRAY struct change_array rows = diff_rows(differ, changes, direction);
		array_each(row, rows) {
			if (!count++)
				print_header(what, last_column);
			OWNED(free)
			char *name = row->object ? markdown_function(row->name)
						 : markdown_code(row->name);
			OWNED(free)
			char *object =
				row->object && *row->object ? markdown_code(row->object) : NULL;
			print_row(name, differ->comparison->unit_ns, row->amounts, object);
		}
	}
}

void diff_print_markdown(const struct differ *differ, const struct ember_error *failure)
{
	const struct comparison *comparison = differ->comparison;
	OWNED(free) char *redacted = redact_line(differ->redactor, comparison->titles[SIDE_NEW]);
	OWNED(free) char *title = markdown_code(redacted);
	printf("### Changes in %s\n", title);
	if (failure)
		markdown_warning(ember_error_message(failure));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		OWNED(free) char *warning = verdict_warning(differ->inputs[side].reader);
		OWNED(free)
		char *line = string_format("the %s recording: %s", side == SIDE_OLD ? "old" : "new",
					   warning ?: "");
		if (warning)
			markdown_warning(line);
	}
	if (!failure && comparison->endings[SIDE_OLD] != comparison->endings[SIDE_NEW])
		markdown_warning("the commands ended differently");
	if (differ->baseline_count > 1)
		printf("\nThe old one is the median of %zu, which have a spread of %.1f%%.\n",
		       differ->baseline_count, differ->spread);

	OWNED(free) char *event = comparison->unit_ns ? NULL : markdown_code(comparison->event);
	print_header("Total", "");
	print_row(event ?: diff_quantity(comparison), comparison->unit_ns, comparison->totals,
		  NULL);
	print_row("Wall time", 1, comparison->wall_ns, NULL);
	print_steps(differ);
	print_changes(differ, "Program", "", comparison->programs);
	print_changes(differ, diff_function_role(comparison), "In", comparison->functions);
}
