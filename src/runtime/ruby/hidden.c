#include "runtime/ruby/hidden.h"

#include <string.h>

#include "runtime/ruby/step.h"

#define CALLER_SIZE_LIMIT 4096

// The start of .eh_frame_hdr. Pairs of offsets follow, in order: of a function, and of its CFI.
struct function_index {
	uint8_t encodings[4];
	int32_t cfi;
	uint32_t count;
};

// The size of the function that begins at `address`, with its padding; or 0 if none does.
static uint64_t function_size(Elf *elf, uint64_t address)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_find_section(elf, ".eh_frame_hdr");
	const Elf_Data *data =
		gelf_getshdr(section, &header) ? elf_section_contents(section) : NULL;
	if (!data || data->d_size < sizeof(struct function_index) ||
	    memcmp(data->d_buf, "\x01\x1b\x03\x3b", 4) != 0)
		return 0;
	int32_t pairs[4];
	for (size_t at = sizeof(struct function_index); at + sizeof(pairs) <= data->d_size;
	     at += sizeof(pairs) / 2) {
		memcpy(pairs, (const char *)data->d_buf + at, sizeof(pairs));
		if (header.sh_addr + (uint64_t)pairs[0] == address)
			return pairs[2] > pairs[0] ? (uint64_t)pairs[2] - (uint64_t)pairs[0] : 0;
	}
	return 0;
}

// The code of an exported function.
struct function {
	uint64_t start, size;
	const Elf_Data *data;
};

static struct function find_function(Elf *elf, const char *name)
{
	struct function function = { .start = elf_dynamic_address(elf, name) };
	uint64_t size = function.start ? function_size(elf, function.start) : 0;
	if (size && size <= CALLER_SIZE_LIMIT)
		function.data = elf_contents_at(elf, function.start, size);
	function.size = function.data ? function.data->d_size : 0;
	return function;
}

static uint64_t code_at(const struct function *function, uint64_t offset)
{
	uint64_t code = 0, left = function->size - offset;
	memcpy(&code, (const char *)function->data->d_buf + offset,
	       left < sizeof(code) ? left : sizeof(code));
	return code;
}

// rb_sym_immortal_count() only returns the table's first field.
uint64_t ruby_find_symbol_table(Elf *elf)
{
	struct function function = find_function(elf, "rb_sym_immortal_count");
	uint64_t address = 0;
	for (uint64_t at = 0; at < function.size && !address; at++)
		address = ruby_loaded_variable(code_at(&function, at), function.start + at);
	return address;
}

static bool jumps_to(const struct function *function, uint64_t target)
{
	for (uint64_t at = 0; at < function->size; at++)
		if (ruby_jump_target(code_at(function, at), function->start + at) == target)
			return true;
	return false;
}

// It is exported before 3.3. Since then, it is the one function that these two both jump to.
bool ruby_find_loop(Elf *elf, uint64_t *ret_start, uint64_t *ret_size)
{
	*ret_start = elf_dynamic_address(elf, "rb_vm_exec");
	*ret_size = *ret_start ? function_size(elf, *ret_start) : 0;
	struct function first = find_function(elf, "rb_iseq_eval"),
			second = find_function(elf, "rb_iseq_eval_main");
	for (uint64_t at = 0; at < first.size && !*ret_size; at++) {
		*ret_start = ruby_jump_target(code_at(&first, at), first.start + at);
		if (*ret_start && jumps_to(&second, *ret_start))
			*ret_size = function_size(elf, *ret_start);
	}
	return *ret_size;
}
