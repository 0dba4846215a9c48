// Damaged ELF files are refused or read, but never crash their reader.
#include "unit.h"

#include <sys/mman.h>

#include "symbols/symbol_table.h"
#include "unwind/cfi.h"
#include "unwind/guess.h"

struct row_check {
	uint64_t next, end;
};

static void check_row(void *context, uint64_t address, const struct unwind_rule *rule)
{
	struct row_check *check = context;
	assert_true(address >= check->next && address < check->end);
	assert_true(rule->kind != RULE_STEP || rule->cfa_base < REGISTER_COUNT);
	check->next = address + 1;
}

static struct object *object_from_bytes(const uint8_t *bytes, size_t size)
{
	struct object *object = object_create(1, OBJECT_FILE, "damaged");
	int fd = memfd_create("damaged", 0);
	assert_int_equal(write(fd, bytes, size), size);
	object_attach(object, fd);
	return object;
}

static bool read_everything(const uint8_t *bytes, size_t size, uint64_t *seed)
{
	OWNED(object_release) struct object *object = object_from_bytes(bytes, size);
	OWNED(cfi_destroy) struct cfi *cfi = cfi_create(object);
	OWNED(symbol_table_destroy) struct symbol_table *symbols = symbol_table_create(object);
	array_each(segment, object->segments) {
		struct guess guesses[GUESS_LIMIT];
		struct row_check check = { segment->address, segment->address + segment->size };
		cfi_rows(cfi, check.next, check.end,
			 &(struct row_sink){ .add = check_row, .context = &check });
		uint64_t inside = random_below(seed, segment->size);
		symbol_table_find(symbols, segment->address + inside);
		assert_in_range(guess_rules(object, segment->file_offset + inside, guesses), 0,
				GUESS_LIMIT);
	}
	return !object->problem;
}

static uint8_t *read_small_library(size_t *ret_size, GElf_Shdr *ret_eh_frame)
{
	OWNED(object_release) struct object *object = open_library("libcmocka.so.0");
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	assert_non_null(gelf_getshdr(elf_find_section(elf, ".eh_frame"), ret_eh_frame));
	uint8_t *bytes = memory_zeroed(*ret_size = object->size, 1);
	assert_int_equal(pread(object->fd, bytes, object->size, 0), object->size);
	return bytes;
}

TEST(random_damage)
{
	size_t size, accepted = 0;
	GElf_Shdr eh_frame;
	OWNED(free) uint8_t *original = read_small_library(&size, &eh_frame);
	OWNED(free) uint8_t *bytes = memory_zeroed(size, 1);
	const uint64_t places[][2] = { { 0, 640 },
				       { 0, 8192 },
				       { eh_frame.sh_offset, eh_frame.sh_size },
				       { size - 2048, 2048 } };

	uint64_t seed = 1;
	for (size_t round = 0; round < 2000; round++) {
		const uint64_t *place = places[round % COUNT_OF(places)];
		memcpy(bytes, original, size);
		for (int i = 0; i < 20; i++)
			bytes[place[0] + random_below(&seed, place[1])] =
				(uint8_t)random_below(&seed, 256);
		accepted += read_everything(bytes, round % 10 ? size : random_below(&seed, size),
					    &seed);
	}
	assert_in_range(accepted, 1000, 1999);
}

TEST(file_truncated_after_it_was_opened)
{
	size_t size;
	GElf_Shdr eh_frame;
	OWNED(free) uint8_t *bytes = read_small_library(&size, &eh_frame);
	OWNED(object_release) struct object *object = object_from_bytes(bytes, size);
	assert_int_equal(ftruncate(object->fd, (off_t)eh_frame.sh_offset + 100), 0);

	OWNED(cfi_destroy) struct cfi *cfi = cfi_create(object);
	assert_int_equal(cfi_function_count(cfi, true), 0);
	assert_string_equal(object->problem, "it was rewritten during the recording");
}

RUN_TESTS(CASE(random_damage), CASE(file_truncated_after_it_was_opened))
