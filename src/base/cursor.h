// Reads DWARF's encodings from untrusted bytes. Past the end, every read gives zero and `failed`
// stays set, so a parser checks once, after a group of reads.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline bool cursor_has_more(const struct cursor *cursor)
{
	return !cursor->failed && cursor->at < cursor->end;
}

// Returns a cursor over the next `size` bytes, and moves past them.
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > (uint64_t)(cursor->end - cursor->at)) {
		cursor->failed = true;
		return (struct cursor){ cursor->at, cursor->at, true };
	}
	cursor->at += size;
	return (struct cursor){ cursor->at - size, cursor->at, false };
}

// Little-endian, like every machine that emberline runs on.
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	struct cursor bytes = cursor_split(cursor, size);
	if (!bytes.failed)
		memcpy(&value, bytes.at, size);
	return value;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
	if (cursor_has_more(cursor))
		return *cursor->at++;
	cursor->failed = true;
	return 0;
}

// Signed values come as two's complement, so that arithmetic on them wraps instead of overflowing.
static inline uint64_t sign_extend(uint64_t value, unsigned bits)
{
	uint64_t sign = 1ULL << (bits - 1);
	return (value ^ sign) - sign;
}

static inline uint64_t cursor_signed(struct cursor *cursor, size_t size)
{
	return sign_extend(cursor_unsigned(cursor, size), 8 * (unsigned)size);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_byte(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return is_signed && shift + 7 < 64 ? sign_extend(value, shift + 7) : value;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	// Nearly all are one byte.
	return cursor_has_more(cursor) && *cursor->at < 0x80 ? *cursor->at++
							     : cursor_leb128(cursor, false);
}

static inline uint64_t cursor_sleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, true);
}
