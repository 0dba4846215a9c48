#include "probe/sites/search_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#include "base/memory.h"
#include "base/procfs.h"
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
	char *found;
};

// The file is reached through the process, whose root may be a container's.
static void consider_mapping(void *context, const struct mapping_report *report)
{
	struct search *search = context;
	if (!search->found && report->path[0] == '/' &&
	    is_called(basename(report->path), search->name))
		search->found = string_format("/proc/%u/root%s", report->pid, report->path);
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

struct ember_error *search_path_find(const char *name, const pid_t *pids, size_t pid_count,
				     char **ret)
{
	struct search search = { name, strchr(name, '/') ? string_copy(name) : NULL };
	for (size_t i = 0; i < pid_count && !search.found; i++)
		procfs_each_code_mapping(procfs_live_thread(pids[i]), consider_mapping, &search);
	*ret = search.found ?: find_program(name);
	if (!*ret)
		TRY(find_library(name, ret));
	if (!*ret && is_elf(name))
		*ret = string_copy(name);
	return *ret ? NULL
		    : error_new(ENOENT,
				"%s is neither a program on PATH nor a library; give its path",
				name);
}
