#include "object/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "object/open.h"

#define BUILD_ID_DIRECTORY DEBUG_DIRECTORY "/.build-id/"
#define EMBEDDED_SIZE_LIMIT (256U << 20)
#define CHECKSUM_SIZE_LIMIT (4LL << 30)

// What is known of an object's debug file.
struct search {
	bool is_done;
	char *path; // or NULL
	int fd; // only of a file that was given to debug_file_accept()
	int64_t checked_ns; // its change time, when its checksum was found to be right
};

static void search_init(void *state)
{
	((struct search *)state)->fd = -1;
}

static void search_deinit(void *state)
{
	struct search *search = state;
	close_fd(&search->fd);
	free(search->path);
}

static const struct object_state_type search_type = { sizeof(struct search), search_init,
						      search_deinit };

static bool has_build_id(int fd, const char *build_id)
{
	OWNED(elf_end) Elf *elf = elf_open(fd);
	OWNED(free) char *found = elf ? elf_build_id(elf) : NULL;
	return found && build_id && strcmp(found, build_id) == 0;
}

static bool has_checksum(int fd, uint32_t expected)
{
	if (lseek(fd, 0, SEEK_END) > CHECKSUM_SIZE_LIMIT)
		return false;

	unsigned char buffer[65536];
	uLong checksum = 0;
	ssize_t size;
	for (off_t offset = 0; (size = pread(fd, buffer, sizeof(buffer), offset)) > 0;
	     offset += size)
		checksum = crc32(checksum, buffer, (uInt)size);
	return checksum == expected;
}

// What a debug file must have: the build ID, or without one, the checksum.
struct mark {
	const char *build_id;
	uint32_t checksum;
	int64_t *checked_ns; // the change time of the last file that had the checksum
};

static bool has_mark(int fd, struct mark mark)
{
	struct stat status;
	if (fd < 0 || mark.build_id)
		return has_build_id(fd, mark.build_id);
	if (fstat(fd, &status) < 0 ||
	    (timespec_ns(status.st_ctim) != *mark.checked_ns && !has_checksum(fd, mark.checksum)))
		return false;
	*mark.checked_ns = timespec_ns(status.st_ctim);
	return true;
}

// Looks in the root of the process that runs the object, and then in our own.
static int open_marked(const struct object *object, const char *path, enum object_part part,
		       struct mark mark)
{
	struct object_source *source = object->source;
	CLEANUP(close_fd)
	int fd =
		source ? source->open_in_its_root(source, path, mark.build_id ? part : OBJECT_WHOLE)
		       : -1;
	if (has_mark(fd, mark))
		return take_fd(&fd);
	close_fd(&fd);
	if (!source || source->may_look_in_own_root(source, path))
		fd = open_regular(OWN_ROOT, path);
	return has_mark(fd, mark) ? take_fd(&fd) : -1;
}

int debug_file_open_unchecked(const struct object *object, enum debug_root root, const char *path,
			      const struct user *user)
{
	struct object_source *source = object->source;
	if (root == DEBUG_ROOT_ITS)
		return source ? source->open_in_its_root(source, path, OBJECT_WHOLE) : -1;
	if (source && !source->may_look_in_own_root(source, path))
		return -1;
	CLEANUP(user_return_rights) struct borrowed_rights rights = { 0 };
	OWNED(ember_error_destroy) struct ember_error *error = user_borrow_rights(user, &rights);
	return error ? -1 : open_regular(OWN_ROOT, path);
}

char *debug_package_path(const char *path)
{
	return string_format("%s.dwp", path);
}

static char *build_id_path(const char *build_id)
{
	return string_format(BUILD_ID_DIRECTORY "%.2s/%s.debug", build_id, build_id + 2);
}

bool debug_path_is_ours(const char *path)
{
	return strncmp(path, BUILD_ID_DIRECTORY, strlen(BUILD_ID_DIRECTORY)) == 0 &&
	       access(path, F_OK) == 0;
}

int debug_file_open_by_id(const struct object *object, const char *build_id, const char *path)
{
	OWNED(free) char *usual = build_id_path(build_id);
	struct mark mark = { .build_id = build_id };
	int fd = open_marked(object, usual, OBJECT_WHOLE, mark);
	return fd < 0 && path ? open_marked(object, path, OBJECT_WHOLE, mark) : fd;
}

char *debug_shared_path(const char *base, const char *name)
{
	const char *slash = strrchr(base, '/');
	return name[0] == '/' || !slash ? string_copy(name)
					: string_format("%.*s/%s", (int)(slash - base), base, name);
}

// Lists the places of a stripped file's debug file, and gives the checksum of its debug link.
static uint32_t add_separate_paths(struct debug_paths *paths, Elf *elf, const char *path)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_DIRECTORY, "/" } };

	OWNED(free) char *build_id = elf_build_id(elf);
	paths->need_checksum = !build_id;
	if (build_id)
		array_push(&paths->each, build_id_path(build_id));

	GElf_Word checksum = 0;
	const char *name = dwelf_elf_gnu_debuglink(elf, &checksum), *slash = strrchr(path, '/');
	for (size_t i = 0; name && slash && !strchr(name, '/') && i < COUNT_OF(places); i++) {
		OWNED(free)
		char *place = string_format("%s%.*s%s%s", places[i].before, (int)(slash - path),
					    path, places[i].after, name);
		// A debug link may name the very file that holds it.
		if (strcmp(place, path) != 0)
			array_push(&paths->each, TAKE(place));
	}
	return checksum;
}

// The section holds a path, its NUL, and a build ID.
static void add_shared_paths(struct debug_paths *paths, Elf *elf, const char *path)
{
	Elf_Scn *section = elf_find_section(elf, ".gnu_debugaltlink");
	GElf_Shdr header;
	bool is_plain = gelf_getshdr(section, &header) && !(header.sh_flags & SHF_COMPRESSED) &&
			header.sh_size <= PATH_MAX + BUILD_ID_SIZE_LIMIT;
	const Elf_Data *link = is_plain ? elf_section_contents(section) : NULL;
	size_t name_size = link ? strnlen(link->d_buf, link->d_size) + 1 : 0;
	if (!link || name_size >= link->d_size)
		return;
	OWNED(free)
	char *build_id = build_id_format((char *)link->d_buf + name_size, link->d_size - name_size);
	if (build_id)
		array_push(&paths->each, build_id_path(build_id));
	array_push(&paths->each, debug_shared_path(path, link->d_buf));
}

struct debug_paths debug_paths_of(int fd, const char *path, bool is_debug_file)
{
	struct debug_paths paths = { 0 };
	OWNED(elf_end) Elf *elf = elf_open(fd);
	if (elf_find_section(elf, ".debug_info"))
		add_shared_paths(&paths, elf, path);
	else if (elf && !is_debug_file)
		add_separate_paths(&paths, elf, path);
	// Split DWARF always has its addresses in this section.
	if (elf_find_section(elf, ".debug_addr"))
		array_push(&paths.each, debug_package_path(path));
	return paths;
}

void debug_paths_deinit(struct debug_paths *paths)
{
	array_each(path, paths->each)
		free(*path);
	array_free(&paths->each);
}

int debug_file_open(struct object *object, enum object_part part)
{
	struct search *search = object_state(object, &search_type);
	if (search->fd >= 0)
		return fcntl(search->fd, F_DUPFD_CLOEXEC, 0);
	if (search->is_done && !search->path)
		return -1;

	CLEANUP(debug_paths_deinit) struct debug_paths paths = { 0 };
	CLEANUP(close_fd) int own = object_open_part(object, OBJECT_TABLES);
	OWNED(elf_end) Elf *elf = elf_open(own);
	if (!elf)
		return -1;
	struct mark mark = { object->build_id, add_separate_paths(&paths, elf, object->path),
			     &search->checked_ns };
	if (search->path)
		return open_marked(object, search->path, part, mark);

	search->is_done = true;
	array_each(path, paths.each) {
		int fd = open_marked(object, *path, part, mark);
		if (fd >= 0) {
			search->path = TAKE(*path);
			return fd;
		}
	}
	return -1;
}

bool debug_file_accept(struct object *object, int fd, const char *path)
{
	if (!has_build_id(fd, object->build_id)) {
		close_fd(&fd);
		return false;
	}
	struct search *search = object_state(object, &search_type);
	search_deinit(search);
	search->is_done = true;
	search->fd = fd;
	search->path = string_copy(path);
	return true;
}

const char *debug_file_path(const struct object *object)
{
	const struct search *search = object_find_state(object, &search_type);
	return search ? search->path : NULL;
}

int debug_file_embedded(Elf *elf)
{
	Elf_Data *data = elf_section_contents(elf_find_section(elf, ".gnu_debugdata"));
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	if (!data || lzma_stream_decoder(&stream, EMBEDDED_SIZE_LIMIT, 0) != LZMA_OK)
		return -1;

	CLEANUP(close_fd) int fd = memfd_create("debugdata", MFD_CLOEXEC);
	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	lzma_ret result = LZMA_OK;
	while (result == LZMA_OK && stream.total_out < EMBEDDED_SIZE_LIMIT) {
		uint8_t buffer[65536];
		stream.next_out = buffer;
		stream.avail_out = sizeof(buffer);
		result = lzma_code(&stream, LZMA_FINISH);
		if (write(fd, buffer, sizeof(buffer) - stream.avail_out) < 0)
			return -1;
	}
	return result == LZMA_STREAM_END ? take_fd(&fd) : -1;
}
