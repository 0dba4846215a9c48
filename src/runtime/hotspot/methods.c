// Reads a Java method's name, file and lines.
#include "base/memory.h"
#include "runtime/hotspot/jvm.h"
#include "runtime/hotspot/step.h"

#define SYMBOL_LIMIT 1024
#define HAS_LINES 1
// A method's lines are read in pieces, since nothing says how long they are.
#define LINES_PIECE 256
#define LINES_LIMIT 65536

uint32_t jvm_next_number(const struct jvm *jvm, struct cursor *cursor)
{
	// A byte from 192 on has six bits, and says that more follow. Since Java 20, none is 0.
	uint32_t sum = 0, lowest = jvm->version >= 20;
	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = cursor_byte(cursor);
		sum += (byte - lowest) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t next_signed(const struct jvm *jvm, struct cursor *cursor)
{
	uint32_t number = jvm_next_number(jvm, cursor);
	return number >> 1 ^ -(number & 1);
}

static char *read_symbol(const struct jvm *jvm, const struct target *target, uint64_t symbol)
{
	uint64_t length = target_number(target, symbol + jvm->layout.symbol_length, 2);
	char *text = length ? target_text(target, symbol + jvm->layout.symbol_text,
					  (uint32_t)clamp((int64_t)length, 1, SYMBOL_LIMIT))
			    : NULL;
	// No name has a NUL in it.
	if (text && strlen(text) < length && length <= SYMBOL_LIMIT)
		free(TAKE(text));
	return text;
}

static char *read_pool_symbol(const struct jvm *jvm, const struct target *target, uint64_t pool,
			      uint64_t index)
{
	return index ? read_symbol(jvm, target,
				   target_word(target, pool + jvm->layout.pool_size + 8 * index) &
					   ~1ULL)
		     : NULL;
}

// Each entry is the distance from the one before: in one byte, or after 0xff, in two numbers.
static bool decode_lines(const struct jvm *jvm, struct cursor cursor, struct java_method *method)
{
	struct java_line entry = { 0 };
	array_clear(&method->lines);
	while (cursor_has_more(&cursor)) {
		uint8_t byte = cursor_byte(&cursor);
		if (!byte)
			return true;
		entry.bytecode += byte == 0xff ? next_signed(jvm, &cursor) : byte >> 3;
		entry.line += byte == 0xff ? next_signed(jvm, &cursor) : byte & 7;
		array_push(&method->lines, entry);
	}
	array_clear(&method->lines);
	return false;
}

static void read_lines(const struct jvm *jvm, const struct target *target,
		       struct java_method *method)
{
	OWNED_ARRAY struct byte_array bytes = { 0 };
	uint64_t start = method->bytecodes + method->bytecode_count;
	// Each piece ends on a multiple of its size, so that none reaches needlessly into another
	// page.
	for (uint64_t step = LINES_PIECE; bytes.count < LINES_LIMIT;
	     step = 2 * step < 4096 ? 2 * step : 4096) {
		uint64_t at = start + bytes.count, size = step - at % step;
		if (!target_read(target, at, array_extend(&bytes, size), (uint32_t)size) ||
		    decode_lines(
			    jvm,
			    (struct cursor){ .at = bytes.items, .end = bytes.items + bytes.count },
			    method))
			return;
	}
}

// A class's name has slashes. That of a lambda ends in its address, which would differ in each run.
static char *make_name(char *class, const char *method)
{
	char *address = strstr(class, "+0x") ?: strstr(class, "/0x");
	if (address)
		*address = '\0';
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	return string_format("%s.%s", class, method);
}

static bool read_method(const struct jvm *jvm, const struct target *target, struct java_method *ret)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t part = target_word(target, ret->key.address + layout->method_constant_part),
		 pool = target_word(target, part + layout->constant_part_pool),
		 class = target_word(target, pool + layout->pool_class);
	OWNED(free)
	char *class_name =
		read_symbol(jvm, target, target_word(target, class + layout->class_name));
	OWNED(free)
	char *name = read_pool_symbol(jvm, target, pool,
				      target_number(target, part + layout->constant_part_name, 2));
	if (!class_name || !name)
		return false;

	// The file is given as Java's tools give it, below the folders of its package.
	OWNED(free)
	char *file = read_pool_symbol(jvm, target, pool,
				      jvm_read(target, pool, jvm->pool_file)
					      ?: jvm_read(target, class, jvm->class_file));
	ret->file = file ? string_format("%.*s%s", (int)(basename(class_name) - class_name),
					 class_name, file)
			 : string_copy("");
	ret->name = make_name(class_name, name);
	ret->bytecodes = part + jvm->constant_part_size;
	ret->bytecode_count = (uint32_t)jvm_read(target, part, jvm->constant_part_code_size);
	if (jvm_read(target, part, jvm->constant_part_flags) & HAS_LINES)
		read_lines(jvm, target, ret);
	return hotspot_method_check(layout, target, ret->key.address) == ret->key.check;
}

static void method_deinit(struct java_method *method)
{
	free(method->name);
	free(method->file);
	array_free(&method->lines);
}

const struct java_method *jvm_method(struct jvm *jvm, const struct target *target,
				     struct method_key key)
{
	const struct java_method *known = map_find(&jvm->methods, key);
	if (known)
		return known;
	struct java_method method = { .key = key };
	if (!read_method(jvm, target, &method)) {
		method_deinit(&method);
		return NULL;
	}
	jvm->cached_bytes += sizeof(method) + strlen(method.name) + strlen(method.file) +
			     method.lines.count * sizeof(struct java_line);
	return map_put(&jvm->methods, method);
}

// The lines need not be in the order of their bytecodes.
struct script_frame java_frame(const struct java_method *method, uint64_t bytecode)
{
	struct java_line best = { 0 };
	array_each(entry, ARRAY_IF(bytecode < method->bytecode_count, method->lines))
		if (entry->bytecode <= bytecode && entry->bytecode >= best.bytecode)
			best = *entry;
	return (struct script_frame){ method->name, method->file, best.line & UINT16_MAX };
}

void jvm_forget_methods(struct jvm *jvm)
{
	map_each(method, jvm->methods)
		method_deinit(method);
	map_free(&jvm->methods);
}
