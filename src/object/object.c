#include "object/object.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "object/open.h"

#define SEGMENT_COUNT_LIMIT 1024

struct attached_state {
	struct attached_state *next;
	const struct object_state_type *type;
	max_align_t bytes[];
};

struct object *object_create(uint64_t id, enum object_kind kind, const char *path)
{
	struct object *object = NEW(struct object);
	object->references = 1;
	object->id = id;
	object->kind = kind;
	object->path = string_copy(path);
	object->fd = -1;
	return object;
}

struct object *object_hold(struct object *object)
{
	object->references++;
	return object;
}

void *object_find_state(const struct object *object, const struct object_state_type *type)
{
	for (struct attached_state *state = object->states; state; state = state->next)
		if (state->type == type)
			return state->bytes;
	return NULL;
}

void *object_state(struct object *object, const struct object_state_type *type)
{
	void *known = object_find_state(object, type);
	if (known)
		return known;
	struct attached_state *state = memory_zeroed(1, sizeof(*state) + type->size);
	state->next = object->states;
	state->type = type;
	object->states = state;
	if (type->init)
		type->init(state->bytes);
	return state->bytes;
}

static void free_states(struct object *object)
{
	while (object->states) {
		struct attached_state *state = object->states;
		object->states = state->next;
		if (state->type->deinit)
			state->type->deinit(state->bytes);
		free(state);
	}
}

void object_release(struct object *object)
{
	if (!object || --object->references)
		return;
	if (object->source)
		object->source->destroy(object->source);
	jit_names_destroy(object->jit_names);
	object_detach(object);
	free_states(object);
	free(object->remark);
	free(object->path);
	free(object);
}

void object_hold_mapped(struct object *object)
{
	object_hold(object)->mapping_count++;
}

void object_release_mapped(struct object *object)
{
	object->mapping_count--;
	object_release(object);
}

bool object_is_mapped(const struct object *object)
{
	return object->mapping_count;
}

void object_set_problem(struct object *object, const char *problem)
{
	free(object->problem);
	object->problem = problem ? string_copy(problem) : NULL;
}

static bool lies_within(uint64_t offset, uint64_t size, uint64_t limit)
{
	return offset <= limit && size <= limit - offset;
}

// These two return what is wrong with the file, or NULL.
static const char *read_segments(struct object *object, Elf *elf, const GElf_Ehdr *header)
{
	if (header->e_phnum > SEGMENT_COUNT_LIMIT)
		return "it has more than 1,024 segments";

	for (int i = 0; i < header->e_phnum; i++) {
		GElf_Phdr segment;
		if (!gelf_getphdr(elf, i, &segment))
			return "its program headers are truncated or malformed";
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || !segment.p_filesz)
			continue;
		if (!lies_within(segment.p_offset, segment.p_filesz, object->size))
			return "it is truncated: its code ends past the end of the file";
		if (!lies_within(segment.p_offset, segment.p_filesz, CODE_OFFSET_LIMIT) ||
		    !lies_within(segment.p_vaddr, segment.p_filesz, UINT64_MAX))
			return "it has code more than 4 GiB into the file, or at an impossible address";
		array_push(&object->segments,
			   (struct segment){ segment.p_offset, segment.p_vaddr, segment.p_filesz });
	}
	return object->segments.count ? NULL : "it has no code to load (an object or debug file?)";
}

// Adds a range of a file to a checksum: all of it up to a megabyte, or as much from regular places.
static uLong add_samples(uLong checksum, int fd, uint64_t offset, uint64_t size)
{
	enum {
		PLACES = 256
	};
	uint8_t bytes[4096];
	uint64_t stride = size / PLACES > sizeof(bytes) ? size / PLACES : sizeof(bytes);
	for (uint64_t at = 0; at < size; at += stride) {
		ssize_t done =
			pread(fd, bytes, size - at < sizeof(bytes) ? size - at : sizeof(bytes),
			      (off_t)(offset + at));
		if (done <= 0)
			break;
		checksum = crc32(checksum, bytes, (uInt)done);
	}
	return checksum;
}

static uLong add_section(uLong checksum, int fd, Elf *elf, const char *name)
{
	GElf_Shdr header;
	return gelf_getshdr(elf_find_section(elf, name), &header)
		       ? add_samples(checksum, fd, header.sh_offset, header.sh_size)
		       : checksum;
}

// Times say only that something may have changed: chmod and unlink move one, and cp -p sets the
// other back. So the contents are compared: the names of symbols, which a build ID need not cover,
// and the build ID, or without one whatever else even a partial copy has.
static uint32_t take_fingerprint(const struct object *object, int fd)
{
	static const char *const tables[] = { ".eh_frame", ".gopclntab", ".symtab", ".dynsym" };
	OWNED(elf_end) Elf *elf = elf_open(fd);
	OWNED(free) char *build_id = elf ? elf_build_id(elf) : NULL;
	uLong checksum = add_section(0, fd, elf, ".strtab");
	if (build_id)
		return (uint32_t)crc32(checksum, (Bytef *)build_id, (uInt)strlen(build_id));

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		checksum = add_section(checksum, fd, elf, tables[i]);
	return (uint32_t)add_samples(checksum, fd, 0, object_head_size(object->size));
}

static const char *read_headers(struct object *object, int fd, bool needs_code)
{
	struct stat status;
	if (fstat(fd, &status) < 0)
		return strerror(errno);
	object->size = (uint64_t)status.st_size;
	object->changed_ns = timespec_ns(status.st_ctim);

	GElf_Ehdr header;
	OWNED(elf_end) Elf *elf = elf_open(fd);
	if (!elf || !gelf_getehdr(elf, &header))
		return "it is not an ELF file, or its header is truncated";

	object->machine = header.e_machine;
	object->entry_address = header.e_entry;
	object->build_id = elf_build_id(elf);
	const char *problem = read_segments(object, elf, &header);
	if (problem)
		array_free(&object->segments);
	object->fingerprint = take_fingerprint(object, fd);
	return needs_code ? problem : NULL;
}

void object_attach(struct object *object, int fd)
{
	object->fd = fd;
	object_set_problem(object, read_headers(object, fd, true));
}

void object_attach_for_names(struct object *object, int fd)
{
	object->fd = fd;
	object_set_problem(object, read_headers(object, fd, false));
}

void object_load(struct object *object)
{
	if (!object->source || object->size || object->problem)
		return;
	const char *problem = NULL;
	CLEANUP(close_fd)
	int fd = object->source->open(object->source, object, OBJECT_TABLES, &problem);
	object_set_problem(object, fd < 0 ? problem : read_headers(object, fd, true));
}

int object_open_part(struct object *object, enum object_part part)
{
	object_load(object);
	if (object->problem)
		return -1;
	if (!object->source)
		return fcntl(object->fd, F_DUPFD_CLOEXEC, 0);

	const char *problem = NULL;
	int fd = object->source->open(object->source, object, part, &problem);
	if (fd < 0 && part == OBJECT_TABLES)
		object_set_problem(object, problem);
	return fd;
}

size_t object_read(const struct object *object, uint64_t file_offset, void *bytes, size_t size)
{
	CLEANUP(close_fd)
	int opened = object->source && !object->problem
			     ? object->source->open(object->source, object, OBJECT_IMAGE,
						    &(const char *){ 0 })
			     : -1;
	ssize_t done = pread(object->source ? opened : object->fd, bytes, size, (off_t)file_offset);
	return done < 0 ? 0 : (size_t)done;
}

void object_detach(struct object *object)
{
	close_fd(&object->fd);
	free(TAKE(object->build_id));
	array_free(&object->segments);
	object_set_problem(object, NULL);
}

void object_attach_vdso(struct object *object)
{
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	CLEANUP(close_fd) int fd = memfd_create("vdso", MFD_CLOEXEC);
	// The section headers come last.
	if (!image || write(fd, image, image->e_shoff + image->e_shnum * sizeof(ElfW(Shdr))) < 0)
		object_set_problem(object, "emberline has no vDSO of its own to read");
	else
		object_attach(object, take_fd(&fd));
}

struct ember_error *object_open(const char *path, struct object **ret)
{
	int fd = open_regular(OWN_ROOT, path);
	if (fd < 0)
		return error_errno("cannot open %s", path);

	// Debug links are relative to where the file really is.
	OWNED(free) char *real_path = realpath(path, NULL);
	OWNED(object_release)
	struct object *object = object_create(1, OBJECT_FILE, real_path ?: path);
	object_attach(object, fd);
	if (object->problem)
		return error_new(ENOEXEC,
				 "cannot use %s: %s; give a whole executable or shared library",
				 path, object->problem);
	*ret = TAKE(object);
	return NULL;
}

bool object_has_contents(const struct object *object, int fd)
{
	struct stat status;
	return object->size && fstat(fd, &status) == 0 &&
	       (uint64_t)status.st_size == object->size &&
	       take_fingerprint(object, fd) == object->fingerprint;
}

bool object_is_intact(struct object *object, int fd)
{
	struct stat status;
	if (object->problem || fd < 0)
		return false;
	if (fstat(fd, &status) == 0 && (uint64_t)status.st_size == object->size &&
	    (timespec_ns(status.st_ctim) == object->changed_ns ||
	     object_has_contents(object, fd))) {
		object->changed_ns = timespec_ns(status.st_ctim);
		return true;
	}
	object_set_problem(object, "it was rewritten during the recording");
	return false;
}

bool object_address(const struct object *object, uint64_t file_offset, uint64_t *ret)
{
	array_each(segment, object->segments) {
		if (file_offset - segment->file_offset < segment->size) {
			*ret = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

bool object_file_offset(const struct object *object, uint64_t address, uint64_t *ret)
{
	array_each(segment, object->segments) {
		if (address - segment->address < segment->size) {
			*ret = address - segment->address + segment->file_offset;
			return true;
		}
	}
	return false;
}

uint64_t object_code_end(const struct object *object)
{
	uint64_t end = 0;
	array_each(segment, object->segments)
		if (segment->file_offset + segment->size > end)
			end = segment->file_offset + segment->size;
	return end;
}
