#include "unit.h"

#include "recorder/stack_tree.h"

static int64_t number(sqlite3 *database, const char *sql)
{
	sqlite3_stmt *statement;
	assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
	assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
	int64_t result = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	return result;
}

TEST(agrees_with_a_plain_map_and_with_its_rows)
{
	OWNED(store_destroy) struct store *store = NULL;
	CLEANUP(stack_tree_clear) struct stack_tree tree = { 0 };
	MAP(PAIR(uint64_t, uint32_t)) model = { 0 };
	uint64_t seed = 1, checksum = 0;
	assert_null(store_create_temporary(false, &store));
	for (uint32_t round = 0, parent = 0; round < 100000; round++) {
		parent = random_below(&seed, 6) ? parent : 0;
		uint64_t frame = 1 + random_below(&seed, 5), key = (uint64_t)parent << 32 | frame;
		if (!map_get(&model, key)) {
			uint32_t id = (uint32_t)model.count + 1;
			map_set(&model, key, id);
			checksum += id * (parent + frame);
		}
		parent = stack_tree_push(&tree, store, parent, (uint32_t)frame);
		assert_int_equal(parent, map_get(&model, key));
	}

	sqlite3 *database;
	assert_null(store_take_database(store, &database));
	assert_int_equal(number(database, "SELECT count(*) FROM stack"), model.count);
	assert_int_equal(
		number(database, "SELECT sum(id * (ifnull(parent_id, 0) + frame_id)) FROM stack"),
		checksum);
	sqlite3_close(database);
	map_free(&model);
}

TEST(numbers_go_on_after_it_forgets)
{
	OWNED(store_destroy) struct store *store = NULL;
	CLEANUP(stack_tree_clear) struct stack_tree tree = { 0 };
	assert_null(store_create_temporary(false, &store));
	const uint32_t count = (1 << 21) + 1;
	for (uint32_t parent = 0; parent < count;)
		parent = stack_tree_push(&tree, store, parent, 1);
	stack_tree_trim(&tree);
	for (int turn = 0; turn < 2; turn++)
		assert_int_equal(
			stack_tree_push(&tree, store, stack_tree_push(&tree, store, 0, 1), 1),
			count + 2);
}

RUN_TESTS(CASE(agrees_with_a_plain_map_and_with_its_rows), CASE(numbers_go_on_after_it_forgets))
