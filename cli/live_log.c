#include "live_log.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio_ext.h>
#include <string.h>

#include "output.h"

struct ember_error *live_log_open(struct live_log *log, const char *user_name)
{
	TRY(output_open(log->path, user_name, 0600, &log->file));
	log->out = output_interruptible(log->file);
	if (!log->out)
		return error_errno("cannot write the output");
	__fsetlocking(log->out, FSETLOCKING_BYCALLER);
	return NULL;
}

void live_log_close(struct live_log *log)
{
	if (log->out)
		fclose(log->out);
	if (log->file && log->file != stdout)
		fclose(log->file);
}

void live_log_end_line(struct live_log *log)
{
	if (__fpending(log->out) > PIPE_BUF / 4 * 3)
		fflush(log->out);
}

struct ember_error *live_log_flush(struct live_log *log, bool *is_closed)
{
	// An earlier write's errno is gone by now, but the same cause fails this one.
	if (ferror(log->out))
		fputc('\n', log->out);
	bool has_failed = fflush(log->out) != 0 || ferror(log->out);
	int code = errno;
	*is_closed = poll(&(struct pollfd){ .fd = fileno(log->file) }, 1, 0) > 0 ||
		     (has_failed && code == EINTR);
	if (has_failed && !*is_closed)
		return error_new(code, "cannot write %s: %s", log->path ?: "the output",
				 strerror(code));
	return NULL;
}
