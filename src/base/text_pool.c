#include "base/text_pool.h"

#include "base/memory.h"

// A pool is a string map of these.
struct text_pool {
	char *key;
};

size_t text_pool_number(struct text_pool **pool, const char *text)
{
	if (!*pool)
		sh_new_arena(*pool);
	ptrdiff_t number = shgeti(*pool, text);
	if (number >= 0)
		return (size_t)number;
	shputs(*pool, (struct text_pool){ (char *)text });
	return shlenu(*pool) - 1;
}

const char *text_pool_add(struct text_pool **pool, const char *text)
{
	size_t number = text_pool_number(pool, text);
	return (*pool)[number].key;
}

size_t text_pool_count(const struct text_pool *pool)
{
	return shlenu(pool);
}

void text_pool_destroy(struct text_pool *pool)
{
	shfree(pool);
}
