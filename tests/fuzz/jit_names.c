// The input is a perf map or a jitdump, which is read in two parts, as if it were being written.
#include "base/clock.h"
#include "fuzz.h"
#include "symbols/jit_label.h"

static void look_up(struct jit_names *names)
{
	jit_names_refresh(names);
	for (uint64_t address = 0x1000; address < 0x3000; address += 0x200) {
		const char *name = jit_names_find(names, address, (int64_t)address);
		name = name ?: jit_names_find(names, address, monotonic_ns());
		if (!name)
			continue;
		assert(*name);
		CLEANUP(jit_label_deinit) struct jit_label label = jit_label_parse(name);
		assert(label.function);
	}
	check_text(jit_names_problem(names));
}

struct given_file {
	struct jit_files base;
	int map_fd, dump_fd;
};

static int open_map(struct jit_files *files)
{
	return dup(((struct given_file *)files)->map_fd);
}

static int open_dump(struct jit_files *files)
{
	return dup(((struct given_file *)files)->dump_fd);
}

static void keep(struct jit_files *files)
{
	(void)files;
}

FUZZ_TARGET
{
	CLEANUP(close_fd) int fd = memfd_create("fuzzed", 0);
	struct given_file file = { { open_map, open_dump, keep },
				   fd,
				   size_of(input) && *input.at == 'D' ? fd : -1 };
	struct jit_names *names =
		jit_names_create((struct jit_owner){ .files = &file.base, .uid = geteuid() });

	append_to(fd, cursor_split(&input, size_of(input) / 2));
	look_up(names);
	append_to(fd, input);
	look_up(names);
	jit_names_destroy(names);
}
