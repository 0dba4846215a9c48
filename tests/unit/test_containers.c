#include "base/sort.h"
#include "unit.h"

#define KEY_LIMIT 300
#define ROUNDS 200000

TEST(map_agrees_with_a_table_through_additions_and_removals)
{
	MAP(PAIR(uint32_t, uint64_t)) map = { 0 };
	uint64_t table[KEY_LIMIT] = { 0 }, seed = 1;
	size_t count = 0;
	for (uint64_t round = 1; round <= ROUNDS; round++) {
		uint32_t key = (uint32_t)random_below(&seed, KEY_LIMIT);
		assert_int_equal(map_get(&map, key), table[key]);
		count -= !!table[key];
		table[key] = random_below(&seed, 2) ? round : 0;
		count += !!table[key];
		if (table[key])
			map_set(&map, key, round);
		else
			map_remove(&map, key);
		assert_int_equal(map.count, count);
	}
	map_each(entry, map)
		assert_int_equal(entry->value, table[entry->key]);
	map_free(&map);
}

TEST(entries_keep_their_order_and_a_lookup_changes_nothing)
{
	MAP(PAIR(uint64_t, int)) map = { 0 };
	assert_null(map_find(&map, 7));
	assert_null(map.index.slots);
	for (int i = 0; i < 1000; i++)
		map_obtain(&map, (uint64_t)i << 40)->value += i;
	for (int i = 0; i < 1000; i++)
		assert_int_equal(map_position(&map, (uint64_t)i << 40), i);
	assert_int_equal(map_position(&map, 7), -1);
	assert_int_equal(map.count, 1000);
	map_free(&map);
}

TEST(interning_numbers_keys_as_they_first_come)
{
	MAP(struct { int key; }) map = { 0 };
	for (int round = 0; round < 2; round++)
		for (int i = 0; i < 100; i++)
			assert_int_equal(map_intern(&map, -7 * i), i);
	assert_int_equal(map.count, 100);
	map_free(&map);
}

TEST(text_map_compares_and_owns_its_keys)
{
	TEXT_MAP(PAIR(const char *, int)) map = { 0 };
	char key[] = "one";
	map_set(&map, key, 1);
	memcpy(key, "two", sizeof(key));
	map_set(&map, key, 2);
	map_set(&map, "two", 22);
	assert_int_equal(map_get(&map, "one"), 1);
	map_remove(&map, map.items[0].key);
	assert_false(map_has(&map, "one"));
	assert_string_equal(map.items[0].key, "two");
	assert_int_equal(map_get(&map, "two"), 22);
	map_free(&map);
}

TEST(array_operations)
{
	OWNED_ARRAY struct char_array text = { 0 };
	memcpy(array_extend(&text, 6), "abcdef", 6);
	array_insert(&text, 0, '<');
	array_remove_range(&text, 2, 2);
	array_swap_remove(&text, 1);
	// The item is read before growing moves it.
	for (int i = 0; i < 6; i++)
		array_push(&text, text.items[0]);
	assert_int_equal(array_pop(&text), '<');
	array_push(&text, '\0');
	assert_string_equal(text.items, "<fde<<<<<");
}

static struct int_array *counted(struct int_array *array, int *count)
{
	++*count;
	return array;
}

TEST(arguments_are_evaluated_once)
{
	OWNED_ARRAY struct int_array array = { 0 };
	MAP(PAIR(int, int)) map = { 0 };
	int uses = 0, next = 0, sum = 0;
	array_push(counted(&array, &uses), ++next);
	array_push(counted(&array, &uses), ++next);
	array_each(item, *counted(&array, &uses))
		sum += *item;
	assert_true(uses == 3 && next == 2 && sum == 3);

	map_set(&map, ++next, ++sum);
	assert_int_equal(map_get(&map, next++), 4);
	assert_true(next == 4 && sum == 4);
	map_free(&map);
}

struct scored {
	uint32_t score, position;
};

static int lowest_score_first(const void *left, const void *right)
{
	const struct scored *a = left, *b = right;
	return COMPARE(a->score, b->score);
}

TEST(sorting_the_first_items_agrees_with_sorting_all)
{
	uint64_t seed = 1;
	for (int round = 0; round < 1000; round++) {
		OWNED_ARRAY ARRAY(struct scored) all = { 0 }, first = { 0 };
		size_t count = random_below(&seed, 100), wanted = random_below(&seed, 12);
		for (uint32_t i = 0; i < count; i++) {
			array_push(&all, (struct scored){ (uint32_t)random_below(&seed, 30), i });
			array_push(&first, array_last(&all));
		}
		array_sort(&all, lowest_score_first);
		array_sort_first(&first, wanted, lowest_score_first);
		bool is_seen[100] = { 0 };
		for (size_t i = 0; i < count; i++) {
			if (i < wanted)
				assert_int_equal(first.items[i].position, all.items[i].position);
			assert_false(is_seen[first.items[i].position]);
			is_seen[first.items[i].position] = true;
		}
	}
}

struct placed {
	uint64_t rank, address;
};

static int lowest_address_first(const void *left, const void *right)
{
	const struct placed *a = left, *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(a->rank, b->rank);
}

TEST(sorting_by_a_number_agrees_with_comparing)
{
	uint64_t seed = 1;
	for (size_t count = 1; count < 300; count++) {
		OWNED_ARRAY ARRAY(struct placed) compared = { 0 }, numbered = { 0 };
		for (size_t i = 0; i < count; i++) {
			uint64_t address = random_below(&seed, 5) << random_below(&seed, 64);
			array_push(&compared,
				   (struct placed){ random_below(&seed, 1000), address });
			array_push(&numbered, array_last(&compared));
		}
		array_sort(&compared, lowest_address_first);
		array_sort_by_number(&numbered, address, lowest_address_first);
		assert_memory_equal(numbered.items, compared.items, count * sizeof(struct placed));
	}
}

RUN_TESTS(CASE(map_agrees_with_a_table_through_additions_and_removals),
	  CASE(entries_keep_their_order_and_a_lookup_changes_nothing),
	  CASE(interning_numbers_keys_as_they_first_come),
	  CASE(text_map_compares_and_owns_its_keys), CASE(array_operations),
	  CASE(sorting_the_first_items_agrees_with_sorting_all),
	  CASE(sorting_by_a_number_agrees_with_comparing), CASE(arguments_are_evaluated_once))
