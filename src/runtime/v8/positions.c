// Decodes the tables that lead from bytecode and machine code to places in the source.
#include "base/cursor.h"
#include "runtime/v8/engine.h"

// The first four bytecodes are prefixes, which by turns double and quadruple the next one's
// operands.
#define PREFIX_COUNT 4
#define OPERAND_WIDTHS 3

static struct cursor cursor_over(const struct v8_bytes *bytes)
{
	return bytes->count ? (struct cursor){ bytes->items, bytes->items + bytes->count, false }
			    : (struct cursor){ .failed = true };
}

// Above a bit that marks a place outside JavaScript, there are 30 bits for the character and 16 for
// the inlined call. Each is stored plus one.
struct v8_position v8_position_unpack(int32_t offset, uint64_t packed)
{
	return (struct v8_position){ offset,
				     packed & 1 ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
				     (int32_t)(packed >> 31 & 0xffff) - 1 };
}

// An entry is two differences from the one before: of the offset, above some flags, and of the
// packed position, with its sign in the lowest bit. Offsets begin at -1, for the function's entry.
void v8_positions_decode(const struct v8_engine *engine, const struct v8_bytes *table,
			 struct v8_positions *ret)
{
	struct cursor cursor = cursor_over(table);
	uint64_t end = 0, packed = 0;
	while (engine->position_flag_bits && cursor_has_more(&cursor)) {
		end += cursor_leb128(&cursor, false) >> engine->position_flag_bits;
		uint64_t change = cursor_leb128(&cursor, false);
		packed += change >> 1 ^ -(change & 1);
		if (cursor.failed || end > INT32_MAX) {
			array_clear(ret);
			return;
		}
		array_push(ret, v8_position_unpack((int32_t)end - 1, packed));
	}
}

struct v8_position v8_position_at(const struct v8_positions *positions, int64_t wanted)
{
	size_t count = array_count_up_to(*positions, offset, wanted);
	return count ? positions->items[count - 1] : (struct v8_position){ -1, -1, -1 };
}

// Gives 0 for one that is not valid.
static size_t bytecode_size(const struct v8_bytes *sizes, const struct v8_bytes *bytecode,
			    size_t offset)
{
	size_t count = sizes->count / OPERAND_WIDTHS, first = bytecode->items[offset],
	       prefix = first < PREFIX_COUNT, width = prefix ? 1 + first % 2 : 0;
	if (offset + prefix >= bytecode->count || bytecode->items[offset + prefix] >= count)
		return 0;
	return prefix + sizes->items[width * count + bytecode->items[offset + prefix]];
}

// The table has the size of the prologue, and then that of the machine code for each bytecode.
void v8_positions_of_baseline(const struct v8_engine *engine, const struct v8_function *function,
			      const struct v8_bytes *bytecode, const struct v8_bytes *table,
			      struct v8_positions *ret)
{
	struct cursor cursor = cursor_over(table);
	uint64_t start = cursor_leb128(&cursor, false);
	size_t offset = 0, size = 1;
	while (size && offset < bytecode->count && cursor_has_more(&cursor) && start <= INT32_MAX) {
		int32_t source = v8_position_at(&function->positions, (int64_t)offset).source;
		if (!ret->count || array_last(ret).source != source)
			array_push(ret, (struct v8_position){ (int32_t)start, source, -1 });
		start += cursor_leb128(&cursor, false);
		offset += size = bytecode_size(&engine->bytecode_sizes, bytecode, offset);
	}
	if (offset != bytecode->count || cursor_has_more(&cursor))
		array_clear(ret);
}
