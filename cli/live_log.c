#include "live_log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "output.h"
#include "recording/output_rescue.h"

struct ember_error *live_log_open(struct live_log *log, struct scope *scope)
{
	TRY(user_create(scope->options.user, &log->user));
	TRY(output_open(log->path, scope->options.user, 0600, &log->file));
	struct stat status;
	if (log->file != stdout && fstat(fileno(log->file), &status) == 0 &&
	    S_ISREG(status.st_mode))
		log->whole_path = output_current_path(fileno(log->file));
	log->out = output_interruptible(log->file, &scope->relay);
	if (!log->out)
		return error_errno("cannot write the output");
	__fsetlocking(log->out, FSETLOCKING_BYCALLER);
	return NULL;
}

struct ember_error *live_log_rescue(struct live_log *log)
{
	int fd = fileno(log->file);
	if (!log->whole_path || output_path_leads_to(log->whole_path, fd))
		return NULL;

	CLEANUP(output_file_deinit) struct output_file file = OUTPUT_FILE_NONE;
	file.path = output_current_path(fd);
	if (!file.path) {
		WITH_RIGHTS_OF(log->user);
		OWNED(free) char *link = string_format("/proc/self/fd/%d", fd);
		CLEANUP(close_fd) int reader = open(link, O_RDONLY | O_CLOEXEC);
		if (reader < 0)
			return error_errno("%s was removed, and cannot be read back", log->path);
		file.path = string_copy(log->whole_path);
		TRY(output_rescue(&file, &(struct contents){ .fd = reader }));
	}
	say("%s was moved or removed; wrote %s", log->path, file.path);
	return NULL;
}

void live_log_close(struct live_log *log)
{
	free(log->whole_path);
	user_destroy(log->user);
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
	// The errno of an earlier failed write is gone, so write again to get it back.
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
