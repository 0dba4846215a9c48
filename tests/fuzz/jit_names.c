// The input is a perf map or a jitdump, which is read in two parts, as if it were being written.
#include <fcntl.h>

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

FUZZ_TARGET
{
	struct jit_names *names = jit_names_create((struct jit_owner){
		.directory = open(".", O_PATH), .pid = (uint32_t)getpid(), .uid = geteuid() });
	OWNED(free) char *path = string_format("perf-%d.map", getpid());
	CLEANUP(close_fd) int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (size_of(input) && *input.at == 'D')
		jit_names_use_dump(names, dup(fd));

	append_to(fd, cursor_split(&input, size_of(input) / 2));
	look_up(names);
	append_to(fd, input);
	look_up(names);
	jit_names_destroy(names);
	unlink(path);
}
