#include "object/usdt_notes.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

// A note has three addresses and three strings. The second address is that of .stapsdt.base at the
// time, which shows how far a tool such as prelink has moved the file since.
static bool read_note(const char *bytes, size_t size, uint64_t base, struct usdt_note *ret)
{
	uint64_t addresses[3];
	const char *strings[3], *end = bytes + size;
	if (size < sizeof(addresses))
		return false;
	memcpy(addresses, bytes, sizeof(addresses));
	bytes += sizeof(addresses);
	for (size_t i = 0; i < COUNT_OF(strings); i++) {
		if (!memchr(bytes, '\0', (size_t)(end - bytes)))
			return false;
		strings[i] = bytes;
		bytes += strlen(bytes) + 1;
	}
	uint64_t moved = base && addresses[1] ? base - addresses[1] : 0;
	*ret = (struct usdt_note){ addresses[0] + moved, addresses[2] ? addresses[2] + moved : 0,
				   strings[0], strings[1], strings[2] };
	return true;
}

struct usdt_note_array usdt_notes_read(Elf *elf)
{
	struct usdt_note_array notes = { 0 };
	Elf_Data *data = elf_section_contents(elf_find_section(elf, ".note.stapsdt"));
	GElf_Shdr base = { 0 };
	gelf_getshdr(elf_find_section(elf, ".stapsdt.base"), &base);

	GElf_Nhdr header;
	size_t at = 0, owner_at, body_at;
	while (data && (at = gelf_getnote(data, at, &header, &owner_at, &body_at))) {
		const char *bytes = data->d_buf;
		struct usdt_note note;
		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(bytes + owner_at, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0 &&
		    read_note(bytes + body_at, header.n_descsz, base.sh_addr, &note))
			array_push(&notes, note);
	}
	return notes;
}

enum semaphore_place usdt_semaphore_locate(Elf *elf, uint64_t address, uint64_t *ret)
{
	uint64_t in_page = (uint64_t)getpagesize() - 1, mapped_until = 0;
	GElf_Phdr segment;
	for (int i = 0; address % sizeof(uint16_t) == 0 && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W) || !segment.p_filesz)
			continue;
		*ret = address - segment.p_vaddr + segment.p_offset;
		if (address - segment.p_vaddr < segment.p_filesz && *ret <= UINT32_MAX)
			return *ret < mapped_until ? SEMAPHORE_MAPPED_TWICE : SEMAPHORE_IN_FILE;
		mapped_until = ((segment.p_offset + segment.p_filesz - 1) | in_page) + 1;
	}
	return SEMAPHORE_NOT_IN_FILE;
}
