#include "top/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>

#include "base/memory.h"
#include "base/text.h"
#include "commands.h"
#include "display.h"

// At least this many lines are kept, and at most twice as many.
#define LINES_KEPT 10000
#define LINE_LIMIT 1024
#define TAB_WIDTH 8
// Enough reads to empty a pseudo-terminal, but bounded in case a leftover process keeps writing.
#define LAST_READS 64

// A pseudo-terminal, since through a pipe most programs would hold their output back.
struct ember_error *transcript_open(struct transcript *transcript, const struct user *user)
{
	struct winsize window = { 0 };
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	if (openpty(&transcript->fd, &transcript->command_fd, NULL, NULL, &window) < 0)
		return error_errno("cannot make a terminal for the command's output");
	fcntl(transcript->fd, F_SETFL, O_NONBLOCK);
	fcntl(transcript->fd, F_SETFD, FD_CLOEXEC);
	fcntl(transcript->command_fd, F_SETFD, FD_CLOEXEC);
	// So that it can open /dev/stdout.
	if (user && fchown(transcript->command_fd, user->uid, (gid_t)-1) < 0)
		return error_errno("cannot give the command a terminal for its output");
	return NULL;
}

void transcript_relay(struct transcript *transcript)
{
	char bytes[4096];
	close_fd(&transcript->command_fd);
	fcntl(transcript->fd, F_SETFL, 0);
	// Even if our own terminal has gone, the writers must not be left waiting.
	for (ssize_t size; (size = read(transcript->fd, bytes, sizeof(bytes))) > 0; fflush(stdout))
		fwrite(bytes, 1, (size_t)size, stdout);
}

static void forget_lines(struct transcript *transcript, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(transcript->finished.items[i]);
	if (count)
		array_remove_range(&transcript->finished, 0, count);
}

void transcript_deinit(struct transcript *transcript)
{
	forget_lines(transcript, transcript->finished.count);
	array_free(&transcript->finished);
	array_free(&transcript->unfinished);
	close_fd(&transcript->fd);
	close_fd(&transcript->command_fd);
}

size_t transcript_count(const struct transcript *transcript)
{
	return transcript->finished.count + !!transcript->unfinished.count;
}

char *transcript_line(const struct transcript *transcript, size_t index)
{
	return index < transcript->finished.count
		       ? string_copy(transcript->finished.items[index])
		       : text_of_bytes(transcript->unfinished.items ?: "",
				       transcript->unfinished.count);
}

static void finish_line(struct transcript *transcript)
{
	char *line = transcript_line(transcript, transcript->finished.count);
	array_push(&transcript->finished, line);
	array_clear(&transcript->unfinished);
	if (transcript->finished.count > 2 * LINES_KEPT) {
		forget_lines(transcript, LINES_KEPT);
		transcript->dropped += LINES_KEPT;
	}
}

static void add_character(struct transcript *transcript, unsigned char byte)
{
	// A line of progress overwrites itself.
	if (transcript->state == AFTER_RETURN)
		array_clear(&transcript->unfinished);
	transcript->state = IN_TEXT;
	// A long line is broken between characters, if it has any.
	if (transcript->unfinished.count >= LINE_LIMIT + ((byte & 0xc0) == 0x80 ? 3 : 0))
		finish_line(transcript);
	do
		array_push(&transcript->unfinished, byte == '\t' ? ' ' : (char)byte);
	while (byte == '\t' && transcript->unfinished.count % TAB_WIDTH);
}

// Escape sequences, which are mostly colours, are left out.
static void add_byte(struct transcript *transcript, unsigned char byte)
{
	if (byte == '\n') {
		finish_line(transcript);
		transcript->state = IN_TEXT;
	} else if (byte == '\r') {
		transcript->state = AFTER_RETURN;
	} else if (byte == '\033') {
		if (transcript->state == AFTER_RETURN)
			array_clear(&transcript->unfinished);
		transcript->state = AFTER_ESCAPE;
	} else if (transcript->state == AFTER_ESCAPE) {
		transcript->state = byte == '['	  ? IN_CONTROL_SEQUENCE
				    : byte == ']' ? IN_CONTROL_STRING
				    : byte < '0'  ? AFTER_ESCAPE
						  : IN_TEXT;
	} else if (transcript->state == IN_CONTROL_SEQUENCE) {
		transcript->state = byte >= '@' ? IN_TEXT : IN_CONTROL_SEQUENCE;
	} else if (transcript->state == IN_CONTROL_STRING) {
		transcript->state = byte == '\a' ? IN_TEXT : IN_CONTROL_STRING;
	} else {
		add_character(transcript, byte);
	}
}

bool transcript_read(struct transcript *transcript)
{
	unsigned char bytes[4096];
	ssize_t size = read(transcript->fd, bytes, sizeof(bytes));
	if (!size || (size < 0 && errno != EAGAIN))
		close_fd(&transcript->fd);
	for (ssize_t i = 0; i < size; i++)
		add_byte(transcript, bytes[i]);
	return size > 0;
}

void transcript_print(struct transcript *transcript, bool is_last)
{
	for (int i = 0; is_last && i < LAST_READS && transcript_read(transcript); i++)
		;
	if (is_last && transcript->unfinished.count)
		finish_line(transcript);
	array_each(line, transcript->finished)
		display_line("%s", *line);
	fflush(stdout);
	forget_lines(transcript, transcript->finished.count);
	if (is_last && transcript->dropped)
		say("the first %s lines of the command's output were not kept; for all, run sh -c 'COMMAND >FILE 2>&1'",
		    display_count(transcript->dropped).text);
}
