// Reads the arrays and strings of V8's heap.
#include "base/memory.h"
#include "runtime/v8/engine.h"

#define COPY_LIMIT (4 * MIB)
#define TEXT_LIMIT 512
// A string is read in at most this many pieces, and this many units at a time.
#define PIECE_LIMIT 16384
#define PART_UNITS 8192

// The bits of a string's type.
enum {
	STRING_SEQUENTIAL = 0, // the characters follow
	STRING_CONS = 1, // two strings joined
	STRING_EXTERNAL = 2, // the characters are outside the heap
	STRING_SLICED = 3, // a part of another
	STRING_THIN = 5, // stands for an equal one
	STRING_FORM = 7,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16, // an external one that lacks the address of its characters
};

uint32_t v8_length(const struct v8_layout *layout, const struct target *target, uint64_t array)
{
	return v8_is_pointer(array)
		       ? (uint32_t)v8_smi(v8_field(target, array, layout->array_length))
		       : 0;
}

uint64_t v8_item(const struct v8_layout *layout, const struct target *target, uint64_t array,
		 uint32_t index)
{
	const uint64_t weak = 2;
	return index < v8_length(layout, target, array)
		       ? v8_field(target, array, layout->array_items + 8ULL * index) & ~weak
		       : 0;
}

bool v8_copy(const struct target *target, uint64_t address, uint64_t size, struct v8_bytes *ret)
{
	array_clear(ret);
	if (size && size <= COPY_LIMIT &&
	    target_read(target, address, array_extend(ret, size), (uint32_t)size))
		return true;
	array_clear(ret);
	return !size;
}

bool v8_copy_byte_array(const struct v8_layout *layout, const struct target *target, uint64_t array,
			struct v8_bytes *ret)
{
	uint16_t type = v8_type(layout, target, array);
	array_clear(ret);
	return (type == layout->bytes_type || type == layout->trusted_bytes_type) &&
	       v8_copy(target, array - 1 + layout->array_items, v8_length(layout, target, array),
		       ret);
}

struct piece {
	uint64_t string, start, count;
};

struct string_walk {
	const struct v8_layout *layout;
	const struct target *target;
	v8_text_visitor *visit;
	void *context;
	ARRAY(struct piece) pending; // the next one last
};

static uint32_t string_length(const struct string_walk *walk, uint64_t string)
{
	return (uint32_t)target_number(walk->target, string - 1 + walk->layout->string_length, 4);
}

static bool visit_characters(const struct string_walk *walk, uint64_t characters, bool is_one_byte,
			     struct piece piece)
{
	uint16_t units[PART_UNITS];
	uint8_t bytes[PART_UNITS];
	uint32_t width = is_one_byte ? 1 : 2;
	for (uint64_t done = 0; done < piece.count; done += PART_UNITS) {
		uint32_t count = (uint32_t)clamp((int64_t)(piece.count - done), 0, PART_UNITS);
		if (!target_read(walk->target, characters + (piece.start + done) * width,
				 is_one_byte ? (void *)bytes : units, count * width))
			return false;
		for (uint32_t i = 0; is_one_byte && i < count; i++)
			units[i] = bytes[i];
		walk->visit(walk->context, units, count);
	}
	return true;
}

static void split_cons(struct string_walk *walk, struct piece piece)
{
	uint64_t first = v8_field(walk->target, piece.string, walk->layout->string_first),
		 second = v8_field(walk->target, piece.string, walk->layout->string_second),
		 middle = string_length(walk, first), end = piece.start + piece.count,
		 cut = (uint64_t)clamp((int64_t)middle, (int64_t)piece.start, (int64_t)end);
	if (cut < end)
		array_push(&walk->pending, (struct piece){ second, cut - middle, end - cut });
	if (piece.start < cut)
		array_push(&walk->pending, (struct piece){ first, piece.start, cut - piece.start });
}

static bool visit_piece(struct string_walk *walk, struct piece piece)
{
	const struct v8_layout *layout = walk->layout;
	const struct target *target = walk->target;
	uint16_t type = v8_type(layout, target, piece.string);
	if (type >= layout->first_nonstring_type ||
	    piece.start + piece.count > string_length(walk, piece.string))
		return false;
	switch (type & STRING_FORM) {
	case STRING_SEQUENTIAL:
		return visit_characters(walk, piece.string - 1 + layout->string_characters,
					type & STRING_ONE_BYTE, piece);
	case STRING_EXTERNAL:
		return !(type & STRING_UNCACHED) &&
		       visit_characters(
			       walk, v8_field(target, piece.string, layout->string_resource + 8ULL),
			       type & STRING_ONE_BYTE, piece);
	case STRING_CONS:
		split_cons(walk, piece);
		return true;
	case STRING_SLICED:
		piece.start += v8_field(target, piece.string, layout->string_offset) >> 32;
		piece.string = v8_field(target, piece.string, layout->string_parent);
		break;
	case STRING_THIN:
		piece.string = v8_field(target, piece.string, layout->string_actual);
		break;
	default:
		return false;
	}
	array_push(&walk->pending, piece);
	return true;
}

bool v8_visit_string(const struct v8_layout *layout, const struct target *target, uint64_t string,
		     uint32_t limit, v8_text_visitor *visit, void *context)
{
	struct string_walk walk = { layout, target, visit, context, { 0 } };
	array_push(&walk.pending,
		   (struct piece){ string, 0,
				   (uint64_t)clamp(string_length(&walk, string), 0, limit) });
	bool is_readable = true;
	for (int pieces = 0; is_readable && walk.pending.count; pieces++)
		is_readable = pieces < PIECE_LIMIT && visit_piece(&walk, array_pop(&walk.pending));
	array_free(&walk.pending);
	return is_readable;
}

struct units {
	uint16_t items[TEXT_LIMIT + 1];
	size_t count;
};

static void keep_units(void *context, const uint16_t *units, size_t count)
{
	struct units *kept = context;
	memcpy(kept->items + kept->count, units, count * sizeof(*units));
	kept->count += count;
}

static char *put_utf8(char *at, uint32_t point)
{
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	*at++ = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
	while (more--)
		*at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return at;
}

char *v8_text(const struct v8_layout *layout, const struct target *target, uint64_t string)
{
	const uint32_t high = 0xd800, low = 0xdc00, span = 0x400, replacement = 0xfffd;
	struct units units = { 0 };
	if (!v8_visit_string(layout, target, string, TEXT_LIMIT, keep_units, &units))
		return NULL;
	char text[3 * TEXT_LIMIT + 1], *end = text;
	for (size_t i = 0; i < units.count; i++) {
		uint32_t point = units.items[i];
		if (point - high < span && units.items[i + 1] - low < span)
			point = 0x10000 + (point - high) * span + (units.items[++i] - low);
		else if (point - high < 2 * span || !point)
			point = replacement;
		end = put_utf8(end, point);
	}
	*end = '\0';
	return string_copy(text);
}
