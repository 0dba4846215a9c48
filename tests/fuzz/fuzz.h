// What every fuzz target includes.
#pragma once

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "object/object.h"
#include "unwind/cfi_program.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

// Defines a target, which takes its `input` apart with the cursor's functions.
#define FUZZ_TARGET                                                   \
	static void fuzz(struct cursor input);                        \
	int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) \
	{                                                             \
		fuzz((struct cursor){ bytes, bytes + size, false });  \
		return 0;                                             \
	}                                                             \
	static void fuzz(struct cursor input)

static inline size_t size_of(struct cursor input)
{
	return (size_t)(input.end - input.at);
}

static inline void append_to(int fd, struct cursor input)
{
	ssize_t written = write(fd, input.at, size_of(input));
	assert(written == (ssize_t)size_of(input));
}

static inline void write_file(const char *path, struct cursor input)
{
	// A file that is truncated and written again is also flushed, which is slow.
	unlink(path);
	CLEANUP(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	append_to(fd, input);
}

static inline struct object *object_of(struct cursor input)
{
	struct object *object = object_create(1, OBJECT_FILE, "fuzzed");
	int fd = memfd_create("fuzzed", 0);
	append_to(fd, input);
	object_attach(object, fd);
	return object;
}

// Rows must come in order, within their range, and name only registers that exist.
struct row_check {
	uint64_t next, end;
};

static inline void check_row(void *context, uint64_t address, const struct unwind_rule *rule)
{
	struct row_check *check = context;
	assert(address >= check->next && address < check->end);
	assert(rule->kind != RULE_STEP || rule->cfa_base < REGISTER_COUNT);
	check->next = address + 1;
}

// Has the sanitizer look at each of its bytes.
static inline void check_text(const char *text)
{
	free(string_copy(text ?: ""));
}
