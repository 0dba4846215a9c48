// The public export: a whole recording, in one of the formats of src/export.
#include "export/export.h"

#include <errno.h>
#include <fcntl.h>

struct ember_error *ember_export(const char *recording, const char *format_name, int fd)
{
	const struct export_format *format = export_format_named(format_name);
	if (!format)
		return error_new(EINVAL, "there is no format '%s'; choose from %s", format_name,
				 export_format_names);
	struct selection everything = { 0 };
	CLEANUP(export_input_deinit) struct export_input input = { 0 };
	TRY(export_input_load(recording, &everything,
			      format->traits & FORMAT_SHOWS_TIME ? EXPORT_TIMELINE : EXPORT_STACKS,
			      &input));

	CLEANUP(close_fd) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	OWNED(fclose) FILE *out = copy < 0 ? NULL : fdopen(copy, "w");
	if (!out)
		return error_errno("cannot write to descriptor %d", fd);
	take_fd(&copy);
	TRY(format->write(&input, out));
	return fflush(out) != 0 || ferror(out) ? error_errno("cannot write the export") : NULL;
}
