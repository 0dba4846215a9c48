#define NCURSES_WIDECHAR 1
#include "top/canvas.h"

#include <curses.h>
#include <wchar.h>

#include "base/memory.h"
#include "base/text.h"
#include "display.h"
#include "model/method_name.h"

#define DEFAULT (-1)

static const struct {
	short rich[2], basic[2]; // foreground and background, of 256 colours and of 8
	attr_t always, without_colour;
} styles[STYLE_COUNT] = {
	[STYLE_PLAIN] = { { DEFAULT, DEFAULT }, { DEFAULT, DEFAULT }, 0, 0 },
	[STYLE_FAINT] = { { 244, DEFAULT }, { DEFAULT, DEFAULT }, 0, A_DIM },
	[STYLE_STRONG] = { { DEFAULT, DEFAULT }, { DEFAULT, DEFAULT }, A_BOLD, 0 },
	[STYLE_ACCENT] = { { 208, DEFAULT }, { COLOR_YELLOW, DEFAULT }, 0, 0 },
	[STYLE_KERNEL] = { { 38, DEFAULT }, { COLOR_CYAN, DEFAULT }, 0, 0 },
	[STYLE_WARNING] = { { 203, DEFAULT }, { COLOR_RED, DEFAULT }, A_BOLD, 0 },
	[STYLE_BAND] = { { 252, 237 }, { COLOR_WHITE, COLOR_BLUE }, 0, A_UNDERLINE },
	[STYLE_SELECTED] = { { 16, 214 }, { COLOR_BLACK, COLOR_YELLOW }, 0, A_REVERSE },
	[STYLE_FLAME_ROOT] = { { 16, 146 }, { COLOR_BLACK, COLOR_WHITE }, 0, A_UNDERLINE },
	[STYLE_FLAME_INCOMPLETE] = { { 16, 204 }, { COLOR_WHITE, COLOR_RED }, 0, A_UNDERLINE },
	[STYLE_FLAME_MATCH] = { { 16, 213 }, { COLOR_BLACK, COLOR_MAGENTA }, 0, A_BOLD },
	[STYLE_FLAME_SELECTED] = { { 231, 25 }, { COLOR_WHITE, COLOR_BLUE }, A_BOLD, A_REVERSE },
	{ { 16, 209 }, { COLOR_BLACK, COLOR_YELLOW }, 0, A_UNDERLINE },
	{ { 16, 215 }, { COLOR_BLACK, COLOR_YELLOW }, 0, A_UNDERLINE },
	{ { 16, 216 }, { COLOR_BLACK, COLOR_YELLOW }, 0, A_UNDERLINE },
	{ { 16, 221 }, { COLOR_BLACK, COLOR_YELLOW }, 0, A_UNDERLINE },
	{ { 16, 74 }, { COLOR_BLACK, COLOR_CYAN }, 0, A_UNDERLINE },
	{ { 16, 110 }, { COLOR_BLACK, COLOR_CYAN }, 0, A_UNDERLINE },
	{ { 16, 116 }, { COLOR_BLACK, COLOR_CYAN }, 0, A_UNDERLINE },
	{ { 16, 117 }, { COLOR_BLACK, COLOR_CYAN }, 0, A_UNDERLINE },
};

void canvas_init(void)
{
	if (getenv("NO_COLOR") || !has_colors())
		return;
	start_color();
	use_default_colors();
	for (int style = 1; style < STYLE_COUNT; style++) {
		const short *colours = COLORS == 256 ? styles[style].rich : styles[style].basic;
		init_pair((short)style, colours[0], colours[1]);
	}
}

static void put(struct pen *pen, enum style style, const wchar_t *text, int length, int width)
{
	attr_set(styles[style].always | (COLORS ? 0 : styles[style].without_colour),
		 (short)(COLORS ? style : 0), NULL);
	if (length)
		mvaddnwstr(pen->y, pen->x, text, length);
	pen->x += width;
}

struct pen pen_at(int y)
{
	return (struct pen){ y, 0, COLS };
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen taken = { pen->y, pen->x,
			     pen->x + width < pen->end ? pen->x + width : pen->end };
	pen->x = taken.end;
	return taken;
}

void pen_write(struct pen *pen, enum style style, const char *format, ...)
{
	int room = pen->end - pen->x;
	if (room <= 0)
		return;
	va_list arguments;
	va_start(arguments, format);
	OWNED(free) char *bytes = string_vformat(format, arguments);
	va_end(arguments);
	OWNED(free) char *printable = text_printable(bytes);
	OWNED(free) wchar_t *text = memory_zeroed(strlen(printable) + 1, sizeof(*text));
	mbstowcs(text, printable, strlen(printable));

	int length = 0, width = 0;
	for (; text[length] && width <= room; length++) {
		// A leading combining mark would join the cell before the pen's span.
		if (wcwidth(text[length]) < (length ? 0 : 1))
			text[length] = L'?';
		width += wcwidth(text[length]);
	}
	if (width > room) {
		while (width >= room)
			width -= wcwidth(text[--length]);
		text[length++] = L'…';
		width++;
	}
	put(pen, style, text, length, width);
}

char *pen_fit_function(const struct pen *pen, const char *name, int spare)
{
	int room = pen->end - pen->x - spare;
	return method_name_fit(name, room > 0 ? (size_t)room : 0, display_length);
}

void pen_fill(struct pen *pen, enum style style)
{
	while (pen->x < pen->end)
		put(pen, style, L" ", 1, 1);
}

void pen_bar(struct pen *pen, enum style style, uint64_t part, uint64_t whole)
{
	static const wchar_t eighths[] = L"▏▎▍▌▋▊▉█";
	int64_t left = whole ? (int64_t)(8 * part * (uint64_t)(pen->end - pen->x) / whole) : 0;
	for (; left > 0 && pen->x < pen->end; left -= 8)
		put(pen, style, &eighths[left < 8 ? left - 1 : 7], 1, 1);
	pen_fill(pen, style);
}
