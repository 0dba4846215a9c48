#include <limits.h>

#include "base/clock.h"
#include "base/memory.h"
#include "diff/diff.h"
#include "model/method_name.h"

// A step is listed if it changed by this part of the whole.
#define NOTABLE_PART 200
#define FIGURES_WIDTH 48
#define NAMED_ITEMS 3
#define ITEM_WIDTH 60

static struct figure display_amount(int64_t unit_ns, uint64_t amount)
{
	if (!unit_ns)
		return display_count(amount);
	return display_duration(unit_ns == 1 ? (int64_t)amount : microseconds_ns(amount));
}

struct change_figures diff_figures(int64_t unit_ns, const uint64_t amounts[SIDE_COUNT])
{
	uint64_t old = amounts[SIDE_OLD], new = amounts[SIDE_NEW];
	struct change_figures figures = { .old = display_amount(unit_ns, old),
					  .new = display_amount(unit_ns, new) };
	snprintf(figures.change.text, sizeof(figures.change.text), "%c%.30s", new < old ? '-' : '+',
		 display_amount(unit_ns, new < old ? old - new : new - old).text);
	if (old && new)
		snprintf(figures.share.text, sizeof(figures.share.text), "%+.1f%%",
			 growth_percent(amounts));
	else if (old || new)
		figures.share = old ? (struct figure){ "gone" } : (struct figure){ "new" };
	return figures;
}

struct change_array diff_rows(const struct differ *differ, struct change_array changes,
			      int direction)
{
	struct change_array rows = { 0 };
	for (size_t i = 0; i < changes.count && rows.count < differ->rows; i++) {
		const struct change *change =
			&changes.items[direction > 0 ? i : changes.count - 1 - i];
		if (!change->is_noise && change_growth(change->amounts) * direction > 0)
			array_push(&rows, *change);
	}
	return rows;
}

double diff_least_step_change(const struct differ *differ)
{
	return (double)differ->comparison->totals[SIDE_OLD] / NOTABLE_PART;
}

struct step_change_list diff_step_rows(const struct differ *differ, int direction)
{
	struct step_change_list rows = { 0 };
	// A single step would only repeat the totals.
	size_t count = differ->steps && differ->steps->all.count > 1 ? differ->steps->all.count : 0;
	double least = diff_least_step_change(differ);
	for (size_t i = 0; i < count && rows.count < differ->rows; i++) {
		const struct step_change *step =
			&differ->steps->all.items[direction > 0 ? i : count - 1 - i];
		if (change_growth(step->cpu_ns) * direction > least)
			array_push(&rows, step);
	}
	return rows;
}

// Names the first few. Of paths, the project's own come first.
static void add_items(char **details, const char *what, struct text_array items,
		      const char *directory, char *(*quote)(const char *text))
{
	size_t named = 0;
	for (int wants_system = 0; wants_system <= 1; wants_system++) {
		array_each(item, items) {
			if (named == NAMED_ITEMS ||
			    (*directory && path_is_of_system(directory, *item)) != wants_system)
				continue;
			OWNED(free)
			char *shortened =
				display_shortened(path_from(directory, *item), ITEM_WIDTH);
			OWNED(free) char *quoted = quote(shortened);
			if (named++)
				string_append(details, ", %s", quoted);
			else
				string_append(details, "%s%s %s", *details ? "; " : "", what,
					      quoted);
		}
	}
	if (items.count > named)
		string_append(details, " and %s more", display_count(items.count - named).text);
}

char *diff_step_details(const struct differ *differ, const struct step_change *step,
			char *(*quote)(const char *text))
{
	enum {
		NOTABLE_MEMORY_PERCENT = 10
	};
	char *details = NULL;
	const uint64_t *memory = step->memory_bytes;
	if (memory[SIDE_OLD] && memory[SIDE_NEW] &&
	    fabs(growth_percent(memory)) > NOTABLE_MEMORY_PERCENT)
		details = string_format("memory from %s to %s",
					display_bytes((int64_t)memory[SIDE_OLD]).text,
					display_bytes((int64_t)memory[SIDE_NEW]).text);
	const char *directory = differ->steps->directory;
	add_items(&details, "now with", step->options.added, "", quote);
	add_items(&details, "without", step->options.removed, "", quote);
	add_items(&details, "changed:", step->inputs.changed, directory, quote);
	add_items(&details, "now reads", step->inputs.added, directory, quote);
	add_items(&details, "no longer reads", step->inputs.removed, directory, quote);
	return details;
}

static void print_row(int64_t unit_ns, const uint64_t amounts[SIDE_COUNT], const char *name,
		      const char *object)
{
	struct change_figures figures = diff_figures(unit_ns, amounts);
	OWNED(free)
	char *fitted = method_name_fit(name, display_room(FIGURES_WIDTH, UINT_MAX), display_length);
	bool has_object = object && *object;
	display_row("%11s %11s %12s %9s  %s%s%s%s", figures.old.text, figures.new.text,
		    figures.change.text, figures.share.text, object ? fitted : name,
		    has_object ? " (" : "", object ?: "", has_object ? ")" : "");
}

static void print_changes(const struct differ *differ, const char *what,
			  struct change_array changes, int direction)
{
	OWNED_ARRAY struct change_array rows = diff_rows(differ, changes, direction);
	if (rows.count)
		display_heading("%ss that %s", what, direction > 0 ? "grew" : "shrank");
	array_each(row, rows)
		print_row(differ->comparison->unit_ns, row->amounts, row->name, row->object);
}

static void print_steps(const struct differ *differ, int direction)
{
	OWNED_ARRAY struct step_change_list rows = diff_step_rows(differ, direction);
	if (rows.count)
		display_heading("Steps that %s%s", direction > 0 ? "grew" : "shrank",
				differ->steps->is_uncertain
					? "; events were lost, so their inputs may be wrong"
					: "");
	array_each(row, rows) {
		print_row(1, (*row)->cpu_ns, (*row)->label, NULL);
		OWNED(free) char *details = diff_step_details(differ, *row, string_copy);
		if (details)
			display_line("      %s", details);
	}
}

// A folder may have less than was asked for, so it is described by the time that was read.
char *diff_source(const struct differ *differ, enum side side)
{
	const struct export_input *input = &differ->inputs[side];
	char *source = string_copy(differ->paths[side]);
	if (reader_info_number(input->reader, "intervals")) {
		char start[64];
		time_t seconds = reader_info_number(input->reader, "start_unix_ns") / SECOND;
		strftime(start, sizeof(start), "%F %T", localtime_r(&seconds, &(struct tm){ 0 }));
		string_append(&source, ", %s from %s",
			      display_duration(input->processes->duration_ns).text, start);
	}
	return source;
}

static void print_side(const struct differ *differ, enum side side)
{
	OWNED(free) char *source = diff_source(differ, side);
	display_row("%s: %s, of %s  [%s]", side == SIDE_OLD ? "old" : "new", source,
		    differ->comparison->titles[side],
		    differ->comparison->endings[side] ?: "no command");
}

void diff_print_text(const struct differ *differ)
{
	const struct comparison *comparison = differ->comparison;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		print_side(differ, side);
	if (differ->baseline_count > 1)
		display_line("The old one is the median of %zu, whose %s has a spread of %.1f%%.",
			     differ->baseline_count, differ_measure(differ), differ->spread);
	display_heading("%11s %11s %12s", "old", "new", "change");
	print_row(comparison->unit_ns, comparison->totals, diff_quantity(comparison), NULL);
	print_row(1, comparison->wall_ns, "wall time", NULL);
	for (int direction = 1; direction >= -1; direction -= 2)
		print_steps(differ, direction);
	for (int direction = 1; direction >= -1; direction -= 2)
		print_changes(differ, "Program", comparison->programs, direction);
	for (int direction = 1; direction >= -1; direction -= 2)
		print_changes(differ, diff_function_role(comparison), comparison->functions,
			      direction);

	uint64_t noisy = 0;
	array_each(change, comparison->functions)
		noisy += change->is_noise;
	display_line("%s", "");
	if (comparison->have_samples)
		display_line("%s of %s functions differ by no more than the noise of sampling.",
			     display_count(noisy).text,
			     display_count(comparison->functions.count).text);
	else
		display_line("Functions are compared only if both recordings have samples.");
}
