// A copy that is made in parts must serve each reader as soon as it says that it can.
#include "unit.h"

#include <fcntl.h>

#include "capture/files/elf_copy.h"
#include "symbols/symbol_table.h"
#include "unwind/cfi.h"

#define PIECE_SIZE (256 << 10)

struct original {
	uint8_t *bytes;
	size_t size;
};

static void original_deinit(struct original *original)
{
	free(original->bytes);
}

// emberline itself is large, and has DWARF.
static struct original read_original(void)
{
	CLEANUP(close_fd) int fd = open(EMBERLINE_PROGRAM, O_RDONLY);
	struct original original = { .size = (size_t)lseek(fd, 0, SEEK_END) };
	original.bytes = memory_resize(NULL, original.size);
	assert_int_equal(pread(fd, original.bytes, original.size, 0), original.size);
	return original;
}

static void fill(struct elf_copy *copy, struct original original, enum object_part part)
{
	while (elf_copy_missing(copy, part)) {
		struct byte_range range = elf_copy_next(copy, PIECE_SIZE);
		assert_in_range(range.size, 1, PIECE_SIZE);
		assert_in_range(range.offset + range.size, 1, original.size);
		assert_true(elf_copy_add(copy, range, original.bytes + range.offset));
	}
}

static struct elf_copy *copy_of(struct original original, enum object_part part)
{
	struct elf_copy *copy = elf_copy_create(original.size);
	fill(copy, original, part);
	return copy;
}

DEFINE_OWNED(struct elf_copy *, elf_copy_release)

static struct object *object_of(const struct elf_copy *copy)
{
	struct object *object = object_create(1, OBJECT_FILE, "copy");
	object_attach(object, dup(elf_copy_fd(copy)));
	assert_null(object->problem);
	return object;
}

TEST(tables_alone_give_every_rule_and_name)
{
	CLEANUP(original_deinit) struct original original = read_original();
	OWNED(elf_copy_release) struct elf_copy *part = copy_of(original, OBJECT_TABLES);
	OWNED(elf_copy_release) struct elf_copy *whole = copy_of(original, OBJECT_WHOLE);
	assert_true(elf_copy_memory(part) < elf_copy_memory(whole) / 2);

	OWNED(object_release) struct object *a = object_of(part);
	OWNED(object_release) struct object *b = object_of(whole);
	assert_true(object_has_contents(a, b->fd));
	OWNED(cfi_destroy) struct cfi *rules = cfi_create(a);
	OWNED(cfi_destroy) struct cfi *all_rules = cfi_create(b);
	assert_true(cfi_function_count(rules, true) > 500);
	assert_int_equal(cfi_function_count(rules, true), cfi_function_count(all_rules, true));
	OWNED(symbol_table_destroy) struct symbol_table *names = symbol_table_create(a);
	OWNED(symbol_table_destroy) struct symbol_table *all_names = symbol_table_create(b);
	assert_string_equal(symbol_table_find(names, a->entry_address), "_start");
	for (enum symbol_source source = 0; source < SYMBOL_SOURCE_COUNT; source++)
		assert_int_equal(symbol_table_count(names, source),
				 symbol_table_count(all_names, source));

	fill(part, original, OBJECT_IMAGE);
	const struct segment *code = a->segments.items;
	OWNED(free) uint8_t *bytes = memory_resize(NULL, code->size);
	assert_int_equal(object_read(a, code->file_offset, bytes, code->size), code->size);
	assert_memory_equal(bytes, original.bytes + code->file_offset, code->size);
}

TEST(only_whole_and_equal_copies_are_twins)
{
	CLEANUP(original_deinit) struct original original = read_original();
	OWNED(elf_copy_release) struct elf_copy *first = copy_of(original, OBJECT_WHOLE);
	OWNED(elf_copy_release) struct elf_copy *second = copy_of(original, OBJECT_IMAGE);
	assert_false(elf_copy_resembles(first, second));
	fill(second, original, OBJECT_WHOLE);
	assert_true(elf_copy_resembles(first, second) && elf_copy_is_twin(first, second));

	original.bytes[original.size / 2]++;
	OWNED(elf_copy_release) struct elf_copy *changed = copy_of(original, OBJECT_WHOLE);
	assert_true(elf_copy_resembles(first, changed) && !elf_copy_is_twin(first, changed));
}

TEST(no_more_is_taken_of_what_is_not_elf)
{
	CLEANUP(original_deinit) struct original original = read_original();
	original.bytes[0] = 'x';
	OWNED(elf_copy_release) struct elf_copy *copy = copy_of(original, OBJECT_WHOLE);
	assert_int_equal(elf_copy_memory(copy), elf_copy_first(original.size).size);
}

TEST(damaged_headers_ask_for_nothing_outside_the_file)
{
	CLEANUP(original_deinit) struct original original = read_original();
	uint64_t seed = 1;
	for (int round = 0; round < 100; round++) {
		// The headers are at the two ends.
		uint64_t at = random_below(&seed, round % 2 ? 800 : 2400);
		uint8_t *byte = &original.bytes[round % 2 ? at : original.size - 1 - at],
			was = *byte;
		*byte = (uint8_t)random_below(&seed, 256);
		elf_copy_release(copy_of(original, OBJECT_TABLES));
		*byte = was;
	}
}

RUN_TESTS(CASE(tables_alone_give_every_rule_and_name), CASE(only_whole_and_equal_copies_are_twins),
	  CASE(no_more_is_taken_of_what_is_not_elf),
	  CASE(damaged_headers_ask_for_nothing_outside_the_file))
