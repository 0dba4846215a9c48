#include "progress_line.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "display.h"

#define DELAY (300 * MILLISECOND)
#define INTERVAL (100 * MILLISECOND)

static void replace(const char *text)
{
	struct winsize window;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
		return;
	OWNED(free) char *printable = text_printable(text);
	OWNED(free)
	char *shortened =
		display_shortened(printable, (window.ws_col > 1 ? window.ws_col : 80) - 1U);
	fprintf(stderr, "\r%s\033[K", shortened);
}

bool progress_line_is_slow(const struct progress_line *line)
{
	return monotonic_ns() - line->start_ns >= DELAY;
}

void progress_line_show(struct progress_line *line, const char *format, ...)
{
	if (!progress_line_is_slow(line) || monotonic_ns() - line->shown_ns < INTERVAL)
		return;
	line->shown_ns = monotonic_ns();

	va_list arguments;
	va_start(arguments, format);
	OWNED(free) char *text = string_vformat(format, arguments);
	va_end(arguments);
	replace(text);
}

void progress_line_clear(struct progress_line *line)
{
	if (line->shown_ns)
		replace("");
	line->shown_ns = 0;
}
