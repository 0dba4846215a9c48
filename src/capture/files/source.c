#include "capture/files/source.h"

#include <errno.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/same_file.h"
#include "object/debug_file.h"
#include "object/open.h"

static bool is_as_before(const struct stat *now, const struct stat *before)
{
	return is_same_file(now, before) &&
	       timespec_ns(now->st_ctim) == timespec_ns(before->st_ctim);
}

// A file's id changes with its times, but once it has been read it can be known by its contents.
static int open_in_place(struct file_source *source, const struct object *object)
{
	const struct file_finder *finder = fetcher_finder(source->fetcher);
	CLEANUP(close_fd) int fd = job_file_open_in_place(finder, &source->file);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    !(is_as_before(&status, &source->in_place) || job_file_is(finder, &source->file, fd) ||
	      object_has_contents(object, fd)))
		return -1;
	source->in_place = status;
	return take_fd(&fd);
}

static int open_after_job(const struct file_source *source, const struct object *object)
{
	CLEANUP(close_fd)
	int fd = fetcher_has_job_ended(source->fetcher) ? open_regular(OWN_ROOT, source->file.path)
							: -1;
	return object_has_contents(object, fd) ? take_fd(&fd) : -1;
}

static const char *explain(int code, const struct object *object)
{
	if (code == EFBIG)
		return "it cannot be read in place, and a copy would take more than 512 MiB";
	if (code == EPERM)
		return "it can be reached only through its mapping, which needs CAP_CHECKPOINT_RESTORE";
	if (code == ESTALE)
		return "it was rewritten while it was being read";
	if (code != ESRCH && code != ENOENT)
		return strerror(code);
	return object->size
		       ? "it was deleted, replaced or no longer in use when more of it was needed"
		       : "it was deleted, replaced or no longer in use before it could be read";
}

static void count_miss(struct file_source *source, bool is_for_names)
{
	if (source->counts_miss)
		fetcher_count_miss(source->fetcher, is_for_names);
	source->counts_miss = false;
}

static int open_file(struct object_source *base, const struct object *object, enum object_part part,
		     const char **ret_problem)
{
	struct file_source *source = (struct file_source *)base;
	// Tables are needed again and again, so those of a file that may go are worth waiting for.
	bool wants_copy = source->file.stay == STAY_DOUBTFUL && part == OBJECT_TABLES &&
			  source->file.size <= LARGE_FILE_SIZE;
	int fd = fetcher_open_copy(source->fetcher, &source->file, NULL, part);
	if (fd < 0 && !wants_copy)
		fd = open_in_place(source, object);
	if (fd < 0)
		fd = fetcher_fetch(source->fetcher, &source->file, NULL, part);
	int code = errno == ENODATA ? ESRCH : errno;
	if (fd < 0 && wants_copy)
		fd = open_in_place(source, object);
	if (fd < 0)
		fd = open_after_job(source, object);
	if (fd >= 0)
		return fd;

	// Once an object has been read, its tables are mostly wanted for their symbols.
	source->is_missed = code == ESRCH;
	if (source->is_missed && part != OBJECT_WHOLE)
		count_miss(source, object->size && part == OBJECT_TABLES);
	*ret_problem = explain(code, object);
	return -1;
}

static int open_in_its_root(struct object_source *base, const char *path, enum object_part part)
{
	struct file_source *source = (struct file_source *)base;
	if (debug_path_is_ours(path) ||
	    (source->file.shares_our_view && source->file.is_at_same_path))
		return fetcher_open_copy(source->fetcher, &source->file, path, part);

	int fd = fetcher_fetch(source->fetcher, &source->file, path, part);
	if (fd < 0 && (errno == ESRCH || errno == ENODATA))
		source->may_lack_debug_file = true;
	if (fd < 0 && errno == ENODATA && part == OBJECT_TABLES)
		count_miss(source, true);
	return fd;
}

static bool may_look_in_own_root(struct object_source *base, const char *path)
{
	const struct file_source *source = (struct file_source *)base;
	return strncmp(path, DEBUG_DIRECTORY "/", strlen(DEBUG_DIRECTORY "/")) == 0 ||
	       fetcher_has_job_ended(source->fetcher) || source->file.is_at_same_path;
}

static void destroy(struct object_source *base)
{
	struct file_source *source = (struct file_source *)base;
	job_file_deinit(&source->file);
	fetcher_release(source->fetcher);
	free(source);
}

struct file_source *file_source_create(struct fetcher *fetcher, const struct job_file *file)
{
	struct file_source *source = NEW(struct file_source);
	source->base = (struct object_source){ open_file, open_in_its_root, may_look_in_own_root,
					       destroy };
	source->fetcher = fetcher_hold(fetcher);
	source->file = job_file_copy(file);
	source->counts_miss = true;
	return source;
}
