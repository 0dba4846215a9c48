#include "object/inflate.h"

#include <dlfcn.h>

#include "base/large_memory.h"

// libdeflate's functions, declared here so that building does not need it.
struct library {
	void *(*create)(void);
	void (*destroy)(void *state);
	int (*run)(void *state, const void *in, size_t in_size, void *out, size_t out_size,
		   size_t *ret_size);
};

static bool load_library(struct library *ret)
{
	void *handle = dlopen("libdeflate.so.0", RTLD_LAZY | RTLD_NODELETE);
	if (!handle)
		return false;
	*ret = (struct library){ dlsym(handle, "libdeflate_alloc_decompressor"),
				 dlsym(handle, "libdeflate_free_decompressor"),
				 dlsym(handle, "libdeflate_zlib_decompress") };
	dlclose(handle);
	return ret->create && ret->destroy && ret->run;
}

// Returns the plain contents, which libelf now takes for the section's own; or NULL.
static void *inflate_section(const struct library *library, Elf_Scn *section, GElf_Shdr header)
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
	void *state = library->create();
	if (!state)
		return NULL;
	// With nowhere to put the size, it fails unless that is exactly as expected.
	int failure =
		library->run(state, (char *)data->d_buf + sizeof(compression),
			     data->d_size - sizeof(compression), plain, compression.ch_size, NULL);
	library->destroy(state);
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
	struct library library = { 0 };
	if (gelf_getclass(elf) != ELFCLASS64)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		// libelf looks strings up in a copy of its own, so tables of them are left alone.
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
		    (header.sh_flags & (SHF_COMPRESSED | SHF_ALLOC)) != SHF_COMPRESSED)
			continue;
		if (!library.run && !load_library(&library))
			return;
		void *plain = inflate_section(&library, section, header);
		if (plain)
			array_push(buffers, plain);
	}
}
