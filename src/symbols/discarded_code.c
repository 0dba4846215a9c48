// Most linkers give every discarded function the same address. gold gives each its offset in the
// discarded section, which may also be an address of live code. There the symbols decide.
#include "symbols/discarded_code.h"

#include "base/memory.h"
#include "object/elf.h"

struct discarded_code {
	uint64_t doubtful_end; // a function that starts below this needs a symbol
	MAP(PAIR(uint64_t, uint64_t)) symbol_sizes; // by address
};

static uint64_t largest_discarded_section(Dwarf *dwarf)
{
	uint64_t largest = 0;
	Dwarf_Die root;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
		Dwarf_Addr base, start, end;
		for (ptrdiff_t next = 0;
		     (next = dwarf_ranges(&root, next, &base, &start, &end)) > 0;)
			if (!start && end > largest)
				largest = end;
	}
	return largest;
}

struct discarded_code *discarded_code_create(Elf *elf, Dwarf *dwarf)
{
	struct discarded_code *discarded = NEW(struct discarded_code);
	Elf_Data *symbols = elf_find_section(elf, ".note.gnu.gold-version")
				    ? elf_section_contents(elf_find_section(elf, ".symtab"))
				    : NULL;
	if (!symbols)
		return discarded;

	discarded->doubtful_end = largest_discarded_section(dwarf);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size &&
		    symbol.st_value < discarded->doubtful_end)
			map_set(&discarded->symbol_sizes, symbol.st_value, symbol.st_size);
	return discarded;
}

void discarded_code_destroy(struct discarded_code *discarded)
{
	if (!discarded)
		return;
	map_free(&discarded->symbol_sizes);
	free(discarded);
}

bool discarded_code_has(struct discarded_code *discarded, uint64_t start, uint64_t end)
{
	return address_is_discarded(start) ||
	       (start < discarded->doubtful_end &&
		map_get(&discarded->symbol_sizes, start) != end - start);
}
