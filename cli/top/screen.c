// The frame around a page, and the pages that are plain text.
#include <curses.h>

#include "base/clock.h"
#include "base/memory.h"
#include "display.h"
#include "model/verdict_text.h"
#include "top/view.h"

static void draw_title(const struct view *view, struct pen pen)
{
	const struct progress *progress = &view->progress;
	pen_write(&pen, STYLE_ACCENT, " emberline ");
	if (view->is_paused)
		pen_write(&pen, STYLE_SELECTED, " PAUSED ");
	else
		pen_write(&pen, STYLE_STRONG, "%s", progress->is_stopped ? "finished" : "live");
	if (*progress->command_ending)
		pen_write(&pen, STYLE_STRONG, " (%s)", progress->command_ending);
	pen_write(&pen, STYLE_PLAIN, " %s",
		  display_duration(progress->now_ns - progress->start_ns).text);
	pen_write(&pen, STYLE_FAINT, "  %s", view->title);
}

static void draw_counts(const struct view *view, struct pen pen)
{
	const struct progress *progress = &view->progress;
	uint64_t running = 0, exited = 0;
	map_each(process, view->tally->processes)
		*(process->end_ns ? &exited : &running) += process->count;
	pen_write(&pen, STYLE_PLAIN, " %s samples, ", display_count(progress->samples).text);
	pen_write(&pen, progress->incomplete ? STYLE_ACCENT : STYLE_PLAIN, "%s incomplete, ",
		  display_count(progress->incomplete).text);
	const struct shortfall *lost = verdict_find(&progress->verdict, "samples.lost");
	pen_write(&pen, lost && lost->is_serious ? STYLE_WARNING : STYLE_PLAIN, "%s lost",
		  display_count(progress->lost).text);
	if (view->tally->rare_samples)
		pen_write(&pen, STYLE_ACCENT, ", %s merged as rare",
			  display_count(view->tally->rare_samples).text);
	pen_write(&pen, STYLE_FAINT, "   processes: ");
	pen_write(&pen, STYLE_PLAIN, "%s running, %s exited", display_count(running).text,
		  display_count(exited).text);
}

static void draw_tabs(const struct view *view, struct pen pen)
{
	static const char *const names[] = { "Functions", "Processes", "Programs", "Flames",
					     "Output" };
	enum page current =
		view->place.focus.page == PAGE_CALLS ? PAGE_FUNCTIONS : view->place.focus.page;
	bool is_wide = pen.end >= 64;
	for (enum page page = 0; page < (view->transcript ? PAGE_OUTPUT + 1 : PAGE_OUTPUT); page++)
		pen_write(&pen, page == current ? STYLE_SELECTED : STYLE_PLAIN, " %d %s%s",
			  page + 1, is_wide || page == current ? names[page] : "",
			  is_wide || page == current ? " " : "");
	uint64_t count = view->transcript
				 ? view->transcript->dropped + transcript_count(view->transcript)
				 : 0;
	if (count)
		pen_write(&pen, STYLE_ACCENT, "(%s line%s)", display_count(count).text,
			  count == 1 ? "" : "s");
}

static void draw_trail(const struct view *view, struct pen pen)
{
	const struct bookmark *place = &view->place;
	if (place->focus.page == PAGE_OUTPUT) {
		if (view->transcript->dropped)
			pen_write(&pen, STYLE_WARNING, " The first %s lines were not kept.",
				  display_count(view->transcript->dropped).text);
		pen_write(&pen, STYLE_FAINT, " This is printed when you quit.");
		return;
	}
	if (view->lens.is_recent)
		pen_write(&pen, STYLE_ACCENT, " last %d s", RECENT_SECONDS);
	else
		pen_write(&pen, STYLE_FAINT, " since the start");
	const char *steps[] = { place->focus_name, place->function_name,
				place->zoom ? "zoomed" : "" };
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		if (*steps[i])
			pen_write(&pen, STYLE_STRONG, " › %s", steps[i]);
	if (*view->lens.search)
		pen_write(&pen, STYLE_ACCENT, "  matching '%s'", view->lens.search);
	if (view->picture.hides_native &&
	    (place->focus.page == PAGE_FUNCTIONS || place->focus.page == PAGE_CALLS))
		pen_write(&pen, STYLE_FAINT,
			  "  (native code counts towards its callers; n shows it)");
}

static void draw_keys(const struct view *view, struct pen pen)
{
	if (view->is_searching) {
		pen_write(&pen, STYLE_STRONG, " /%s▏", view->lens.search);
		pen_write(&pen, STYLE_FAINT, "  Enter keeps it, Esc clears it");
		return;
	}
	enum page page = view->place.focus.page;
	bool has_samples = page != PAGE_OUTPUT;
	const char *keys[][2] = {
		{ "q", "quit" },
		{ "?", "help" },
		{ "Enter", page == PAGE_FLAMES ? "zoom"
			   : has_samples       ? "open"
					       : NULL },
		{ "Esc", view->history.count || *view->lens.search ? "back" : NULL },
		{ "Space", view->is_paused ? "resume" : "pause" },
		{ "/", has_samples ? "search" : NULL },
		{ "w", has_samples ? "window" : NULL },
		{ "s", page == PAGE_FUNCTIONS ? "sort" : NULL },
		{ "Tab", "next page" },
	};
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (!keys[i][1])
			continue;
		if ((int)(strlen(keys[i][0]) + strlen(keys[i][1])) + 2 > pen.end - pen.x)
			break;
		pen_write(&pen, STYLE_ACCENT, " %s", keys[i][0]);
		pen_write(&pen, STYLE_FAINT, " %s", keys[i][1]);
		pen_take(&pen, 1);
	}
}

static void draw_help(struct area area)
{
	static const char *const keys[][2] = {
		{ "1-5, Tab", "turn to a page; f is the flames" },
		{ "arrows, hjkl", "move; also PgUp, PgDn, Home and End" },
		{ "Enter", "on a function: its callers, and what it calls" },
		{ "", "on a process or a program: only its samples, on every page" },
		{ "", "on a flame: zoom in" },
		{ "Esc, Backspace", "go back" },
		{ "/", "search for part of a name" },
		{ "s", "sort by SELF (in the function) or TOTAL (with its calls)" },
		{ "n", "list the native code under interpreted and JIT functions" },
		{ "w", "count since the start, or only the latest seconds" },
		{ "Space, p", "pause the picture; sampling goes on" },
		{ "Ctrl-Z", "suspend emberline and the command" },
		{ "Ctrl-L", "draw everything again" },
		{ "q, Ctrl-C", "quit, and interrupt the command" },
	};
	for (size_t i = 0; i < COUNT_OF(keys) && area.top < area.bottom; i++) {
		struct pen pen = pen_at(area.top++);
		pen_write(&pen, STYLE_ACCENT, " %14s  ", keys[i][0]);
		pen_write(&pen, STYLE_PLAIN, "%s", keys[i][1]);
	}
}

static void draw_output(struct view *view, struct area area)
{
	int count = (int)transcript_count(view->transcript), height = area.bottom - area.top;
	view->place.scroll = up_to(view->place.scroll, count - height);
	int index = up_to(count - height - view->place.scroll, count);
	for (int y = area.top; y < area.bottom && index < count; y++, index++) {
		OWNED(free) char *line = transcript_line(view->transcript, (size_t)index);
		struct pen pen = pen_at(y);
		pen_write(&pen, STYLE_PLAIN, "%s", line);
	}
}

static void draw_remark(struct area *area, enum style style, const char *text)
{
	if (!*text || area->bottom - area->top < 4)
		return;
	struct pen pen = pen_at(area->top++);
	pen_write(&pen, style, " %s", text);
}

static void draw_verdict(struct area *area, const struct verdict *verdict)
{
	if (verdict->level == EMBER_VERDICT_WHOLE)
		return;
	OWNED(free) char *summary = verdict_summary(verdict);
	draw_remark(area, verdict->level == EMBER_VERDICT_SERIOUS ? STYLE_WARNING : STYLE_FAINT,
		    summary);
}

// In a short window, the lines around the page are left out, the least needed first.
void view_draw(struct view *view)
{
	struct area area = { 0, LINES };
	erase();
	if (LINES >= 5)
		draw_title(view, pen_at(area.top++));
	if (LINES >= 2)
		draw_counts(view, pen_at(area.top++));
	if (LINES >= 4)
		draw_keys(view, pen_at(--area.bottom));
	if (LINES >= 8)
		draw_tabs(view, pen_at(area.top++));
	if (LINES >= 10)
		draw_trail(view, pen_at(area.top++));
	array_each(notice, view->notices)
		draw_remark(&area, STYLE_WARNING, *notice);
	draw_verdict(&area, &view->progress.verdict);

	view->body_height = area.bottom - area.top;
	if (view->shows_help)
		draw_help(area);
	else if (view->place.focus.page == PAGE_OUTPUT)
		draw_output(view, area);
	else if (view->place.focus.page == PAGE_FLAMES)
		flames_draw(view, area);
	else
		table_draw(view, area);
	refresh();
}
