// What the keys do, apart from those that end or stop emberline.
#include <curses.h>

#include "base/memory.h"
#include "top/view.h"

#define ESCAPE 033
#define DELETE 0177
#define FAR 1000000000
#define HISTORY_LIMIT 256

void view_take_picture(struct view *view)
{
	picture_deinit(&view->picture);
	view->picture =
		picture_take(view->tally, view->progress.now_ns, &view->place.focus, &view->lens);
}

static void turn_to(struct view *view, enum page page)
{
	struct bookmark *place = &view->place;
	place->focus.page = page;
	place->focus.function = place->zoom = place->selected = 0;
	place->scroll = 0;
	*place->function_name = *view->lens.search = '\0';
}

static void remember_place(struct view *view)
{
	if (view->history.count == HISTORY_LIMIT)
		array_remove(&view->history, 1);
	array_push(&view->history, view->place);
}

static void drill_down(struct view *view)
{
	struct bookmark *place = &view->place;
	if (place->focus.page == PAGE_FLAMES && place->zoom != place->selected) {
		remember_place(view);
		place->zoom = place->selected;
	}
	const struct row *row = table_selected(view);
	if (!row || row->relation == RELATION_ITSELF ||
	    (row->label && row->label->kind == LABEL_INCOMPLETE))
		return;

	place->selected = row->identity;
	remember_place(view);
	if (row->label && row->label->kind != LABEL_PROGRAM) {
		turn_to(view, PAGE_CALLS);
		place->focus.function = label_identity(row->label);
		snprintf(place->function_name, sizeof(place->function_name), "%s", row->name);
		return;
	}
	turn_to(view, PAGE_FUNCTIONS);
	if (row->process)
		place->focus.process = row->identity;
	else
		place->focus.program = row->label ? label_identity(row->label) : row->identity;
	if (row->process && row->process->pid)
		snprintf(place->focus_name, sizeof(place->focus_name), "%s (PID %u)",
			 row->process->name, row->process->pid);
	else if (row->process || !place->focus.process)
		snprintf(place->focus_name, sizeof(place->focus_name), "%s", row->name);
}

static void go_back(struct view *view)
{
	if (*view->lens.search)
		*view->lens.search = '\0';
	else if (view->history.count)
		view->place = array_pop(&view->history);
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

static void edit_search(struct view *view, int key)
{
	char *search = view->lens.search;
	size_t length = strlen(search);
	if (is_backspace(key)) {
		while (length && (search[--length] & 0xc0) == 0x80)
			;
	} else if (key == ESCAPE || key == CONTROL('u')) {
		length = 0;
	} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(view->lens.search)) {
		search[length++] = (char)key;
	}
	search[length] = '\0';
	view->is_searching = key != ESCAPE && !is_enter(key);
}

// Returns whether the key is one that moves.
static bool move_selection(struct view *view, int key)
{
	int page = view->body_height > 2 ? view->body_height - 2 : 1;
	const struct {
		int key, letter, down, across;
	} moves[] = {
		{ KEY_UP, 'k', -1, 0 },
		{ KEY_DOWN, 'j', 1, 0 },
		{ KEY_LEFT, 'h', 0, -1 },
		{ KEY_RIGHT, 'l', 0, 1 },
		{ KEY_PPAGE, CONTROL('b'), -page, 0 },
		{ KEY_NPAGE, CONTROL('f'), page, 0 },
		{ KEY_HOME, 'g', -FAR, 0 },
		{ KEY_END, 'G', FAR, 0 },
	};
	for (size_t i = 0; i < COUNT_OF(moves); i++) {
		if (key != moves[i].key && (key != moves[i].letter || view->is_searching))
			continue;
		if (view->place.focus.page == PAGE_OUTPUT)
			view->place.scroll = up_to(view->place.scroll - moves[i].down, FAR);
		else if (view->place.focus.page != PAGE_FLAMES)
			table_move(view, moves[i].down);
		else if (moves[i].down)
			flames_move_down(view, moves[i].down);
		else
			flames_move_across(view, moves[i].across);
		return true;
	}
	return false;
}

void view_press(struct view *view, int key)
{
	int pages = view->transcript ? PAGE_OUTPUT + 1 : PAGE_OUTPUT;
	int page =
		view->place.focus.page == PAGE_CALLS ? PAGE_FUNCTIONS : (int)view->place.focus.page;
	if (view->shows_help) {
		view->shows_help = false;
		return;
	}
	if (move_selection(view, key))
		return;

	if (view->is_searching)
		edit_search(view, key);
	else if (key >= '1' && key < '1' + pages)
		turn_to(view, key - '1');
	else if (key == '\t' || key == KEY_BTAB)
		turn_to(view, (page + (key == '\t' ? 1 : pages - 1)) % pages);
	else if (key == 'f')
		turn_to(view, PAGE_FLAMES);
	else if (is_enter(key))
		drill_down(view);
	else if (key == ESCAPE || is_backspace(key))
		go_back(view);
	else if (key == ' ' || key == 'p')
		view->is_paused = !view->is_paused;
	else if (key == 's')
		view->lens.is_by_total = !view->lens.is_by_total;
	else if (key == 'n')
		view->lens.shows_native = !view->lens.shows_native;
	else if (key == 'w')
		view->lens.is_recent = !view->lens.is_recent;
	else if (key == '/')
		view->is_searching = page != PAGE_OUTPUT;
	else if (key == '?' || key == KEY_F(1))
		view->shows_help = true;
	else
		return;
	view_take_picture(view);
}
