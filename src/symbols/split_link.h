// Joins a unit of split DWARF to the program, whose tables have the unit's addresses.
//
// libdw does that only with a file that it opens itself, by the path in the program's skeleton
// unit. That path cannot be trusted, and may be meant for another root. So libdw is given a
// stand-in for the skeleton, which says the same, except that its path leads to a file of ours.
#pragma once

#include <elfutils/libdw.h>

struct split_link {
	Elf *elf;
	Dwarf *dwarf; // the stand-in
	Dwarf_Die root; // of the split unit; its `addr` is NULL if there is none
};

// `fd` is a file from split_file_extract(), or -1, and can be closed afterwards. The result is
// empty unless that has the skeleton's unit. It must not outlive the skeleton.
struct split_link split_link_make(Dwarf_Die *skeleton, int fd);
void split_link_deinit(struct split_link *link);
