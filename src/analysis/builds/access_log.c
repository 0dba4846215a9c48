#include "analysis/builds/access_log.h"

#include <errno.h>

#include "base/memory.h"
#include "base/text_pool.h"

#define INODE_LIMIT (1 << 27)

struct known_file {
	uint32_t path, inode;
	bool is_empty;
};

struct identity {
	int64_t device, inode, generation;
};

struct loader {
	struct access_log *log;
	const struct process_tree *tree;
	ARRAY(struct known_file) files;
	MAP(PAIR(int64_t, uint32_t)) paths; // by the ids of their strings
	MAP(struct { struct identity key; }) identities;
};

static void loader_deinit(struct loader *loader)
{
	array_free(&loader->files);
	map_free(&loader->paths);
	map_free(&loader->identities);
}

static bool load_file(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct access_log *log = loader->log;
	uint32_t *path = &map_obtain(&loader->paths, row_number(row, 1))->value;
	if (!*path) {
		*path = (uint32_t)log->paths.count;
		array_push(&log->paths, text_pool_add(&log->texts, row_text(row, 2)));
	}

	struct identity identity = { row_integer(row, 3), row_integer(row, 4),
				     row_integer(row, 5) };
	bool was_open = row_type(row, 4) != SQLITE_NULL;
	size_t inode = was_open ? map_intern(&loader->identities, identity) + 1 : 0;
	array_push(&loader->files,
		   (struct known_file){ *path, (uint32_t)inode, was_open && !row_number(row, 6) });
	array_push(&log->versions,
		   (struct file_version){ row_number(row, 6), row_integer(row, 7) });
	return (size_t)row_number(row, 0) + 1 == loader->files.count && inode < INODE_LIMIT;
}

static bool load_access(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	uint64_t thread = (uint64_t)row_number(row, 0), kind = (uint64_t)row_number(row, 2),
		 id = (uint64_t)row_number(row, 3);
	if (thread >= loader->tree->thread_processes.count || id >= loader->files.count ||
	    kind > ACCESS_STAT)
		return false;
	uint32_t process = loader->tree->thread_processes.items[thread];
	const struct process_node *node = &loader->tree->nodes.items[process];
	if ((kind == ACCESS_MISSING || kind == ACCESS_STAT) && !node->child_count &&
	    !process_has_failed(node))
		return true;

	const struct known_file *file = &loader->files.items[id];
	bool has_origin = kind == ACCESS_RENAME || kind == ACCESS_LINK;
	array_push(&loader->log->all,
		   (struct logged_access){
			   .time_ns = row_number(row, 1),
			   .process = process,
			   .path = file->path,
			   .from_path = has_origin ? map_get(&loader->paths, row_number(row, 4))
						   : (uint32_t)id,
			   .inode = file->inode,
			   .kind = (uint32_t)kind,
			   .was_empty = file->is_empty });
	return true;
}

struct ember_error *access_log_load(struct reader *reader, const struct process_tree *tree,
				    struct access_log *ret)
{
	CLEANUP(loader_deinit) struct loader loader = { .log = ret, .tree = tree };
	array_push(&ret->paths, "");
	array_push(&ret->versions, (struct file_version){});
	array_push(&loader.files, (struct known_file){});
	TRY(reader_each(
		reader,
		"SELECT f.id, path_id, text, device, inode, generation, size, mtime_unix_ns "
		"FROM file f LEFT JOIN string s ON s.id = path_id ORDER BY f.id",
		load_file, &loader));
	ret->inode_count = loader.identities.count + 1;
	return reader_each(
		reader, "SELECT thread_id, time_ns, kind, file_id, from_path_id FROM file_access",
		load_access, &loader);
}

void access_log_deinit(struct access_log *log)
{
	array_free(&log->all);
	array_free(&log->paths);
	array_free(&log->versions);
	text_pool_destroy(TAKE(log->texts));
}

bool access_log_has_gaps(const struct reader *reader)
{
	return reader_counter(reader, "file_accesses.lost") ||
	       reader_counter(reader, "file_accesses.unreadable") ||
	       reader_counter(reader, "file_accesses.32_bit") ||
	       reader_counter(reader, "system_calls.missed") ||
	       reader_counter(reader, "events.lost");
}

const char *path_from(const char *directory, const char *path)
{
	size_t length = strlen(directory);
	return length > 1 && strncmp(path, directory, length) == 0 && path[length] == '/'
		       ? path + length + 1
		       : path;
}

bool path_is_of_system(const char *directory, const char *path)
{
	static const char *const folders[] = { "/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/",
					       "/etc/", "/opt/", "/nix/",   "/dev/" };
	if (path_from(directory, path) != path)
		return false;
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (strncmp(path, folders[i], strlen(folders[i])) == 0)
			return true;
	// Toolchains and their settings are also kept in hidden folders, such as ~/.rustup.
	return strstr(path, "/.");
}
