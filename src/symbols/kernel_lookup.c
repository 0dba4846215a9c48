#include "symbols/kernel_lookup.h"

#include <bpf/bpf.h>

#include "base/memory.h"

// Room for the longest name of a symbol, and that of its module.
#define TEXT_SIZE 1024

struct kernel_lookup {
	int program_fd, text_fd;
	char text[TEXT_SIZE];
};

// A map of one value, which a program can use as a variable.
static int create_variable(const char *name, uint32_t size, uint32_t flags)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);
	return bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), size, 1, &options);
}

// The program is `bpf_snprintf(text, TEXT_SIZE, "%pS", &address, 8)`. Written as instructions, it
// loads in a tenth of the time that an object file would take.
static int load_program(int text_fd)
{
	static const char format[] = "%pS";
	CLEANUP(close_fd)
	int format_fd = create_variable("name_format", sizeof(format), BPF_F_RDONLY_PROG);
	if (format_fd < 0 || bpf_map_update_elem(format_fd, &(uint32_t){ 0 }, format, 0) < 0 ||
	    bpf_map_freeze(format_fd) < 0)
		return -1;

	// Each is an operation, its target, its source, an offset and a constant.
	const struct bpf_insn code[] = {
		// Copy the argument to the stack, and point at it.
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 0, 0 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_2, -8, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_5, 0, 0, sizeof(uint64_t) },
		// Loading a variable's address takes two places.
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, text_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, TEXT_SIZE },
		{ BPF_LD | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format_fd },
		{ 0 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "name_address", "Dual MIT/GPL", code,
			     COUNT_OF(code), NULL);
}

struct kernel_lookup *kernel_lookup_create(void)
{
	CLEANUP(close_fd) int text_fd = create_variable("name_text", TEXT_SIZE, 0);
	int program_fd = text_fd < 0 ? -1 : load_program(text_fd);
	if (program_fd < 0)
		return NULL;
	struct kernel_lookup *lookup = NEW(struct kernel_lookup);
	lookup->program_fd = program_fd;
	lookup->text_fd = take_fd(&text_fd);
	return lookup;
}

void kernel_lookup_destroy(struct kernel_lookup *lookup)
{
	if (!lookup)
		return;
	close(lookup->program_fd);
	close(lookup->text_fd);
	free(lookup);
}

bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, struct kernel_function *ret)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	if (bpf_prog_test_run_opts(lookup->program_fd, &run) < 0 || run.retval > TEXT_SIZE ||
	    bpf_map_lookup_elem(lookup->text_fd, &(uint32_t){ 0 }, lookup->text) < 0)
		return false;

	// The text is "NAME+0xOFFSET/0xSIZE", and then " [MODULE]" if it is in one. An address that
	// is in no function is printed as a number.
	char *rest = lookup->text, *name = strsep(&rest, "+"), *offset = strsep(&rest, "/"),
	     *size = strsep(&rest, "[");
	if (!size)
		return false;
	*ret = (struct kernel_function){ .start = address - strtoull(offset, NULL, 16),
					 .size = strtoull(size, NULL, 16),
					 .name = name,
					 .module = strsep(&rest, "]") };
	return address - ret->start < ret->size;
}
