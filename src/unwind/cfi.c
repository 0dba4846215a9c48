#include "unwind/cfi.h"

#include "base/large_memory.h"
#include "base/sort.h"
#include "object/debug_file.h"
#include "unwind/arch.h"
#include "unwind/go_rules.h"

#define LARGE_SECTION_SIZE (1 << 20)
#define V8_BUILTINS_SIZE_LEAST (256 * 1024)

enum source {
	EH_FRAME,
	DEBUG_FRAME,
	SOURCE_COUNT, // of those that are sections of CFI
	GO_TABLE = SOURCE_COUNT,
	V8_BUILTINS,
};

struct function {
	uint64_t start;
	uint32_t size; // an upper bound; see true_size()
	uint32_t entry_offset : 30; // or its number in Go's table
	uint32_t source : 2;
};

struct cfi {
	Elf *elf, *debug_elf; // own the sections' bytes
	void *large_section; // or holds those of .eh_frame
	struct cfi_section sections[SOURCE_COUNT];
	struct go_table *go;
	ARRAY(struct function) functions; // sorted and without overlaps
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

// libelf would read a large section into small pages, which takes three times as long.
static struct cfi_section eh_frame_by_name(struct cfi *cfi, int fd)
{
	GElf_Shdr header;
	if (!gelf_getshdr(elf_find_section(cfi->elf, ".eh_frame"), &header) ||
	    header.sh_size < HUGE_PAGE_SIZE || header.sh_size > SECTION_SIZE_LIMIT ||
	    (header.sh_flags & SHF_COMPRESSED))
		return section_by_name(cfi->elf, ".eh_frame");
	OWNED(free) void *bytes = large_memory(header.sh_size);
	if (pread(fd, bytes, header.sh_size, (off_t)header.sh_offset) != (ssize_t)header.sh_size)
		return (struct cfi_section){ 0 };
	cfi->large_section = TAKE(bytes);
	return (struct cfi_section){ .bytes = cfi->large_section,
				     .size = header.sh_size,
				     .address = header.sh_addr };
}

static struct cfi_section section_by_address(Elf *elf, uint64_t address, uint64_t size_limit)
{
	const Elf_Data *data = elf_contents_at(elf, address, size_limit);
	if (!data)
		return (struct cfi_section){ 0 };
	return (struct cfi_section){ .bytes = data->d_buf,
				     .size = data->d_size,
				     .address = address };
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
		array_push(&cfi->functions,
			   (struct function){ fde.start, (uint32_t)(fde.end - fde.start),
					      (uint32_t)offset, source });
	}
}

static void index_go(struct cfi *cfi)
{
	struct go_function function;
	for (uint32_t i = 0; go_table_function(cfi->go, i, &function); i++) {
		uint64_t start = go_rules_start(&function);
		if (function.values[GO_FRAME_SIZE])
			array_push(&cfi->functions,
				   (struct function){ start, (uint32_t)(function.end - start), i,
						      GO_TABLE });
	}
}

// The function's exact size. Also reads its FDE into `fde`, if it has one.
static uint32_t true_size(const struct cfi *cfi, const struct function *function, struct fde *fde)
{
	uint64_t offset = function->entry_offset;
	if (function->source >= SOURCE_COUNT)
		return function->size;
	if (cfi_entry_read(&cfi->sections[function->source], &offset, fde) != CFI_FDE ||
	    fde->start != function->start)
		return 0;
	return fde->end - fde->start < function->size ? (uint32_t)(fde->end - fde->start)
						      : function->size;
}

// V8's builtins are generated code that is linked into the file, in one block without CFI. A
// stripped file has no symbol for it, but no other gap is so large.
static void index_v8(struct cfi *cfi, const struct object *object)
{
	struct function widest = { .size = V8_BUILTINS_SIZE_LEAST, .source = V8_BUILTINS };
	size_t place = 0;
	for (size_t i = 1; i < cfi->functions.count; i++) {
		const struct function *before = &cfi->functions.items[i - 1];
		if (cfi->functions.items[i].start - before->start <= widest.size)
			continue;
		uint64_t start = before->start + true_size(cfi, before, &(struct fde){ 0 }),
			 size = cfi->functions.items[i].start - start, offset;
		if (size > widest.size && size <= UINT32_MAX &&
		    object_file_offset(object, start + size / 2, &offset)) {
			widest.start = start;
			widest.size = (uint32_t)size;
			place = i;
		}
	}
	if (!place || !elf_has_dynamic_name(cfi->elf, "_ZN2v87Isolate"))
		return;
	cfi->functions.items[place - 1].size =
		(uint32_t)(widest.start - cfi->functions.items[place - 1].start);
	array_insert(&cfi->functions, place, widest);
}

// Where several sources describe a function, .eh_frame's entry sorts last, and so is the one kept.
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(b->source, a->source);
}

static void remove_overlaps(struct cfi *cfi)
{
	size_t kept = 0;
	array_each(function, cfi->functions) {
		struct function *last = kept ? &cfi->functions.items[kept - 1] : NULL;
		if (last && last->start == function->start)
			kept--;
		else if (last && function->start - last->start < last->size)
			last->size = (uint32_t)(function->start - last->start);
		cfi->functions.items[kept++] = *function;
	}
	if (cfi->functions.count)
		array_resize(&cfi->functions, kept);
}

static void index_all(struct cfi *cfi, const struct object *object)
{
	index_section(cfi, object, EH_FRAME);
	index_section(cfi, object, DEBUG_FRAME);
	index_go(cfi);
	array_sort_by_number(&cfi->functions, start, compare_functions);
	remove_overlaps(cfi);
}

// Builds the index from the sorted table in .eh_frame_hdr. Parsing all 300,000 FDEs of a large
// program would take long enough for the ring to fill. The table has no sizes, so each function is
// taken to reach the next. Returns false if the table cannot be used.
static bool index_from_header(struct cfi *cfi)
{
	const uint64_t usual_encodings = 0x3b031b01;
	const struct cfi_section *frames = &cfi->sections[EH_FRAME];
	struct cfi_section header = section_by_name(cfi->elf, ".eh_frame_hdr");
	struct cursor cursor = { header.bytes, header.bytes ? header.bytes + header.size : NULL,
				 !header.bytes };
	bool is_sound = cursor_unsigned(&cursor, 4) == usual_encodings;
	cursor_unsigned(&cursor, 4);
	array_reserve(&cfi->functions, header.size / (2 * sizeof(uint32_t)));
	for (uint64_t left = cursor_unsigned(&cursor, 4); is_sound && left; left--) {
		uint64_t start = header.address + cursor_signed(&cursor, 4),
			 offset = header.address + cursor_signed(&cursor, 4) - frames->address;
		struct function *last = cfi->functions.count ? &array_last(&cfi->functions) : NULL;
		is_sound =
			!cursor.failed && offset < frames->size && (!last || start >= last->start);
		if (last)
			last->size = (uint32_t)(start - last->start);
		array_push(&cfi->functions,
			   (struct function){ start, INT32_MAX, (uint32_t)offset, EH_FRAME });
	}
	if (!is_sound)
		array_free(&cfi->functions);
	return cfi->functions.count;
}

struct cfi *cfi_create(struct object *object)
{
	struct cfi *cfi = NEW(struct cfi);
	CLEANUP(close_fd) int fd = object_open_part(object, OBJECT_TABLES);
	CLEANUP(close_fd) int debug_fd = -1;
	if (object->machine == arch_elf_machine)
		cfi->elf = elf_open(fd);
	if (!cfi->elf)
		return cfi;

	struct cfi_section *sections = cfi->sections;
	sections[EH_FRAME] = eh_frame_by_name(cfi, fd);
	if (!sections[EH_FRAME].bytes)
		sections[EH_FRAME] = eh_frame_by_segment(cfi->elf);
	sections[EH_FRAME].is_eh_frame = true;

	// Go's .debug_frame says less than its table.
	cfi->go = go_table_create(cfi->elf);
	if (!cfi->go)
		sections[DEBUG_FRAME] = section_by_name(cfi->elf, ".debug_frame");
	if (!cfi->go && !sections[DEBUG_FRAME].bytes) {
		debug_fd = debug_file_open(object, OBJECT_TABLES);
		cfi->debug_elf = elf_open(debug_fd);
		sections[DEBUG_FRAME] = section_by_name(cfi->debug_elf, ".debug_frame");
	}

	if (object_is_intact(object, fd)) {
		bool is_large = sections[EH_FRAME].size > LARGE_SECTION_SIZE;
		if (!is_large || cfi->go || sections[DEBUG_FRAME].bytes || !index_from_header(cfi))
			index_all(cfi, object);
	}
	index_v8(cfi, object);
	elf_stop_reading(cfi->elf);
	elf_stop_reading(cfi->debug_elf);
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (!cfi)
		return;
	go_table_destroy(cfi->go);
	free(cfi->large_section);
	elf_end(cfi->elf);
	elf_end(cfi->debug_elf);
	array_free(&cfi->functions);
	free(cfi);
}

static void function_rows(const struct cfi *cfi, const struct function *function,
			  const struct fde *fde, uint64_t start, uint64_t end,
			  struct cie_outcome *last_cie, const struct row_sink *sink)
{
	struct go_function in_go;
	if (function->source < SOURCE_COUNT) {
		cfi_program_run(&cfi->sections[function->source], fde, start, end, last_cie, sink);
	} else if (function->source == V8_BUILTINS) {
		struct unwind_rule rule = rule_of_generated_code(QUIRK_V8_BUILTIN);
		sink->add(sink->context, start, &rule);
	} else if (go_table_function(cfi->go, function->entry_offset, &in_go)) {
		go_rules_make(cfi->go, &in_go, start, end, sink);
	}
}

void cfi_rows(const struct cfi *cfi, uint64_t start, uint64_t end, const struct row_sink *sink)
{
	static const struct unwind_rule none = { .kind = RULE_NO_CFI };
	struct fde fdes[SOURCE_COUNT] = { 0 };
	struct cie_outcome last_cie = { 0 };
	uint64_t done = start;

	size_t first = array_count_up_to(cfi->functions, start, start);
	for (size_t i = first ? first - 1 : 0; i < cfi->functions.count; i++) {
		const struct function *function = &cfi->functions.items[i];
		if (function->start >= end)
			break;
		struct fde *fde = &fdes[function->source == DEBUG_FRAME];
		uint64_t function_end = function->start + true_size(cfi, function, fde);
		if (function_end <= done || function_end <= function->start)
			continue;

		if (function->start > done) {
			sink->add(sink->context, done, &none);
			done = function->start;
		}
		uint64_t stop = function_end < end ? function_end : end;
		function_rows(cfi, function, fde, done, stop, &last_cie, sink);
		done = stop;
	}
	if (done < end)
		sink->add(sink->context, done, &none);
}

bool cfi_function_range(const struct cfi *cfi, uint64_t address, uint64_t *ret_start,
			uint64_t *ret_size)
{
	size_t count = array_count_up_to(cfi->functions, start, address);
	if (!count)
		return false;
	*ret_start = cfi->functions.items[count - 1].start;
	*ret_size = true_size(cfi, &cfi->functions.items[count - 1], &(struct fde){ 0 });
	return address - *ret_start < *ret_size;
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
	return go_table_size(cfi->go) + cfi->sections[EH_FRAME].size +
	       cfi->sections[DEBUG_FRAME].size + cfi->functions.capacity * sizeof(struct function);
}
