#include "object/variables.h"

#include <string.h>

#include "base/memory.h"
#include "object/debug_file.h"

// A program's thread-local variables end at the thread pointer, but for padding.
static uint64_t thread_block_size(Elf *elf)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_TLS)
			return segment.p_memsz + (-(segment.p_vaddr + segment.p_memsz) &
						  ((segment.p_align ?: 1) - 1));
	return 0;
}

// Returns how many addresses have the name: 0, 1 or more.
static unsigned search(Elf *elf, const char *table, const char *name, GElf_Sym *ret)
{
	Elf_Scn *section = elf_find_section(elf, table);
	Elf_Data *symbols = elf_section_contents(section);
	GElf_Shdr header;
	GElf_Sym symbol;
	unsigned count = 0;
	size_t length = strlen(name);
	if (!symbols || !gelf_getshdr(section, &header))
		return 0;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);
		// A version may follow, after an @.
		if (!found || strncmp(found, name, length) != 0 || !strchr("@", found[length]) ||
		    symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			continue;
		count += !count || symbol.st_value != ret->st_value;
		*ret = symbol;
	}
	return count;
}

bool variable_find(struct object *object, const char *name, uint64_t *ret)
{
	GElf_Sym symbol = { 0 };
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	unsigned count = search(elf, ".symtab", name, &symbol);
	if (!count) {
		CLEANUP(close_fd) int fd = debug_file_open(object, OBJECT_TABLES);
		OWNED(elf_end) Elf *debug = elf_open(fd);
		count = search(debug, ".symtab", name, &symbol)
				?: search(elf, ".dynsym", name, &symbol);
	}
	*ret = symbol.st_value -
	       (GELF_ST_TYPE(symbol.st_info) == STT_TLS ? thread_block_size(elf) : 0);
	return count == 1;
}
