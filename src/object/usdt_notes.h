// Reads the USDT probes of an ELF file.
//
// A USDT probe is a place that a program's author has marked for tracers, with <sys/sdt.h>. The
// compiler puts a nop there, and a note in .note.stapsdt with the nop's address, the probe's
// provider and name, and where its arguments are. Each copy of inlined code has a note of its own.
//
// A probe may have a semaphore: a counter in the program's data, which a tracer raises. While it is
// 0, the program skips the nop and the work of preparing the arguments.
#pragma once

#include "base/array.h"
#include "object/elf.h"

struct usdt_note {
	uint64_t address, semaphore; // as they were linked; the second may be 0
	const char *provider, *name, *arguments; // these belong to the Elf
};
DEFINE_ARRAY(usdt_note_array, struct usdt_note);

// Leaves out those that are damaged.
struct usdt_note_array usdt_notes_read(Elf *elf);

enum semaphore_place {
	SEMAPHORE_IN_FILE,
	// Another writable segment comes first and has the same page of the file. The kernel looks
	// for a semaphore by its offset, so while that segment is writable, it finds the wrong
	// copy.
	SEMAPHORE_MAPPED_TWICE,
	SEMAPHORE_NOT_IN_FILE,
};

// Finds the offset in the file of the semaphore at `address`.
enum semaphore_place usdt_semaphore_locate(Elf *elf, uint64_t address, uint64_t *ret);
