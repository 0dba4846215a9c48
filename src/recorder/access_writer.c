#include "recorder/access_writer.h"

#include <sys/sysmacros.h>

// Within the kernel, a device's number is packed differently from what stat() gives.
#define KERNEL_MINOR_BITS 20

static size_t file_row(struct access_writer *writer, struct store *store,
		       const struct file_access *access)
{
	const struct file_state *state = &access->file;
	struct stored_file file = { store_string(store, access->path).integer, *state };
	size_t known = writer->files.count, id = map_intern(&writer->files, file) + 1;
	if (id <= known)
		return id;

	bool is_open = state->device || state->inode;
	bool was_seen = is_open || access->kind == ACCESS_STAT;
	dev_t device = makedev((unsigned)(state->device >> KERNEL_MINOR_BITS),
			       (unsigned)state->device & ((1U << KERNEL_MINOR_BITS) - 1));
	STORE_QUEUED(store, "file", { "path_id", INTEGER(file.path_id) },
		     { "device", INTEGER_IF(is_open, device) },
		     { "inode", INTEGER_IF(is_open, state->inode) },
		     { "generation", INTEGER_IF(is_open, state->generation) },
		     { "size", INTEGER_IF(was_seen, state->size) },
		     { "mtime_unix_ns", INTEGER_IF(was_seen, state->mtime_ns) });
	return id;
}

void access_writer_add(struct access_writer *writer, struct store *store,
		       const struct file_access *access, uint32_t thread, int64_t origin_ns)
{
	STORE_QUEUED(store, "file_access", { "thread_id", INTEGER(thread) },
		     { "time_ns", INTEGER(access->time_ns - origin_ns) },
		     { "kind", INTEGER(access->kind) },
		     { "file_id", INTEGER(file_row(writer, store, access)) },
		     { "from_path_id", store_string(store, access->from_path) });
}

void access_writer_clear(struct access_writer *writer)
{
	map_free(&writer->files);
}
