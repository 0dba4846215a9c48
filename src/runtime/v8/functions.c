// Reads a function's name, script and lines.
#include <inttypes.h>

#include "base/memory.h"
#include "runtime/v8/engine.h"

#define SOURCE_LIMIT (64 * MIB)
#define LINE_LIMIT (1 << 21)

// A ScopeInfo is a row of words, and its flags say which of the optional ones it has. With this
// many locals, one hash table takes the place of their names.
#define SCOPE_HASHED_LOCALS 75
#define SCOPE_HAS_CLASS_VARIABLE (1 << 10)
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)

struct line_search {
	struct v8_script *script;
	int64_t offset;
	uint16_t previous;
};

static void find_lines(void *context, const uint16_t *units, size_t count)
{
	const uint16_t line_separator = 0x2028, paragraph_separator = 0x2029;
	struct line_search *search = context;
	struct v8_script *script = search->script;
	for (size_t i = 0; i < count; i++) {
		uint16_t unit = units[i];
		if (unit != '\n' && unit != '\r' && unit != line_separator &&
		    unit != paragraph_separator)
			continue;
		bool ends_pair = unit == '\n' && (i ? units[i - 1] : search->previous) == '\r';
		if (!ends_pair && script->lines.count < LINE_LIMIT)
			array_extend(&script->lines, 1);
		array_last(&script->lines).start = search->offset + (int64_t)i + 1;
	}
	search->offset += (int64_t)count;
	search->previous = units[count - 1];
}

static void script_destroy(struct v8_script *script)
{
	free(script->file);
	array_free(&script->lines);
	free(script);
}

// Node names a module by its URL.
static char *read_file_name(const struct v8_layout *layout, const struct target *target,
			    uint64_t script)
{
	uint64_t name = v8_field(target, script, layout->script_name);
	uint16_t type = v8_type(layout, target, name);
	if (type != V8_NO_TYPE && type >= layout->first_nonstring_type)
		return string_copy("");
	char *text = v8_text(layout, target, name);
	if (!text || strncmp(text, "file:///", strlen("file:///")) != 0)
		return text;
	char *to = text;
	for (const char *from = text + strlen("file://"); *from; from++) {
		bool is_escape = *from == '%' && strspn(from + 1, "0123456789ABCDEFabcdef") >= 2;
		*to++ = (char)(is_escape ? strtol((char[]){ from[1], from[2], 0 }, NULL, 16)
					 : *from);
		from += is_escape ? 2 : 0;
	}
	*to = '\0';
	return text;
}

static const struct v8_script *obtain_script(struct v8_engine *engine, const struct target *target,
					     uint64_t address)
{
	const struct v8_layout *layout = &engine->layout;
	uint64_t identity = v8_script_identity(layout, target, address);
	struct v8_script *script = map_get(&engine->scripts, identity);
	if (script)
		return script;

	script = NEW(struct v8_script);
	script->file = read_file_name(layout, target, address);
	script->first_line = v8_smi(v8_field(target, address, layout->script_line_offset));
	array_extend(&script->lines, 1)->start = 0;
	struct line_search search = { .script = script };
	if (!v8_visit_string(layout, target, v8_field(target, address, layout->script_source),
			     SOURCE_LIMIT, find_lines, &search) ||
	    search.offset == SOURCE_LIMIT || script->lines.count == LINE_LIMIT)
		array_free(&script->lines);
	if (!script->file || v8_script_identity(layout, target, address) != identity) {
		script_destroy(script);
		return NULL;
	}
	engine->cached_bytes += sizeof(*script) + strlen(script->file) +
				script->lines.count * sizeof(*script->lines.items);
	return map_obtain(&engine->scripts, identity)->value = script;
}

static int64_t line_of(const struct v8_script *script, int64_t source)
{
	int64_t line = (int64_t)array_count_up_to(script->lines, start, source);
	return line && line + script->first_line > 0 ? line + script->first_line : 0;
}

static uint64_t scope_word(const struct target *target, uint64_t scope, uint64_t index)
{
	return v8_field(target, scope, sizeof(uint64_t) * (1 + index));
}

// Gives the function's name, or else the one that V8 has inferred from an assignment; or NULL.
static char *read_scope(const struct v8_layout *layout, const struct target *target, uint64_t scope,
			int32_t *ret_start)
{
	// The flags are a Smi in older versions.
	uint64_t word = scope_word(target, scope, 0), flags = (uint32_t)word ?: word >> 32,
		 locals = scope_word(target, scope, layout->scope_local_count) >> 32,
		 index = layout->scope_first_local + (locals < SCOPE_HASHED_LOCALS ? locals : 1) +
			 locals + !!(flags & SCOPE_HAS_CLASS_VARIABLE);
	uint64_t names[2] = { 0 };
	if (flags & SCOPE_HAS_NAME) {
		names[0] = scope_word(target, scope, index);
		index += 2;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME)
		names[1] = scope_word(target, scope, index++);
	// Newer versions have the position before the locals, and older ones after the names.
	uint64_t fixed_end = layout->scope_local_count + 1U,
		 start = scope_word(target, scope,
				    layout->scope_first_local > fixed_end ? fixed_end : index);
	if (v8_is_pointer(start))
		return NULL;
	*ret_start = v8_smi(start);

	// Only a module has a further word before its locals, and it has no name.
	for (size_t i = 0; *ret_start > 0 && i < COUNT_OF(names); i++) {
		uint16_t type = v8_type(layout, target, names[i]);
		if (!v8_is_pointer(names[i]) ||
		    (type != V8_NO_TYPE && type >= layout->first_nonstring_type))
			continue;
		char *name = v8_text(layout, target, names[i]);
		if (!name || *name)
			return name;
		free(name);
	}
	return string_copy("");
}

uint64_t v8_bytecode_of(const struct v8_layout *layout, const struct target *target,
			uint64_t shared)
{
	uint64_t data = v8_field(target, shared, layout->shared_data);
	if (v8_type(layout, target, data) == layout->code_type)
		data = v8_field(target, data, layout->code_data);
	// With --interpreted-frames-native-stack, another object is in between.
	if (v8_is_pointer(data) && v8_type(layout, target, data) != layout->bytecode_type)
		data = v8_field(target, data, sizeof(uint64_t));
	return v8_type(layout, target, data) == layout->bytecode_type ? data : 0;
}

static void read_positions(struct v8_engine *engine, const struct target *target, uint64_t shared,
			   struct v8_function *function)
{
	const struct v8_layout *layout = &engine->layout;
	uint64_t bytecode = v8_bytecode_of(layout, target, shared);
	struct v8_bytes table = { 0 };
	if (bytecode)
		v8_copy_byte_array(layout, target,
				   v8_field(target, bytecode, layout->bytecode_positions), &table);
	// The first entry has an offset of 0 and only its highest flag set, so it shows their
	// number.
	if (!engine->position_flag_bits && table.count && table.items[0] <= 2)
		engine->position_flag_bits = table.items[0];
	function->bytecode_size = v8_length(layout, target, bytecode);
	v8_positions_decode(engine, &table, &function->positions);
	array_free(&table);
}

static void function_destroy(struct v8_function *function)
{
	free(function->label);
	array_free(&function->positions);
	array_each(code, function->codes)
		v8_code_deinit(code);
	array_free(&function->codes);
	free(function);
}

// As the frames from a perf map are labelled.
static char *anonymous_label(const struct v8_function *function)
{
	const char *file = function->script->file;
	return *file ? string_format("(anonymous) %s:%" PRId64, basename(file),
				     line_of(function->script, function->start))
		     : string_copy("(anonymous)");
}

struct v8_function *v8_function(struct v8_engine *engine, const struct target *target,
				uint64_t shared, uint64_t identity)
{
	const struct v8_layout *layout = &engine->layout;
	struct v8_function *function = map_get(&engine->functions, identity);
	if (function || !identity)
		return function;
	uint64_t map = v8_field(target, shared, 0);
	if (!v8_is_pointer(map))
		shared = map + 1; // the collector has moved it there
	uint64_t scope = v8_field(target, shared, layout->shared_scope);
	if (v8_type(layout, target, shared) != layout->shared_type ||
	    v8_type(layout, target, scope) != layout->scope_type ||
	    v8_identity(layout, target, shared) != identity)
		return NULL;

	function = NEW(struct v8_function);
	function->label = read_scope(layout, target, scope, &function->start);
	read_positions(engine, target, shared, function);
	// A collection in the meantime could have put anything where those were read.
	bool is_unmoved = v8_field(target, shared, layout->shared_scope) == scope &&
			  v8_is_pointer(v8_field(target, shared, 0));
	uint64_t script = v8_script_of(layout, target, shared);
	if (function->label && is_unmoved && v8_identity(layout, target, shared) == identity)
		function->script = obtain_script(engine, target, script);
	if (!function->script) {
		function_destroy(function);
		return NULL;
	}
	if (!*function->label) {
		free(function->label);
		function->label = anonymous_label(function);
	}
	engine->cached_bytes += sizeof(*function) + strlen(function->label) +
				function->positions.count * sizeof(struct v8_position);
	return map_obtain(&engine->functions, identity)->value = function;
}

struct script_frame v8_frame(const struct v8_function *function, int32_t source)
{
	return (struct script_frame){ function->label, function->script->file,
				      line_of(function->script,
					      source < 0 ? function->start : source) };
}

void v8_forget(struct v8_engine *engine)
{
	map_each(entry, engine->functions)
		function_destroy(entry->value);
	map_each(entry, engine->scripts)
		script_destroy(entry->value);
	map_free(&engine->functions);
	map_free(&engine->scripts);
	engine->cached_bytes = 0;
}
