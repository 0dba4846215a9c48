// Since 3.13, CPython describes its own structures. For older versions the offsets are listed here,
// from the internal headers, and hold on any 64-bit machine.
#include "runtime/python/builds.h"

#include "base/memory.h"
#include "runtime/python/debug_offsets.h"

// Since 3.10, `_PyRuntime` has a section to itself, which even a stripped file keeps.
#define RUNTIME_SECTION ".PyRuntime"
#define OLD_OBJECT_TYPE 8

// An old build is known by the sizes that its types give for their objects. Not every version has a
// number to read, and sizes also show up a build whose structures have been altered.
struct old_build {
	uint64_t code_size, frame_size; // the second is 0 if it does not matter
	struct python_layout layout;
};

// clang-format off
#define BEFORE_3_11 \
	.first_interpreter = 32, .interpreter_threads = 8, .thread_id = 176, .thread_frame = 24, \
	.frame_previous = 24, .frame_code = 32, .code_first_line = 40, .code_file = 104, \
	.code_name = 112, .code_qualified_name = 112, .code_lines = 120, \
	.ascii_header = 48, .unicode_header = 72
#define SINCE_3_11 \
	.first_interpreter = 40, .thread_c_frame = 56, .frame_instruction = 56, .code_file = 112, \
	.code_name = 120, .code_qualified_name = 128, .code_lines = 136

static const struct old_build old_builds[] = {
	// 3.8 has the same layout.
	{ 176, 368, { BEFORE_3_11, .minor_version = 9, .frame_instruction = 104 } },
	{ 176, 360, { BEFORE_3_11, .minor_version = 10, .frame_instruction = 96,
		      .thread_c_frame = 48, .c_frame_previous = 8 } },
	{ 184, 0, { SINCE_3_11, .minor_version = 11, .interpreter_threads = 16, .thread_id = 152,
		    .c_frame_current = 8, .c_frame_previous = 16,
		    .frame_code = 32, .frame_previous = 48, .frame_owner = 68,
		    .code_first_line = 72, .code_instructions = 184,
		    .ascii_header = 48, .unicode_header = 72 } },
	{ 192, 0, { SINCE_3_11, .minor_version = 12, .interpreter_threads = 72, .thread_id = 136,
		    .frame_previous = 8, .frame_owner = 70,
		    .code_first_line = 68, .code_version = 92, .code_instructions = 192,
		    .ascii_header = 40, .unicode_header = 56 } },
};
// clang-format on

struct symbols {
	GElf_Sym runtime, version, code_type, frame_type, loop, cold_loop;
};

static void search_table(Elf *elf, const char *table, struct symbols *found)
{
	const struct {
		const char *name;
		GElf_Sym *symbol;
	} wanted[] = {
		{ "_PyRuntime", &found->runtime },
		{ "Py_Version", &found->version },
		{ "PyCode_Type", &found->code_type },
		{ "PyFrame_Type", &found->frame_type },
		{ "_PyEval_EvalFrameDefault", &found->loop },
		{ "_PyEval_EvalFrameDefault.cold", &found->cold_loop },
	};
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = elf_find_section(elf, table);
	Elf_Data *symbols = gelf_getshdr(section, &header) ? elf_section_contents(section) : NULL;
	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		for (size_t k = 0; name && symbol.st_shndx != SHN_UNDEF && k < COUNT_OF(wanted);
		     k++)
			if (strcmp(name, wanted[k].name) == 0)
				*wanted[k].symbol = symbol;
	}
}

// A program that links CPython statically need not export it, so both tables are searched.
static struct symbols find_symbols(Elf *elf)
{
	struct symbols found = { 0 };
	GElf_Shdr header;
	search_table(elf, ".dynsym", &found);
	search_table(elf, ".symtab", &found);
	if (!found.runtime.st_value &&
	    gelf_getshdr(elf_find_section(elf, RUNTIME_SECTION), &header)) {
		found.runtime.st_value = header.sh_addr;
		found.runtime.st_size = header.sh_size;
	}
	return found;
}

bool python_recognise(Elf *elf)
{
	if (elf_find_section(elf, RUNTIME_SECTION) || elf_defines(elf, "PyEval_EvalFrameEx"))
		return true;
	// That leaves an old version that is not exported. Searching every file's symbols would be
	// slow, but CPython always imports these two functions, and little else does.
	return elf_has_dynamic_name(elf, "forkpty") && elf_has_dynamic_name(elf, "wcstombs") &&
	       find_symbols(elf).loop.st_value;
}

// Zeroes `ret` on failure.
static void read_loaded(Elf *elf, uint64_t address, void *ret, size_t size)
{
	const Elf_Data *data = address ? elf_contents_at(elf, address, size) : NULL;
	memset(ret, 0, size);
	if (data && data->d_buf && data->d_size == size)
		memcpy(ret, data->d_buf, size);
}

static uint64_t size_of_instances(Elf *elf, GElf_Sym type)
{
	uint64_t size;
	read_loaded(elf, type.st_value + OLD_OBJECT_TYPE + PYTHON_TYPE_BASIC_SIZE, &size,
		    sizeof(size));
	return type.st_value ? size : 0;
}

static unsigned minor_of(uint64_t version)
{
	return version >> 24 == 3 ? version >> 16 & 0xff : 0;
}

static bool find_old_layout(Elf *elf, const struct symbols *symbols, struct python_layout *ret)
{
	uint32_t version;
	read_loaded(elf, symbols->version.st_value, &version, sizeof(version));
	for (const struct old_build *build = old_builds; build < old_builds + COUNT_OF(old_builds);
	     build++) {
		if (build->code_size != size_of_instances(elf, symbols->code_type) ||
		    (build->frame_size &&
		     build->frame_size != size_of_instances(elf, symbols->frame_type)) ||
		    (version && minor_of(version) != build->layout.minor_version))
			continue;
		*ret = build->layout;
		ret->object_type = OLD_OBJECT_TYPE;
		ret->thread_next = 8;
		ret->string_kind_shift = 2;
		return ret->thread_c_frame || symbols->loop.st_size;
	}
	return false;
}

void python_describe(Elf *elf, struct runtime_layout *ret)
{
	struct symbols symbols = find_symbols(elf);
	struct debug_offsets offsets;
	struct python_layout layout;
	read_loaded(elf, symbols.runtime.st_value, &offsets, sizeof(offsets));
	if (!symbols.runtime.st_value ||
	    !(debug_offsets_are_present(offsets.cookie)
		      ? debug_offsets_decode(&offsets, minor_of(offsets.version), &layout)
		      : find_old_layout(elf, &symbols, &layout)))
		return;

	layout.first_interpreter += symbols.runtime.st_value;
	layout.code_type = symbols.code_type.st_value;
	ret->kind = RUNTIME_PYTHON;
	// Other locks are on the heap, or have a thread wait on its own stack.
	ret->lock_start = symbols.runtime.st_value;
	ret->lock_size = symbols.runtime.st_size;
	ret->loops[0].start = symbols.loop.st_value;
	ret->loops[0].size = symbols.loop.st_size;
	ret->loops[1].start = symbols.cold_loop.st_value;
	ret->loops[1].size = symbols.cold_loop.st_size;
	ret->has_run_in_each_loop = layout.minor_version < 10;
	memcpy(ret->own, &layout, sizeof(layout));
}

unsigned python_minor_version(const struct runtime_image *image, const struct target *target)
{
	struct symbols symbols = find_symbols(image->elf);
	if (symbols.version.st_value)
		return minor_of(target_number(target, image->load_bias + symbols.version.st_value,
					      sizeof(uint32_t)));
	struct debug_offsets offsets;
	target_read(target, image->load_bias + symbols.runtime.st_value, &offsets, sizeof(offsets));
	return debug_offsets_are_present(offsets.cookie) ? minor_of(offsets.version) : 0;
}
