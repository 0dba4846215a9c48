#include "object/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/memory.h"
#include "object/open.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define EMBEDDED_SIZE_LIMIT (256U << 20)
#define CHECKSUM_SIZE_LIMIT (4LL << 30)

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

// Opens the first file at `path` that has the build ID, or without one, the checksum.
static int open_matching(int root, const char *path, const char *build_id, uint32_t checksum)
{
	for (;; root = OWN_ROOT) {
		CLEANUP(close_fd) int fd = open_regular(root, path);
		if (fd >= 0 && (build_id ? has_build_id(fd, build_id) : has_checksum(fd, checksum)))
			return detach_from_mount(take_fd(&fd), 0);
		if (root == OWN_ROOT)
			return -1;
	}
}

static char *build_id_path(const char *build_id)
{
	return string_format(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
}

int debug_file_open(int root, const char *build_id, const char *path)
{
	OWNED(free) char *usual = build_id_path(build_id);
	int fd = open_matching(root, usual, build_id, 0);
	return fd < 0 && path ? open_matching(root, path, build_id, 0) : fd;
}

// Consumes `path`.
static bool try_path(struct object *object, char *path, uint32_t checksum)
{
	// A debug link may name the very file that holds it.
	if (strcmp(path, object->path) != 0)
		object->debug_fd = open_matching(object->root, path, object->build_id, checksum);
	if (object->debug_fd >= 0)
		object->debug_path = TAKE(path);
	free(path);
	return object->debug_fd >= 0;
}

static void follow_debug_link(struct object *object)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_DIRECTORY, "/" } };

	GElf_Word checksum;
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
	const char *slash = strrchr(object->path, '/');
	if (!name || !slash || strchr(name, '/'))
		return;

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		char *path =
			string_format("%s%.*s%s%s", places[i].before, (int)(slash - object->path),
				      object->path, places[i].after, name);
		if (try_path(object, path, checksum))
			return;
	}
}

int debug_file_find(struct object *object)
{
	if (!object->debug_searched && !object->problem) {
		object->debug_searched = true;
		if (!object->build_id || !try_path(object, build_id_path(object->build_id), 0))
			follow_debug_link(object);
	}
	return object->debug_fd;
}

bool debug_file_accept(struct object *object, int fd, const char *path)
{
	if (!has_build_id(fd, object->build_id)) {
		close_fd(&fd);
		return false;
	}
	close_fd(&object->debug_fd);
	free(object->debug_path);
	object->debug_searched = true;
	object->debug_fd = fd;
	object->debug_path = string_copy(path);
	return true;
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
