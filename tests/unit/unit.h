// What every unit test includes.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <link.h>

#include "base/memory.h"
#include "object/object.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                                           \
	int main(void)                                                           \
	{                                                                        \
		const struct CMUnitTest tests[] = { __VA_ARGS__ };               \
		return cmocka_run_group_tests_name(__FILE__, tests, NULL, NULL); \
	}
#define CASE cmocka_unit_test

// Checks a string, and frees it.
#define assert_text(allocated, expected)                \
	do {                                            \
		OWNED(free) char *actual = (allocated); \
		assert_string_equal(actual, expected);  \
	} while (0)

// The same numbers on every run.
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return (*seed >> 33) % limit;
}

// Opens one of the system's libraries by the name that a program would load it by.
static inline struct object *open_library(const char *name)
{
	struct link_map *map;
	struct object *object = NULL;
	void *library = dlopen(name, RTLD_LAZY);
	assert_non_null(library);
	assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
	assert_null(object_open(map->l_name, &object));
	return object;
}
