#include "display.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/method_name.h"

// Combining marks beyond this many on one character count as cells, so that shortened text is short
// in bytes too.
#define MARK_LIMIT 4

// Three significant digits.
static struct figure with_unit(double value, const char *unit)
{
	struct figure figure;
	double size = value < 0 ? -value : value;
	int decimals = !size || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, value, unit);
	return figure;
}

struct figure display_duration(int64_t nanoseconds)
{
	int64_t seconds = nanoseconds / SECOND;
	struct figure figure;
	if (seconds >= 3600)
		snprintf(figure.text, sizeof(figure.text), "%" PRId64 "h%02" PRId64 "m",
			 seconds / 3600, seconds / 60 % 60);
	else if (seconds >= 100)
		snprintf(figure.text, sizeof(figure.text), "%" PRId64 "m%02" PRId64 "s",
			 seconds / 60, seconds % 60);
	else if (seconds)
		figure = with_unit((double)nanoseconds / SECOND, "s");
	else if (nanoseconds >= MILLISECOND || !nanoseconds)
		figure = with_unit((double)nanoseconds / MILLISECOND, "ms");
	else if (nanoseconds >= MICROSECOND)
		figure = with_unit((double)nanoseconds / MICROSECOND, "us");
	else
		snprintf(figure.text, sizeof(figure.text), "%" PRId64 " ns", nanoseconds);
	return figure;
}

struct figure display_bytes(int64_t bytes)
{
	static const char *const units[] = { "kB", "MB", "GB", "TB" };
	double value = (double)bytes / 1000;
	size_t unit = 0;
	for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
		value /= 1000;
	return with_unit(value, units[unit]);
}

struct figure display_count(uint64_t count)
{
	struct figure figure = { 0 };
	char digits[24], *out = figure.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return figure;
}

struct figure display_percent(double part, double whole)
{
	struct figure figure = { "100%" };
	double percent = whole > 0 ? 100 * part / whole : 0;
	if (percent < 100)
		snprintf(figure.text, sizeof(figure.text), "%.1f%%",
			 percent > 99.9 ? 99.9 : percent);
	return figure;
}

// Gives 0 for a mark that joins the character before it.
static int cells_of(uint32_t code)
{
	if (code < 0x80)
		return 1;
	// The process stays in the C locale, so that patterns match bytes.
	static locale_t unicode;
	unicode = unicode ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	locale_t usual = uselocale(unicode);
	int cells = wcwidth((wchar_t)code);
	uselocale(usual);
	return cells < 0 ? 1 : cells;
}

// Steps over a character and its marks, and returns how many cells of a terminal they take.
static size_t take_glyph(const char **text)
{
	uint32_t code;
	*text += text_decode(*text, &code) ?: 1;
	int cells = cells_of(code);
	for (int marks = 0; marks < MARK_LIMIT; marks++) {
		size_t size = text_decode(*text, &code);
		if (!size || cells_of(code))
			break;
		*text += size;
	}
	return (size_t)cells ?: 1;
}

// How many bytes from the start of `text` fit into `room` cells.
static size_t bytes_of(const char *text, size_t room)
{
	const char *end = text, *next = text;
	for (size_t used = 0; *next && (used += take_glyph(&next)) <= room;)
		end = next;
	return (size_t)(end - text);
}

size_t display_length(const char *text)
{
	size_t cells = 0;
	while (*text)
		cells += take_glyph(&text);
	return cells;
}

int display_field(const char *text, int width)
{
	return width + (int)(strlen(text) - display_length(text));
}

char *display_shortened(const char *text, unsigned width)
{
	size_t left = display_length(text);
	if (left <= width)
		return string_copy(text);
	const char *tail = text;
	while (left > width / 2)
		left -= take_glyph(&tail);
	return string_format("%.*s…%s", (int)bytes_of(text, (width - 1) / 2), text, tail);
}

char *display_function(const char *name, unsigned width)
{
	OWNED(free) char *fitted = method_name_fit(name, width, display_length);
	return display_shortened(fitted, width);
}

unsigned display_room(unsigned used, unsigned most)
{
	enum {
		LEAST = 16
	};
	struct winsize window;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || !window.ws_col)
		return most;
	// The last cell is for the mark of a row that is cut.
	return (unsigned)clamp((int64_t)window.ws_col - used - 1, LEAST, most);
}

char *display_column(const char *text, unsigned width)
{
	OWNED(free) char *printable = text_printable(text);
	OWNED(free) char *shortened = display_shortened(printable, width);
	return string_format("%-*s", display_field(shortened, (int)width), shortened);
}

__attribute__((format(printf, 3, 0))) static void print_line(bool is_bold, bool may_cut,
							     const char *format, va_list arguments)
{
	OWNED(free) char *raw = string_vformat(format, arguments);
	OWNED(free) char *line = text_printable(raw);

	struct winsize window;
	bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0;
	bool is_cut =
		may_cut && is_terminal && window.ws_col && line[bytes_of(line, window.ws_col)];
	if (is_cut)
		line[bytes_of(line, window.ws_col - 1U)] = '\0';
	is_bold &= is_terminal && !getenv("NO_COLOR");
	printf("%s%s%s%s\n", is_bold ? "\033[1m" : "", line, is_cut ? "…" : "",
	       is_bold ? "\033[0m" : "");
}

void display_line(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line(false, false, format, arguments);
	va_end(arguments);
}

void display_row(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_line(false, true, format, arguments);
	va_end(arguments);
}

void display_heading(const char *format, ...)
{
	putchar('\n');
	va_list arguments;
	va_start(arguments, format);
	print_line(true, false, format, arguments);
	va_end(arguments);
}
