#include "object/elf.h"

#include <elfutils/libdwelf.h>

#include "base/memory.h"

Elf *elf_open(int fd)
{
	elf_version(EV_CURRENT);
	OWNED(elf_end) Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	return elf && elf_kind(elf) == ELF_K_ELF ? TAKE(elf) : NULL;
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
	size_t names;
	if (!elf || elf_getshdrstrndx(elf, &names) < 0)
		return NULL;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		const char *found = elf_strptr(elf, names, header.sh_name);
		if (found && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

uint64_t elf_section_size(Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Chdr compression;
	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
		return 0;
	// libelf reads all of a compressed section to get at its header.
	if (header.sh_size <= SECTION_SIZE_LIMIT && (header.sh_flags & SHF_COMPRESSED) &&
	    gelf_getchdr(section, &compression))
		return compression.ch_size;
	return header.sh_size;
}

Elf_Data *elf_section_contents(Elf_Scn *section)
{
	GElf_Shdr header;
	if (!gelf_getshdr(section, &header) || elf_section_size(section) > SECTION_SIZE_LIMIT)
		return NULL;
	if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
		return NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

char *build_id_format(const void *bytes, size_t size)
{
	if (size < 2 || size > BUILD_ID_SIZE_LIMIT)
		return NULL;
	char *digits = memory_zeroed(2 * size + 1, 1);
	for (size_t i = 0; i < size; i++)
		snprintf(digits + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return digits;
}

char *elf_build_id(Elf *elf)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
	return size > 0 ? build_id_format(bytes, (size_t)size) : NULL;
}
