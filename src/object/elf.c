#include "object/elf.h"

#include <elfutils/libdwelf.h>

#include "base/memory.h"

Elf *elf_open(int fd)
{
	elf_version(EV_CURRENT);
	OWNED(elf_end) Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	return elf && elf_kind(elf) == ELF_K_ELF ? TAKE(elf) : NULL;
}

void elf_stop_reading(Elf *elf)
{
	elf_cntl(elf, ELF_C_FDDONE);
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

Elf_Data *elf_contents_at(Elf *elf, uint64_t address, uint64_t size_limit)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		uint64_t skipped = address - segment.p_vaddr, size = segment.p_filesz - skipped;
		if (segment.p_type == PT_LOAD && skipped < segment.p_filesz)
			return elf_getdata_rawchunk(elf, (int64_t)(segment.p_offset + skipped),
						    size < size_limit ? size : size_limit,
						    ELF_T_BYTE);
	}
	return NULL;
}

bool elf_has_dynamic_name(Elf *elf, const char *text)
{
	const Elf_Data *names = elf_section_contents(elf_find_section(elf, ".dynstr"));
	return names && memmem(names->d_buf, names->d_size, text, strlen(text));
}

uint64_t elf_dynamic_address(Elf *elf, const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = elf_find_section(elf, ".dynsym");
	Elf_Data *symbols = gelf_getshdr(section, &header) ? elf_section_contents(section) : NULL;
	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
		if (symbol.st_shndx != SHN_UNDEF &&
		    strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name) == 0)
			return symbol.st_value;
	return 0;
}

bool elf_defines(Elf *elf, const char *name)
{
	return elf_has_dynamic_name(elf, name) && elf_dynamic_address(elf, name);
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

uint64_t elf_startup_address(Elf *elf)
{
	uint64_t initializer = 0;
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header))
		return 0;
	bool is_program = header.e_type == ET_EXEC;
	Elf_Data *entries = elf_section_contents(elf_find_section(elf, ".dynamic"));
	GElf_Dyn entry;
	for (int i = 0; entries && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
		is_program |= entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE);
		if (entry.d_tag == DT_INIT)
			initializer = entry.d_un.d_ptr;
	}
	// Some linkers leave this array empty until it is relocated.
	Elf_Data *array = elf_section_contents(elf_find_section(elf, ".init_array"));
	if (!initializer && array && array->d_size >= sizeof(initializer))
		memcpy(&initializer, array->d_buf, sizeof(initializer));
	return is_program ? header.e_entry : initializer;
}
