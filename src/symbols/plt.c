#include "symbols/plt.h"

#include "base/memory.h"

// A large library has megabytes of relocations for its data, and a few stubs among them.
#define RELOCATIONS_SIZE_LIMIT (1U << 20)

struct stub {
	uint64_t key; // its GOT slot
	struct plt_entry value;
};
DEFINE_MAP(stub_map, struct stub);

static void find_stubs(Elf_Scn *section, struct stub_map *stubs)
{
	GElf_Shdr header;
	Elf_Data *code = elf_section_contents(section);
	if (!code || !gelf_getshdr(section, &header))
		return;

	uint32_t size = header.sh_entsize == 8 ? 8 : 16;
	for (size_t offset = 0; offset + size <= code->d_size; offset += arch_plt_stride(size)) {
		struct plt_entry entry = { .address = header.sh_addr + offset, .size = size };
		uint64_t slot = arch_plt_slot((uint8_t *)code->d_buf + offset, size, entry.address);
		if (slot)
			map_set(stubs, slot, entry);
	}
}

static void name_stubs(Elf *elf, Elf_Scn *section, struct stub_map stubs,
		       struct plt_entry_array *entries)
{
	GElf_Shdr header, symbols_header;
	if (!gelf_getshdr(section, &header) || header.sh_size > RELOCATIONS_SIZE_LIMIT)
		return;
	Elf_Data *relocations = elf_section_contents(section);
	Elf_Scn *symbols = elf_getscn(elf, header.sh_link);

	GElf_Rela relocation;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		struct stub *stub = map_find(&stubs, relocation.r_offset);
		if (!stub)
			continue;
		GElf_Sym symbol;
		int index = (int)GELF_R_SYM(relocation.r_info);
		if (!index)
			stub->value.resolver = (uint64_t)relocation.r_addend;
		else if (gelf_getshdr(symbols, &symbols_header) &&
			 gelf_getsym(elf_section_contents(symbols), index, &symbol))
			stub->value.name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
		array_push(entries, stub->value);
	}
}

struct plt_entry_array plt_entries(Elf *elf)
{
	static const char *const code[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	static const char *const relocations[] = { ".rela.plt", ".rela.dyn" };
	struct stub_map stubs = { 0 };
	struct plt_entry_array entries = { 0 };

	for (size_t i = 0; i < COUNT_OF(code); i++)
		find_stubs(elf_find_section(elf, code[i]), &stubs);
	for (size_t i = 0; stubs.count && i < COUNT_OF(relocations); i++)
		name_stubs(elf, elf_find_section(elf, relocations[i]), stubs, &entries);
	map_free(&stubs);
	return entries;
}
