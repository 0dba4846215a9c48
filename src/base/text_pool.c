#include "base/text_pool.h"

#include "base/memory.h"

struct text_pool {
	TEXT_MAP(struct { const char *key; }) texts;
};

size_t text_pool_number(struct text_pool **pool, const char *text)
{
	*pool = *pool ?: NEW(struct text_pool);
	return map_intern(&(*pool)->texts, text);
}

const char *text_pool_add(struct text_pool **pool, const char *text)
{
	size_t number = text_pool_number(pool, text);
	return (*pool)->texts.items[number].key;
}

size_t text_pool_count(const struct text_pool *pool)
{
	return pool ? pool->texts.count : 0;
}

const char *text_pool_text(const struct text_pool *pool, size_t number)
{
	return pool->texts.items[number].key;
}

void text_pool_destroy(struct text_pool *pool)
{
	if (pool)
		map_free(&pool->texts);
	free(pool);
}
