#include "capture/tasks/accesses.h"

#include "base/memory.h"
#include "base/path.h"
#include "capture/tasks/exec.h"

static char *decode_path(const char *start, const char *end, bool is_cut)
{
	// Most calls give a whole path.
	if (*start == '/')
		return path_join("/", start);
	OWNED(free) char *directory = path_from_components(start + strlen(start) + 1, end, is_cut);
	return *start ? path_join(directory, start) : TAKE(directory);
}

unsigned accesses_deliver(const struct access_record *record, const struct thread *thread,
			  const struct capture_sink *sink)
{
	const char *second = record->paths + record->path_ends[0],
		   *end = record->paths + record->path_ends[1];
	OWNED(free) char *path = decode_path(record->paths, second, record->is_cut[0]);
	OWNED(free)
	char *from = second == end		      ? NULL
		     : record->kind == ACCESS_SYMLINK ? string_copy(second)
						      : decode_path(second, end, record->is_cut[1]);
	struct file_access access = { .time_ns = (int64_t)record->header.time_ns,
				      .thread = thread,
				      .kind = ACCESS_READ,
				      .path = path,
				      .from_path = from,
				      .file = record->file };
	if (record->also_reads)
		sink->access(sink->context, &access);
	access.kind = record->kind;
	sink->access(sink->context, &access);
	return 1 + record->also_reads;
}
