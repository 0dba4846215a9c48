#include "capture/files/elf_copy.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/memory.h"

#define BLOCK_SIZE (64U << 10)
#define FILE_SIZE_LIMIT (8ULL << 30)
// A file with more sections or segments than this is not divided into parts.
#define HEADER_COUNT_LIMIT 512

// A block is marked with the first `enum object_part` that needs it, or with BLOCK_PRESENT once it
// has been copied.
#define BLOCK_PRESENT (OBJECT_WHOLE + 1)

// Each kind of header says where the next is.
enum stage {
	STAGE_FILE_HEADER,
	STAGE_SECTION_HEADERS,
	STAGE_SECTION_NAMES,
	STAGE_CONTENTS,
};

struct elf_copy {
	unsigned references;
	int fd;
	uint32_t checksum; // of its beginning, which tells most files apart
	uint64_t size;
	enum stage stage;
	bool is_not_elf; // so no more of it is wanted
	size_t block_count;
	uint8_t *blocks; // their marks
	size_t counts[BLOCK_PRESENT + 1]; // of each kind
};

static void set_block(struct elf_copy *copy, size_t index, unsigned kind)
{
	copy->counts[copy->blocks[index]]--;
	copy->blocks[index] = (uint8_t)kind;
	copy->counts[kind]++;
}

// The range comes from the file, and may be anything.
static void want(struct elf_copy *copy, uint64_t offset, uint64_t size, enum object_part part)
{
	if (offset >= copy->size)
		return;
	uint64_t end = size < copy->size - offset ? offset + size : copy->size;
	const uint8_t *last = copy->blocks + (end + BLOCK_SIZE - 1) / BLOCK_SIZE;
	for (int later = (int)part + 1; later <= OBJECT_WHOLE; later++)
		for (const uint8_t *block = copy->blocks + offset / BLOCK_SIZE;
		     copy->counts[later] && (block = memchr(block, later, (size_t)(last - block)));)
			set_block(copy, (size_t)(block - copy->blocks), part);
}

struct byte_range elf_copy_first(uint64_t size)
{
	return (struct byte_range){ 0, object_head_size(size) };
}

struct elf_copy *elf_copy_create(uint64_t size)
{
	errno = EFBIG;
	CLEANUP(close_fd) int fd = size > FILE_SIZE_LIMIT ? -1 : memfd_create("copy", MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
		return NULL;

	struct elf_copy *copy = NEW(struct elf_copy);
	copy->references = 1;
	copy->fd = take_fd(&fd);
	copy->size = size;
	copy->block_count = copy->counts[OBJECT_WHOLE] = (size + BLOCK_SIZE - 1) / BLOCK_SIZE;
	copy->blocks =
		memset(memory_zeroed(copy->block_count + 1, 1), OBJECT_WHOLE, copy->block_count);
	want(copy, 0, elf_copy_first(size).size, OBJECT_TABLES);
	return copy;
}

struct elf_copy *elf_copy_hold(struct elf_copy *copy)
{
	copy->references++;
	return copy;
}

void elf_copy_release(struct elf_copy *copy)
{
	if (!copy || --copy->references)
		return;
	close(copy->fd);
	free(copy->blocks);
	free(copy);
}

int elf_copy_fd(const struct elf_copy *copy)
{
	return copy->fd;
}

bool elf_copy_resembles(const struct elf_copy *copy, const struct elf_copy *other)
{
	return copy != other && copy->size == other->size && copy->checksum == other->checksum &&
	       copy->counts[BLOCK_PRESENT] == copy->block_count &&
	       other->counts[BLOCK_PRESENT] == other->block_count;
}

bool elf_copy_is_twin(const struct elf_copy *copy, const struct elf_copy *other)
{
	OWNED(free) char *ours = memory_resize(NULL, 2 * (size_t)BLOCK_SIZE);
	char *theirs = ours + BLOCK_SIZE;
	for (off_t at = 0; (uint64_t)at < copy->size; at += BLOCK_SIZE) {
		ssize_t size = pread(copy->fd, ours, BLOCK_SIZE, at);
		if (size <= 0 || pread(other->fd, theirs, BLOCK_SIZE, at) != size ||
		    memcmp(ours, theirs, (size_t)size) != 0)
			return false;
	}
	return true;
}

uint64_t elf_copy_memory(const struct elf_copy *copy)
{
	return (uint64_t)copy->counts[BLOCK_PRESENT] * BLOCK_SIZE / copy->references;
}

uint64_t elf_copy_missing(const struct elf_copy *copy, enum object_part part)
{
	uint64_t count = 0;
	for (unsigned kind = 0; kind <= part && !copy->is_not_elf; kind++)
		count += copy->counts[kind];
	return count * BLOCK_SIZE;
}

struct byte_range elf_copy_next(const struct elf_copy *copy, uint64_t limit)
{
	int kind = OBJECT_TABLES;
	while (kind < OBJECT_WHOLE && !copy->counts[kind])
		kind++;
	const uint8_t *first = memchr(copy->blocks, kind, copy->block_count);
	if (!first)
		return (struct byte_range){ 0 };

	uint64_t start = (uint64_t)(first - copy->blocks) * BLOCK_SIZE, end = start;
	while (end < copy->size && end - start < limit && copy->blocks[end / BLOCK_SIZE] == kind)
		end += BLOCK_SIZE;
	return (struct byte_range){ start, (end < copy->size ? end : copy->size) - start };
}

static bool matches_any(const char *name, const char *const patterns[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static enum object_part part_of_section(const GElf_Shdr *header, const char *name, bool is_go)
{
	static const char *const tables[] = { ".eh_frame*", ".debug_frame", ".plt*", ".iplt",
					      ".gnu_debug*" };
	static const char *const go_tables[] = { ".go*", ".data.rel.ro*", ".noptrdata" };
	if (matches_any(name, tables, COUNT_OF(tables)) ||
	    (is_go && matches_any(name, go_tables, COUNT_OF(go_tables))))
		return OBJECT_TABLES;
	if (header->sh_flags & SHF_ALLOC)
		return header->sh_type == SHT_PROGBITS ? OBJECT_IMAGE : OBJECT_TABLES;
	return header->sh_type == SHT_SYMTAB || header->sh_type == SHT_STRTAB ? OBJECT_TABLES
									      : OBJECT_WHOLE;
}

static void want_contents(struct elf_copy *copy, Elf *elf, size_t names)
{
	bool is_go = elf_find_section(elf, ".go.buildinfo");
	// Without sections, the unwind rules may be anywhere.
	bool is_divisible = is_go || elf_find_section(elf, ".eh_frame");
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		want(copy, segment.p_offset, segment.p_filesz,
		     is_divisible ? OBJECT_IMAGE : OBJECT_TABLES);

	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS)
			want(copy, header.sh_offset, header.sh_size,
			     part_of_section(&header, elf_strptr(elf, names, header.sh_name) ?: "",
					     is_go));
}

// Asks for what the headers that have come so far lead to.
static void begin_next_stage(struct elf_copy *copy)
{
	GElf_Ehdr header;
	GElf_Shdr names;
	OWNED(elf_end) Elf *elf = elf_open(copy->fd);
	copy->stage++;
	if (!elf || !gelf_getehdr(elf, &header)) {
		copy->is_not_elf = true;
		copy->stage = STAGE_CONTENTS;
	} else if (header.e_shnum > HEADER_COUNT_LIMIT || header.e_phnum > HEADER_COUNT_LIMIT ||
		   (header.e_shoff && !header.e_shnum)) {
		want(copy, 0, copy->size, OBJECT_TABLES);
	} else if (copy->stage == STAGE_SECTION_HEADERS) {
		want(copy, header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize,
		     OBJECT_TABLES);
		want(copy, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize,
		     OBJECT_TABLES);
	} else if (copy->stage == STAGE_SECTION_NAMES) {
		if (gelf_getshdr(elf_getscn(elf, header.e_shstrndx), &names))
			want(copy, names.sh_offset, names.sh_size, OBJECT_TABLES);
	} else {
		want_contents(copy, elf, header.e_shstrndx);
	}
}

bool elf_copy_add(struct elf_copy *copy, struct byte_range range, const void *bytes)
{
	errno = ENOMEM;
	if (pwrite(copy->fd, bytes, range.size, (off_t)range.offset) != (ssize_t)range.size)
		return false;
	if (!range.offset)
		copy->checksum =
			(uint32_t)crc32(0, bytes, range.size < 4096 ? (uInt)range.size : 4096);
	uint64_t end = range.offset + range.size;
	for (size_t i = range.offset / BLOCK_SIZE;
	     i < (end == copy->size ? copy->block_count : end / BLOCK_SIZE); i++)
		set_block(copy, i, BLOCK_PRESENT);
	while (!copy->counts[OBJECT_TABLES] && copy->counts[OBJECT_WHOLE] &&
	       copy->stage != STAGE_CONTENTS)
		begin_next_stage(copy);
	return true;
}
