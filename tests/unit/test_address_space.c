#include "unit.h"

#include "unwind/address_space.h"

TEST(agrees_with_a_byte_by_byte_model)
{
	enum {
		SIZE = 4096
	};
	OWNED(object_release) struct object *object = object_create(1, OBJECT_FILE, "file");
	struct address_space *space = NULL;
	uint64_t offsets[SIZE] = { 0 }, seed = 1;

	// Most are small, so that there are thousands at once.
	for (uint64_t round = 1; round <= 10000; round++) {
		uint64_t start = random_below(&seed, SIZE - 3),
			 end = start + random_below(&seed, round % 1000 ? 4 : SIZE - start);
		struct address_space *before = round % 100 ? NULL : address_space_hold(space);
		address_space_add(&space, (struct mapping){ start, end, round * SIZE, object });
		address_space_release(before);
		for (uint64_t address = start; address < end; address++)
			offsets[address] = round * SIZE + address - start;
		for (uint64_t address = 0; address < SIZE && round % 50 == 0; address++) {
			const struct mapping *found = address_space_find(space, address);
			assert_int_equal(found ? mapping_file_offset(found, address) : 0,
					 offsets[address]);
		}
	}
	address_space_release(space);
	assert_int_equal(object->references, 1);
}

TEST(an_object_is_mapped_until_its_last_mapping_goes_whoever_else_holds_it)
{
	OWNED(object_release) struct object *object = object_create(1, OBJECT_FILE, "file");
	OWNED(object_release) struct object *other = object_create(2, OBJECT_FILE, "other");
	OWNED(object_release) struct object *held = object_hold(object);
	assert_false(object_is_mapped(held));

	struct address_space *parent = NULL;
	address_space_add(&parent, (struct mapping){ 10, 20, 0, object });
	struct address_space *child = address_space_hold(parent);
	address_space_add(&child, (struct mapping){ 12, 14, 0, other });
	address_space_release(parent);
	assert_true(object_is_mapped(object));

	address_space_add(&child, (struct mapping){ 0, 30, 0, other });
	assert_false(object_is_mapped(object));
	address_space_release(child);
	assert_false(object_is_mapped(other));
}

TEST(child_and_parent_part_ways)
{
	OWNED(object_release) struct object *object = object_create(1, OBJECT_FILE, "file");
	struct address_space *parent = NULL;
	address_space_add(&parent, (struct mapping){ 10, 20, 0, object });
	struct address_space *child = address_space_hold(parent);
	address_space_add(&child, (struct mapping){ 15, 30, 100, object });

	assert_int_equal(address_space_find(parent, 16)->file_offset, 0);
	assert_null(address_space_find(parent, 25));
	assert_int_equal(address_space_find(child, 12)->end, 15);
	assert_int_equal(address_space_find(child, 16)->file_offset, 100);
	address_space_release(parent);
	address_space_release(child);
}

RUN_TESTS(CASE(agrees_with_a_byte_by_byte_model),
	  CASE(an_object_is_mapped_until_its_last_mapping_goes_whoever_else_holds_it),
	  CASE(child_and_parent_part_ways))
