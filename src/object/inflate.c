#include "object/inflate.h"

#include <libdeflate.h>

#include "base/large_memory.h"

// Returns the plain contents, which libelf now takes for the section's own; or NULL.
static void *inflate_section(Elf_Scn *section, GElf_Shdr header)
{
	GElf_Chdr compression;
	if (!gelf_getchdr(section, &compression) || compression.ch_type != ELFCOMPRESS_ZLIB)
		return NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	// Deflate shrinks nothing by more than this, so a small file cannot claim much memory.
	const uint64_t greatest_ratio = 1032;
	if (!data || data->d_size < sizeof(compression) ||
	    compression.ch_size / greatest_ratio > data->d_size)
		return NULL;

	OWNED(free) void *plain = large_memory(compression.ch_size);
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	if (!state)
		return NULL;
	// With nowhere to put the size, it fails unless that is exactly as expected.
	enum libdeflate_result failure = libdeflate_zlib_decompress(
		state, (char *)data->d_buf + sizeof(compression),
		data->d_size - sizeof(compression), plain, compression.ch_size, NULL);
	libdeflate_free_decompressor(state);
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	header.sh_size = compression.ch_size;
	if (failure || !gelf_update_shdr(section, &header))
		return NULL;
	data->d_buf = plain;
	data->d_size = compression.ch_size;
	data->d_type = ELF_T_BYTE;
	return TAKE(plain);
}

void inflate_sections(Elf *elf, struct pointer_array *buffers)
{
	if (gelf_getclass(elf) != ELFCLASS64)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		// libelf looks strings up in a copy of its own, so tables of them are left alone.
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
		    (header.sh_flags & (SHF_COMPRESSED | SHF_ALLOC)) != SHF_COMPRESSED)
			continue;
		void *plain = inflate_section(section, header);
		if (plain)
			array_push(buffers, plain);
	}
}
