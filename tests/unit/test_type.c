// Types that a damaged file may describe.
#include "probe/types/type.h"
#include "unit.h"

static bool is_sound_vector(struct type_pointer_array *pool, struct type *element, uint64_t count)
{
	OWNED_ARRAY struct scalar_array scalars = { 0 };
	struct type *vector = type_array(pool, element, count);
	vector->is_vector = true;
	return type_scalars(vector, &scalars);
}

TEST(a_vector_holds_only_numbers)
{
	CLEANUP(type_pool_free) struct type_pointer_array pool = { 0 };
	struct type *spilling = type_new(&pool, TYPE_STRUCT, 8, string_copy("struct spilling"));
	array_push(&spilling->members, (struct member){ "far", type_long(&pool), 1 << 20, 0 });
	spilling->is_complete = true;

	assert_true(is_sound_vector(&pool, type_long(&pool), 2));
	assert_false(is_sound_vector(&pool, spilling, 2));
	assert_false(is_sound_vector(&pool, type_array(&pool, spilling, 2), 2));
	assert_false(is_sound_vector(&pool, type_void(&pool), UINT64_MAX));
}

RUN_TESTS(CASE(a_vector_holds_only_numbers))
