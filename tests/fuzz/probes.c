// The input is an ELF file, for all of whose functions and USDT probes plans are made. That reads
// its notes, its machine code, and the types and places in its DWARF.
#include "in_place.h"
#include "programs.h"

FUZZ_TARGET
{
	write_file("probed", input);
	plan_probes("uprobe:./probed[*]");
	plan_probes("usdt:./probed[*]");
}
