#include "object/elf_writer.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

struct writer {
	int fd;
	uint64_t size;
	bool has_failed;
	ARRAY(Elf64_Shdr) sections;
	ARRAY(char) names;
};

static void put(struct writer *writer, const void *bytes, size_t size)
{
	writer->has_failed |= pwrite(writer->fd, bytes, size, (off_t)writer->size) != (ssize_t)size;
	writer->size += size;
}

static void begin_section(struct writer *writer, const char *name, uint32_t type)
{
	array_push(&writer->sections, (Elf64_Shdr){ .sh_name = (uint32_t)writer->names.count,
						    .sh_type = type,
						    .sh_offset = writer->size });
	memcpy(array_extend(&writer->names, strlen(name) + 1), name, strlen(name) + 1);
}

static void add_to_section(struct writer *writer, const void *bytes, size_t size)
{
	put(writer, bytes, size);
	array_last(&writer->sections).sh_size += size;
}

int elf_write_pieces(struct elf_piece_array pieces)
{
	CLEANUP(close_fd) int fd = memfd_create("sections", MFD_CLOEXEC);
	struct writer writer = { .fd = fd, .size = sizeof(Elf64_Ehdr) };
	begin_section(&writer, "", SHT_NULL);
	array_each(piece, pieces) {
		if (piece == pieces.items || strcmp(piece[-1].section, piece->section) != 0)
			begin_section(&writer, piece->section, SHT_PROGBITS);
		add_to_section(&writer, piece->bytes, piece->size);
	}
	begin_section(&writer, ".shstrtab", SHT_STRTAB);
	add_to_section(&writer, writer.names.items, writer.names.count);

	writer.size += -writer.size % sizeof(uint64_t);
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_REL,
		.e_version = EV_CURRENT,
		.e_shoff = writer.size,
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (uint16_t)writer.sections.count,
		.e_shstrndx = (uint16_t)(writer.sections.count - 1),
	};
	put(&writer, writer.sections.items, writer.sections.count * sizeof(Elf64_Shdr));
	writer.size = 0;
	put(&writer, &header, sizeof(header));
	array_free(&writer.sections);
	array_free(&writer.names);
	return writer.has_failed ? -1 : take_fd(&fd);
}
