#include "capture/tasks/accesses.h"

#include "base/memory.h"
#include "capture/tasks/exec.h"

char *access_path_join(const char *directory, const char *given)
{
	char *path = memory_resize(NULL, strlen(directory) + strlen(given) + sizeof("//"));
	char *end = stpcpy(path, given[0] == '/' || strcmp(directory, "/") == 0 ? "" : directory);
	bool is_real = true;
	for (size_t length; *given; given += length + (given[length] == '/')) {
		length = strcspn(given, "/");
		if (!length || (length == 1 && given[0] == '.'))
			continue;
		char *last_slash = is_real ? memrchr(path, '/', (size_t)(end - path)) : NULL;
		if (length == 2 && strncmp(given, "..", 2) == 0 && (last_slash || end == path)) {
			end = last_slash ?: path;
			continue;
		}
		is_real = false;
		*end++ = '/';
		end = mempcpy(end, given, length);
	}
	stpcpy(end, end == path ? "/" : "");
	return path;
}

static char *decode_path(const char *start, const char *end, bool is_cut)
{
	// Most calls give a whole path.
	if (*start == '/')
		return access_path_join("/", start);
	OWNED(free) char *directory = path_from_components(start + strlen(start) + 1, end, is_cut);
	return *start ? access_path_join(directory, start) : TAKE(directory);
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
