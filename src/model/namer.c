#include "model/namer.h"

#include <inttypes.h>

#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/jit_label.h"
#include "symbols/symbol_table.h"
#include "unwind/cfi.h"

// With this many objects, all are forgotten, and read again as they are needed.
#define OBJECT_LIMIT 256

struct named_object {
	uint64_t key; // its id
	struct object *object;
	struct symbol_table *symbols;
	struct cfi *cfi; // NULL until a function has no symbol
	struct {
		const char *key;
		char *value;
	} * names; // map, from a symbol's address in the table to its demangled name
};

struct namer {
	struct kernel_symbols *kernel;
	struct named_object *objects; // map
	char *made_up;
};

struct namer *namer_create(struct kernel_symbols *kernel)
{
	struct namer *namer = NEW(struct namer);
	namer->kernel = kernel;
	return namer;
}

static void forget_objects(struct namer *namer)
{
	map_each(named, namer->objects) {
		map_each(name, named->names)
			free(name->value);
		hmfree(named->names);
		symbol_table_destroy(named->symbols);
		if (named->cfi)
			cfi_destroy(named->cfi);
		object_release(named->object);
	}
	hmfree(namer->objects);
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	forget_objects(namer);
	free(namer->made_up);
	free(namer);
}

static const char *make_up(struct namer *namer, const char *path, uint64_t offset)
{
	free(namer->made_up);
	return namer->made_up = string_format("%s+0x%" PRIx64, basename(path), offset);
}

static struct named_object *find_object(struct namer *namer, struct object *object)
{
	if (hmgeti(namer->objects, object->id) < 0) {
		object_load(object);
		if (hmlen(namer->objects) == OBJECT_LIMIT)
			forget_objects(namer);
		struct named_object named = { .key = object->id,
					      .object = object_hold(object),
					      .symbols = symbol_table_create(object) };
		hmputs(namer->objects, named);
	}
	return hmgetp(namer->objects, object->id);
}

static const char *find_name(struct named_object *named, uint64_t offset)
{
	uint64_t address;
	const char *symbol = object_address(named->object, offset, &address)
				     ? symbol_table_find(named->symbols, address)
				     : NULL;
	if (!symbol)
		return NULL;
	if (hmgeti(named->names, symbol) < 0) {
		char *name = demangle(symbol);
		hmput(named->names, symbol, name);
	}
	return hmget(named->names, symbol);
}

// Gives no function unless the frame is of a runtime that has named it.
static struct function_name name_in_runtime(struct namer *namer, const struct sample *sample,
					    uint64_t frame)
{
	const struct script_frame *script = script_frames_find(sample->script_frames, frame);
	if (script)
		return (struct function_name){ script->function, basename(script->file), true,
					       true };

	const struct mapping *mapping = address_space_find(sample->space, frame_instruction(frame));
	struct jit_names *names = mapping ? mapping->object->jit_names : NULL;
	const char *name =
		names ? jit_names_find(names, frame_instruction(frame), sample->time_ns) : NULL;
	if (!name)
		return (struct function_name){ 0 };
	CLEANUP(jit_label_deinit) struct jit_label label = jit_label_parse(name);
	SWAP(namer->made_up, label.function);
	return (struct function_name){ namer->made_up, mapping->object->path, true, true };
}

static bool find_function_start(struct named_object *named, uint64_t *offset)
{
	uint64_t address, start, size;
	if (!object_address(named->object, *offset, &address))
		return false;
	named->cfi = named->cfi ?: cfi_create(named->object);
	return cfi_function_range(named->cfi, address, &start, &size) &&
	       object_file_offset(named->object, start, offset);
}

struct function_name namer_user_function(struct namer *namer, const struct sample *sample,
					 uint64_t frame)
{
	struct function_name name = name_in_runtime(namer, sample, frame);
	if (name.function)
		return name;
	uint64_t instruction = frame_instruction(frame);
	const struct mapping *mapping = address_space_find(sample->space, instruction);
	if (!mapping)
		return (struct function_name){ .function = "[unknown]", .object = "" };

	struct named_object *named = find_object(namer, mapping->object);
	uint64_t offset = mapping_file_offset(mapping, instruction);
	const char *object = basename(named->object->path), *function = find_name(named, offset);
	bool is_named = function;
	if (!function && find_function_start(named, &offset))
		function = make_up(namer, object, offset);
	return (struct function_name){ function ?: object, object,
				       mapping->object->kind == OBJECT_ANONYMOUS, is_named };
}

struct function_name namer_kernel_function(struct namer *namer, uint64_t instruction)
{
	struct kernel_location location = kernel_symbols_find(namer->kernel, instruction);
	return (struct function_name){ location.function ?: location.part, location.part, false,
				       location.function };
}
