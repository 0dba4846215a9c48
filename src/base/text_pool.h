// String interning: keeps one copy of each string, so that equal strings have equal addresses.
#pragma once

#include <stddef.h>

// NULL is an empty pool.
struct text_pool;

// The copy lives as long as the pool.
const char *text_pool_add(struct text_pool **pool, const char *text);

// Strings are numbered from 0 in the order that they were added. Adds `text` if it is new.
size_t text_pool_number(struct text_pool **pool, const char *text);
size_t text_pool_count(const struct text_pool *pool);
const char *text_pool_text(const struct text_pool *pool, size_t number);

void text_pool_destroy(struct text_pool *pool);
