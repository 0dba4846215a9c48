// What is on the screen, and how keys change it.
#pragma once

#include "base/memory.h"
#include "model/verdict.h"
#include "top/canvas.h"
#include "top/picture.h"
#include "top/transcript.h"

#define CONTROL(letter) ((letter)&0x1f)

// How the capture is going.
struct progress {
	int64_t start_ns, now_ns;
	uint64_t samples, incomplete, lost;
	bool is_stopped;
	char command_ending[48]; // empty until it has ended
	struct verdict verdict;
};

// Somewhere that the user can go back to.
struct bookmark {
	struct focus focus;
	char focus_name[160], function_name[160];
	uint64_t zoom, selected; // identities; if `selected` is 0, the first item is selected
	int scroll; // the first row or depth that is shown; for output, counted from the end
};

struct view {
	const char *title;
	ARRAY(char *) notices;
	struct transcript *transcript; // NULL without a command

	struct tally *tally; // a copy, which stays as it is during a pause
	struct progress progress;
	struct picture picture;

	struct bookmark place;
	ARRAY(struct bookmark) history;
	struct lens lens;
	bool is_paused, is_searching, shows_help;
	int body_height; // when it was last drawn
};

// The lines from `top` down to, but without, `bottom`.
struct area {
	int top, bottom;
};

// Clamps `index` to the range from 0 to `last`. Gives 0 if `last` is negative.
static inline int up_to(int index, int last)
{
	return (int)clamp(index, 0, last > 0 ? last : 0);
}

// Scrolls as little as brings `position` into sight.
static inline int scroll_to(int scroll, int position, int count, int height)
{
	return up_to((int)clamp(scroll, position - height + 1, position), count - height);
}

void view_draw(struct view *view);
void view_press(struct view *view, int key);
void view_take_picture(struct view *view);

void table_draw(struct view *view, struct area area);
void table_move(struct view *view, int rows);
const struct row *table_selected(const struct view *view); // or NULL

void flames_draw(struct view *view, struct area area);
void flames_move_down(struct view *view, int depths);
void flames_move_across(struct view *view, int direction);
