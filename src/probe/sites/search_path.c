#include "probe/sites/search_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "base/same_file.h"
#include "object/elf.h"
#include "object/open.h"

static bool is_elf(const char *path)
{
	CLEANUP(close_fd) int fd = open_regular(OWN_ROOT, path);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	return elf;
}

// Whether `file` is `name`, or that with "lib" before it or ".so" and a version after it.
static bool is_called(const char *file, const char *name)
{
	size_t length = strlen(name);
	const char *stems[] = { file, strncmp(file, "lib", 3) == 0 ? file + 3 : file };
	for (size_t i = 0; i < COUNT_OF(stems); i++) {
		const char *rest = strncmp(stems[i], name, length) == 0 ? stems[i] + length : NULL;
		if (rest && (fnmatch(strstr(name, ".so") ? ".[0-9]*" : ".so*", rest, 0) == 0 ||
			     fnmatch("-[0-9]*.so", rest, 0) == 0 || (!*rest && !i)))
			return true;
	}
	return false;
}

struct search {
	const char *name;
	struct string_array spellings; // of a path, as /proc/PID/maps may have it
	struct stat on_host; // of the file that has the path here, or zeros
	struct found_file_array *found;
};

static bool is_on_overlay(const char *path)
{
	struct statfs status;
	return statfs(path, &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

// Containers of one image each see its files on a device of their own. But the kernel probes the
// file underneath, so each call would be reported once for each of them.
static bool is_one_file(const struct found_file *a, const struct found_file *b)
{
	return is_same_file(&a->status, &b->status) ||
	       (a->status.st_ino == b->status.st_ino && a->status.st_size == b->status.st_size &&
		memcmp(&a->status.st_ctim, &b->status.st_ctim, sizeof(a->status.st_ctim)) == 0 &&
		(is_on_overlay(a->path) || is_on_overlay(b->path)));
}

static bool is_meant(const struct search *search, const struct mapping_report *report,
		     const char *path)
{
	if (!strchr(search->name, '/'))
		return is_called(basename(path), search->name);
	array_each(spelling, search->spellings)
		if (strcmp(*spelling, path) == 0)
			return true;
	return report->device == search->on_host.st_dev && report->inode == search->on_host.st_ino;
}

static void found_file_deinit(struct found_file *file)
{
	free(file->path);
	free(file->own_path);
}

static void consider_mapping(void *context, const struct mapping_report *report)
{
	struct search *search = context;
	bool is_deleted = fnmatch("* (deleted)", report->path, 0) == 0;
	size_t length = strlen(report->path) - (is_deleted ? strlen(" (deleted)") : 0);
	CLEANUP(found_file_deinit)
	struct found_file file = { .own_path = string_format("%.*s", (int)length, report->path),
				   .pid = (pid_t)report->pid,
				   .is_deleted = is_deleted };
	if (report->path[0] != '/' || !is_meant(search, report, file.own_path))
		return;

	// Only root may follow the first of these.
	file.path = string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file.pid,
				  report->start, report->end);
	if (stat(file.path, &file.status) < 0) {
		free(file.path);
		file.path = string_format("/proc/%d/root%s", file.pid, report->path);
		if (stat(file.path, &file.status) < 0)
			return;
	}
	array_each(known, *search->found)
		if (is_one_file(known, &file))
			return;
	array_push(search->found, file);
	file = (struct found_file){ 0 };
}

// Follows a path as the process would, and gives where it leads as /proc/PID/maps would have it.
static char *resolve_in_root(pid_t pid, const char *path)
{
	CLEANUP(close_fd) int root = open_root_of(pid);
	CLEANUP(close_fd) int fd = root < 0 ? -1 : open_regular(root, path);
	OWNED(free) char *link = string_format("fd/%d", fd);
	return fd < 0 ? NULL : procfs_link(getpid(), link);
}

// Takes `path`, which may be NULL.
static void add_spelling(struct search *search, char *path)
{
	array_each(known, search->spellings)
		if (path && strcmp(*known, path) == 0)
			free(TAKE(path));
	if (path)
		array_push(&search->spellings, path);
}

// The processes of -p, and unless they are left out, their descendants.
static struct pid_array list_processes(const struct ember_capture_options *options)
{
	struct pid_array found = { 0 };
	for (size_t i = 0; i < options->pid_count; i++)
		array_push(&found, options->pids[i]);
	OWNED_ARRAY struct pid_array all =
		ARRAY_IF(found.count && !options->no_children, procfs_processes());
	OWNED_ARRAY struct pid_array parents = { 0 };
	array_each(pid, all)
		array_push(&parents, *pid == getpid() ? 0 : (pid_t)procfs_status(*pid, "PPid"));
	for (size_t next = 0; next < found.count; next++) {
		for (size_t i = 0; i < all.count; i++) {
			if (parents.items[i] == found.items[next]) {
				array_push(&found, all.items[i]);
				parents.items[i] = -1;
			}
		}
	}
	return found;
}

static void find_mapped(const char *name, const struct ember_capture_options *options,
			struct found_file_array *ret)
{
	struct search search = { name, .found = ret };
	const char *slash = strrchr(name, '/');
	if (slash) {
		// The file itself may be gone, or exist only in a container.
		OWNED(free) char *given = string_format("%.*s/", (int)(slash - name), name);
		OWNED(free) char *folder = realpath(given, NULL);
		add_spelling(&search, string_copy(name));
		add_spelling(&search, folder ? string_format("%s%s", folder, slash) : NULL);
		add_spelling(&search, realpath(name, NULL));
		stat(name, &search.on_host);
	}
	OWNED_ARRAY struct pid_array processes = list_processes(options);
	array_each(pid, processes) {
		pid_t thread = procfs_live_thread(*pid);
		add_spelling(&search, name[0] == '/' ? resolve_in_root(thread, name) : NULL);
		procfs_each_code_mapping(thread, consider_mapping, &search);
	}
	strings_free(&search.spellings);
}

// A process may yet load the file, and would then take it from its own root.
static char *find_in_root(const char *path, const struct ember_capture_options *options)
{
	pid_t thread =
		options->pid_count && path[0] == '/' ? procfs_live_thread(options->pids[0]) : 0;
	OWNED(free) char *resolved = thread ? resolve_in_root(thread, path) : NULL;
	OWNED(free) char *root = resolved ? procfs_link(thread, "root") : NULL;
	// After a chroot, what we are told begins with the new root.
	size_t skipped =
		root && root[1] && strncmp(resolved, root, strlen(root)) == 0 ? strlen(root) : 0;
	return resolved ? string_format("/proc/%d/root%s", thread, resolved + skipped)
			: string_copy(path);
}

static char *find_program(const char *name)
{
	OWNED(free) char *folders = string_copy(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = folders;
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		OWNED(free) char *path = string_format("%s/%s", *folder ? folder : ".", name);
		CLEANUP(close_fd) int fd = open_regular(OWN_ROOT, path);
		if (fd >= 0 && access(path, X_OK) == 0)
			return TAKE(path);
	}
	return NULL;
}

static struct ember_error *find_library_in(const char *folder, const char *name, char **ret)
{
	CLEANUP(globfree) glob_t files = { 0 };
	OWNED(free) char *pattern = string_format("%s/*.so*", folder);
	OWNED(free) char *found = NULL;
	glob(pattern, 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *path = files.gl_pathv[i];
		OWNED(free)
		char *real = is_called(basename(path), name) && is_elf(path) ? realpath(path, NULL)
									     : NULL;
		if (real && found && strcmp(real, found) != 0)
			return error_new(EINVAL, "%s could be %s or %s; give one of those", name,
					 found, real);
		if (real && !found)
			found = TAKE(real);
	}
	*ret = TAKE(found);
	return NULL;
}

// The dynamic linker's own folders, after those of LD_LIBRARY_PATH.
static struct ember_error *find_library(const char *name, char **ret)
{
	Dl_serinfo sizes;
	void *self = dlopen(NULL, RTLD_LAZY);
	dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes);
	OWNED(free)
	Dl_serinfo *list =
		memcpy(memory_zeroed(1, sizes.dls_size + sizeof(sizes)), &sizes, sizeof(sizes));
	dlinfo(self, RTLD_DI_SERINFO, list);
	dlclose(self);

	const Dl_serpath *folders = list->dls_serpath;
	for (unsigned i = 0; i < list->dls_cnt && !*ret; i++)
		TRY(find_library_in(folders[i].dls_name, name, ret));
	return *ret ? NULL : find_library_in("/usr/local/lib", name, ret);
}

struct ember_error *search_path_find(const char *name, const struct ember_capture_options *options,
				     struct found_file_array *ret)
{
	find_mapped(name, options, ret);
	if (ret->count)
		return NULL;

	char *path = strchr(name, '/') ? find_in_root(name, options) : find_program(name);
	if (!path)
		TRY(find_library(name, &path));
	if (!path && !is_elf(name))
		return error_new(ENOENT,
				 "%s is neither a program on PATH nor a library; give its path",
				 name);
	array_push(ret, (struct found_file){ .path = path ?: string_copy(name) });
	return NULL;
}

void found_files_free(struct found_file_array *files)
{
	array_each(file, *files)
		found_file_deinit(file);
	array_free(files);
}
