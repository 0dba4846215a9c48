#include "model/namer.h"

#include <inttypes.h>

#include "base/memory.h"
#include "model/file_names.h"
#include "model/frame_place.h"
#include "symbols/demangle.h"
#include "symbols/jit_label.h"

// With this many objects, all are forgotten, and read again as they are needed.
#define OBJECT_LIMIT 256

struct named_object {
	uint64_t key; // its id
	struct file_names file;
	// From a symbol's address in the table to its demangled name.
	MAP(PAIR(const char *, char *)) names;
};

struct namer {
	struct kernel_symbols *kernel;
	MAP(struct named_object) objects;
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
		map_free(&named->names);
		file_names_close(&named->file);
	}
	map_free(&namer->objects);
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
	struct named_object *known = map_find(&namer->objects, object->id);
	if (known)
		return known;
	if (namer->objects.count == OBJECT_LIMIT)
		forget_objects(namer);
	struct named_object named = { .key = object->id, .file = file_names_open(object) };
	return map_put(&namer->objects, named);
}

static const char *find_name(struct named_object *named, uint64_t address)
{
	const char *symbol = file_names_symbol(&named->file, address);
	if (!symbol)
		return NULL;
	char **name = &map_obtain(&named->names, symbol)->value;
	*name = *name ?: demangle(symbol);
	return *name;
}

static struct function_name name_in_file(struct namer *namer, struct frame_place place)
{
	struct named_object *named = find_object(namer, place.object);
	struct function_name name = { .object = basename(place.object->path) };
	uint64_t address, start;
	if (object_address(place.object, frame_instruction(place.frame), &address)) {
		name.function = find_name(named, address);
		name.is_named = name.function;
		if (!name.is_named && file_names_function_start(&named->file, address, &start))
			name.function = make_up(namer, name.object, start);
	}
	name.function = name.function ?: name.object;
	return name;
}

static struct function_name name_in_generated_code(struct namer *namer, struct frame_place place,
						   int64_t time_ns)
{
	const char *object = place.object->path;
	const char *name = generated_code_name(place.object, place.frame, time_ns);
	if (!name)
		return (struct function_name){ .function = object,
					       .object = object,
					       .is_jit = true };
	CLEANUP(jit_label_deinit) struct jit_label label = jit_label_parse(name);
	SWAP(namer->made_up, label.function);
	return (struct function_name){ namer->made_up, object, true, true };
}

struct function_name namer_user_function(struct namer *namer, const struct sample *sample,
					 uint64_t frame)
{
	struct frame_place place = frame_locate(&(struct frame_locator){ .sample = sample }, frame);
	switch (place.origin) {
	case FRAME_IN_SCRIPT:
		return (struct function_name){ place.script->function, basename(place.script->file),
					       true, true };
	case FRAME_IN_GENERATED_CODE:
		return name_in_generated_code(namer, place, sample->time_ns);
	case FRAME_IN_FILE:
		return name_in_file(namer, place);
	case FRAME_UNMAPPED:
		break;
	}
	return (struct function_name){ .function = UNMAPPED_NAME, .object = "" };
}

struct function_name namer_kernel_function(struct namer *namer, uint64_t instruction)
{
	struct kernel_location location = kernel_symbols_find(namer->kernel, instruction);
	return (struct function_name){ location.function ?: location.part, location.part, false,
				       location.function };
}
