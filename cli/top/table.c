// The pages that are tables: functions, calls, processes and programs.
#include "base/memory.h"
#include "display.h"
#include "top/view.h"

// A narrower window leaves out the lesser columns.
#define WIDE 72
#define BAR_WIDTH 10

// A line of the table, which is the heading if it has no row.
struct line {
	struct pen pen;
	const struct row *row;
	bool is_selected;
};

static enum style style_on(const struct line *line, enum style style)
{
	return !line->row ? STYLE_BAND : line->is_selected ? STYLE_SELECTED : style;
}

// A negative width aligns to the left.
static void put_cell(struct line *line, int width, enum style style, const char *heading,
		     const char *text)
{
	struct pen cell = pen_take(&line->pen, abs(width));
	pen_write(&cell, style_on(line, style), "%*s", width > 0 ? width : 0,
		  line->row ? text : heading);
	pen_fill(&cell, style_on(line, style));
	pen_write(&line->pen, style_on(line, style), " ");
}

static enum style style_of(const struct row *row)
{
	return row->relation == RELATION_ITSELF			? STYLE_STRONG
	       : row->label && row->label->kind == LABEL_KERNEL ? STYLE_KERNEL
								: STYLE_PLAIN;
}

static void put_bar(struct line *line, const struct row *row, uint64_t part, uint64_t whole)
{
	struct pen bar = pen_take(&line->pen, BAR_WIDTH);
	pen_bar(&bar, style_on(line, style_of(row) == STYLE_KERNEL ? STYLE_KERNEL : STYLE_ACCENT),
		part, whole);
	pen_write(&line->pen, style_on(line, STYLE_PLAIN), " ");
}

static void put_function(struct line *line, const struct row *row, bool is_wide)
{
	static const char *const relations[] = { "", "called by ", "", "calls " };
	OWNED(free) char *name = row->label ? label_text(row->label) : NULL;
	int room = line->pen.end - line->pen.x, object_width = is_wide ? up_to(room / 3, 28) : 0;
	struct line cell = *line;
	cell.pen = pen_take(&line->pen, room - object_width);
	pen_write(&cell.pen, style_on(line, STYLE_FAINT), "%s", relations[row->relation]);
	OWNED(free) char *fitted = name ? pen_fit_function(&cell.pen, name, 1) : NULL;
	put_cell(&cell, cell.pen.x - cell.pen.end + 1, style_of(row), "FUNCTION", fitted);
	put_cell(line, -object_width, STYLE_FAINT, "OBJECT", row->label ? row->label->object : "");
}

static void put_process(struct line *line, const struct row *row, bool is_wide, int64_t now_ns)
{
	const struct tallied_process *process = row->process ?: &(struct tallied_process){ 0 };
	bool is_merged = !process->start_ns;
	OWNED(free) char *pid = is_merged ? string_copy("") : string_format("%u", process->pid);
	OWNED(free)
	char *state = is_merged ? string_copy("exited")
				: process_state(process->end_ns, process->wait_status,
						process->oom_killed);
	OWNED(free)
	char *command = is_merged ? string_format("%s (%s more, merged)", row->name,
						  display_count(process->count).text)
				  : string_copy(row->name);
	if (is_wide) {
		put_cell(line, 8, STYLE_PLAIN, "CPU", display_duration((int64_t)row->cpu_ns).text);
		put_cell(line, 8, STYLE_FAINT, "LIFE",
			 is_merged
				 ? ""
				 : display_duration((process->end_ns ?: now_ns) - process->start_ns)
					   .text);
	}
	put_cell(line, 7, STYLE_FAINT, "PID", pid);
	put_cell(line, -8,
		 process->wait_status ? STYLE_WARNING
		 : process->end_ns    ? STYLE_FAINT
				      : STYLE_PLAIN,
		 "STATE", state);

	// The start of a long command line seldom says what it works on.
	bool is_long =
		line->row && !is_merged && (int)strlen(command) > line->pen.end - line->pen.x;
	if (is_long)
		pen_write(&line->pen, style_on(line, STYLE_PLAIN), "%s  ", process->label);
	put_cell(line, line->pen.x - line->pen.end, is_long ? STYLE_FAINT : STYLE_PLAIN, "COMMAND",
		 command);
}

static void put_program(struct line *line, const struct row *row, bool is_wide)
{
	if (is_wide)
		put_cell(line, 8, STYLE_PLAIN, "CPU", display_duration((int64_t)row->cpu_ns).text);
	put_cell(line, 10, STYLE_PLAIN, "PROCESSES", display_count(row->process_count).text);
	if (is_wide)
		put_cell(line, 7, STYLE_FAINT, "RUNNING", display_count(row->running_count).text);
	put_cell(line, line->pen.x - line->pen.end, STYLE_PLAIN, "PROGRAM", row->name);
}

static void draw_line(const struct view *view, struct line line)
{
	const struct row *row = line.row ?: &(struct row){ .name = "" };
	enum page page = view->place.focus.page;
	uint64_t whole = view->picture.tree->nodes.items[0].total;
	bool is_wide = line.pen.end >= WIDE, has_total = page == PAGE_FUNCTIONS;
	bool is_by_total = has_total && view->lens.is_by_total;
	uint64_t samples = is_by_total ? row->total : row->samples;

	put_cell(&line, 7, STYLE_PLAIN,
		 !has_total    ? "SHARE"
		 : is_by_total ? "SELF"
			       : "*SELF",
		 display_percent((double)row->samples, (double)whole).text);
	if (has_total)
		put_cell(&line, 7, STYLE_PLAIN, is_by_total ? "*TOTAL" : "TOTAL",
			 display_percent((double)row->total, (double)whole).text);
	if (line.pen.end >= (page == PAGE_PROCESSES ? WIDE + 3 * BAR_WIDTH : WIDE)) {
		put_cell(&line, 9, STYLE_FAINT, "SAMPLES", display_count(samples).text);
		put_bar(&line, row, samples, whole);
	}
	if (page == PAGE_PROCESSES)
		put_process(&line, row, is_wide, view->progress.now_ns);
	else if (page == PAGE_PROGRAMS)
		put_program(&line, row, is_wide);
	else
		put_function(&line, row, is_wide);
}

static int selected_index(const struct view *view)
{
	array_each(row, view->picture.rows)
		if (row->identity == view->place.selected)
			return (int)(row - view->picture.rows.items);
	return 0;
}

const struct row *table_selected(const struct view *view)
{
	return view->picture.rows.count ? &view->picture.rows.items[selected_index(view)] : NULL;
}

void table_move(struct view *view, int rows)
{
	int index = up_to(selected_index(view) + rows, (int)view->picture.rows.count - 1);
	view->place.selected = index ? view->picture.rows.items[index].identity : 0;
}

void table_draw(struct view *view, struct area area)
{
	if (area.bottom - area.top > 1)
		draw_line(view, (struct line){ .pen = pen_at(area.top++) });
	int count = (int)view->picture.rows.count, selected = selected_index(view);
	int index = view->place.scroll =
		scroll_to(view->place.scroll, selected, count, area.bottom - area.top);
	for (int y = area.top; y < area.bottom && index < count; y++, index++)
		draw_line(view, (struct line){ pen_at(y), &view->picture.rows.items[index],
					       index == selected });
	if (!count) {
		struct pen pen = pen_at(area.top);
		pen_write(&pen, STYLE_FAINT,
			  *view->lens.search ? " Nothing matches." : " No samples.");
	}
}
