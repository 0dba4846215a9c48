#include "unwind/cfi.h"

#include "base/memory.h"
#include "object/debug_file.h"
#include "unwind/arch.h"

enum source {
	EH_FRAME,
	DEBUG_FRAME,
	SOURCE_COUNT,
};

struct function {
	uint64_t start;
	uint32_t size;
	uint32_t entry_offset : 31;
	uint32_t source : 1;
};

struct cfi {
	Elf *elf, *debug_elf; // own the sections' bytes
	struct cfi_section sections[SOURCE_COUNT];
	struct function *functions; // array, sorted and without overlaps
	size_t damaged_count;
};

static struct cfi_section section_by_name(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_find_section(elf, name);
	Elf_Data *data = elf_section_contents(section);
	if (!data || !gelf_getshdr(section, &header))
		return (struct cfi_section){ 0 };
	return (struct cfi_section){ .bytes = data->d_buf,
				     .size = data->d_size,
				     .address = header.sh_addr };
}

// The loaded bytes from `address` to the end of their segment, or to `size_limit` of them.
static struct cfi_section section_by_address(Elf *elf, uint64_t address, uint64_t size_limit)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		uint64_t skipped = address - segment.p_vaddr;
		if (segment.p_type != PT_LOAD || skipped >= segment.p_filesz)
			continue;
		uint64_t size = segment.p_filesz - skipped;
		Elf_Data *data =
			elf_getdata_rawchunk(elf, (int64_t)(segment.p_offset + skipped),
					     size < size_limit ? size : size_limit, ELF_T_BYTE);
		if (data)
			return (struct cfi_section){ .bytes = data->d_buf,
						     .size = data->d_size,
						     .address = address };
	}
	return (struct cfi_section){ 0 };
}

// A file without section headers still has .eh_frame_hdr as a segment, which begins with a version,
// three encodings, and the address of .eh_frame.
static struct cfi_section eh_frame_by_segment(Elf *elf)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;
		struct cfi_section header = section_by_address(elf, segment.p_vaddr, 16);
		if (header.size < 4 || header.bytes[0] != 1)
			break;
		struct cursor cursor = { header.bytes + 4, header.bytes + header.size, false };
		uint64_t address = cfi_pointer_read(&header, &cursor, header.bytes[1]);
		if (!cursor.failed)
			return section_by_address(elf, address, SECTION_SIZE_LIMIT);
	}
	return (struct cfi_section){ 0 };
}

static void index_section(struct cfi *cfi, const struct object *object, enum source source)
{
	struct fde fde = { 0 };
	enum cfi_entry_kind kind;
	uint64_t next = 0, file_offset;
	for (uint64_t offset = 0; (kind = cfi_entry_read(&cfi->sections[source], &next, &fde));
	     offset = next) {
		cfi->damaged_count += kind == CFI_DAMAGED;
		// Linkers leave the entries of discarded functions behind, at address 0.
		if (kind != CFI_FDE || fde.end - fde.start > UINT32_MAX ||
		    !object_file_offset(object, fde.start, &file_offset) || !fde.start)
			continue;
		arrput(cfi->functions,
		       ((struct function){ fde.start, (uint32_t)(fde.end - fde.start),
					   (uint32_t)offset, source }));
	}
}

// Where both sections describe a function, .eh_frame's entry sorts last, and so is the one kept.
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(b->source, a->source);
}

static void remove_overlaps(struct cfi *cfi)
{
	size_t kept = 0;
	array_each(function, cfi->functions) {
		struct function *last = kept ? &cfi->functions[kept - 1] : NULL;
		if (last && last->start == function->start)
			kept--;
		else if (last && function->start - last->start < last->size)
			last->size = (uint32_t)(function->start - last->start);
		cfi->functions[kept++] = *function;
	}
	if (cfi->functions)
		arrsetlen(cfi->functions, kept);
}

struct cfi *cfi_create(struct object *object)
{
	struct cfi *cfi = NEW(struct cfi);
	if (object->machine == arch_elf_machine)
		cfi->elf = elf_open(object->fd);
	if (!cfi->elf)
		return cfi;

	struct cfi_section *sections = cfi->sections;
	sections[EH_FRAME] = section_by_name(cfi->elf, ".eh_frame");
	if (!sections[EH_FRAME].bytes)
		sections[EH_FRAME] = eh_frame_by_segment(cfi->elf);
	sections[EH_FRAME].is_eh_frame = true;

	sections[DEBUG_FRAME] = section_by_name(cfi->elf, ".debug_frame");
	if (!sections[DEBUG_FRAME].bytes) {
		cfi->debug_elf = elf_open(debug_file_find(object));
		sections[DEBUG_FRAME] = section_by_name(cfi->debug_elf, ".debug_frame");
	}

	if (object_is_intact(object)) {
		index_section(cfi, object, EH_FRAME);
		index_section(cfi, object, DEBUG_FRAME);
	}
	array_sort(cfi->functions, compare_functions);
	remove_overlaps(cfi);
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	elf_end(cfi->elf);
	elf_end(cfi->debug_elf);
	arrfree(cfi->functions);
	free(cfi);
}

void cfi_rows(const struct cfi *cfi, uint64_t start, uint64_t end, const struct row_sink *sink)
{
	static const struct unwind_rule none = { .kind = RULE_NO_CFI };
	struct fde fdes[SOURCE_COUNT] = { 0 };
	uint64_t done = start;

	size_t first = array_count_up_to(cfi->functions, start, start);
	for (size_t i = first ? first - 1 : 0; i < arrlenu(cfi->functions); i++) {
		const struct function *function = &cfi->functions[i];
		const struct cfi_section *section = &cfi->sections[function->source];
		uint64_t function_end = function->start + function->size;
		uint64_t offset = function->entry_offset;
		if (function->start >= end)
			break;
		if (function_end <= done ||
		    cfi_entry_read(section, &offset, &fdes[function->source]) != CFI_FDE)
			continue;

		if (function->start > done) {
			sink->add(sink->context, done, &none);
			done = function->start;
		}
		uint64_t stop = function_end < end ? function_end : end;
		cfi_program_run(section, &fdes[function->source], done, stop, sink);
		done = stop;
	}
	if (done < end)
		sink->add(sink->context, done, &none);
}

bool cfi_function_range(const struct cfi *cfi, uint64_t address, uint64_t *ret_start,
			uint64_t *ret_size)
{
	size_t count = array_count_up_to(cfi->functions, start, address);
	if (!count || address - cfi->functions[count - 1].start >= cfi->functions[count - 1].size)
		return false;
	*ret_start = cfi->functions[count - 1].start;
	*ret_size = cfi->functions[count - 1].size;
	return true;
}

size_t cfi_function_count(const struct cfi *cfi, bool in_eh_frame)
{
	size_t count = 0;
	array_each(function, cfi->functions)
		count += (function->source == EH_FRAME) == in_eh_frame;
	return count;
}

size_t cfi_damaged_count(const struct cfi *cfi)
{
	return cfi->damaged_count;
}

size_t cfi_memory(const struct cfi *cfi)
{
	return cfi->sections[EH_FRAME].size + cfi->sections[DEBUG_FRAME].size +
	       arrcap(cfi->functions) * sizeof(struct function);
}
