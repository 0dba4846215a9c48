// Finding and naming each kind of user frame.
#include "unit.h"

#include "model/frame_place.h"
#include "model/namer.h"
#include "symbols/symbol_table.h"

#define FILE_START 0x10000000
#define GENERATED_START 0x1000

struct scene {
	struct object *file, *generated;
	struct script_frames *scripts;
	struct sample sample;
	struct namer *namer;
};

static struct scene scene_create(void)
{
	struct scene scene = { .generated = object_create(2, OBJECT_ANONYMOUS, "[jit]"),
			       .scripts = script_frames_create(),
			       .namer = namer_create(NULL) };
	assert_null(object_open("/proc/self/exe", &scene.file));
	scene.sample.script_frames = scene.scripts;
	address_space_add(
		&scene.sample.space,
		(struct mapping){ FILE_START, FILE_START + scene.file->size, 0, scene.file });
	address_space_add(
		&scene.sample.space,
		(struct mapping){ GENERATED_START, 0x2000, GENERATED_START, scene.generated });
	return scene;
}

static void scene_deinit(struct scene *scene)
{
	namer_destroy(scene->namer);
	address_space_release(scene->sample.space);
	script_frames_destroy(scene->scripts);
	object_release(scene->generated);
	object_release(scene->file);
}

static uint64_t offset_of(struct object *object, const char *function)
{
	OWNED(symbol_table_destroy)
	struct symbol_table *table = symbol_table_create_with_aliases(object);
	uint64_t offset = 0;
	array_each(symbol, symbol_table_all(table))
		if (strcmp(symbol->name, function) == 0)
			assert_true(object_file_offset(object, symbol->address, &offset));
	assert_true(offset);
	return offset;
}

static char *describe(struct scene *scene, uint64_t frame)
{
	struct function_name name = namer_user_function(scene->namer, &scene->sample, frame);
	return string_format("%s in %s%s%s", name.function, name.object,
			     name.is_jit ? " (jit)" : "", name.is_named ? "" : " (unnamed)");
}

TEST(each_kind_of_frame_has_a_name)
{
	CLEANUP(scene_deinit) struct scene scene = scene_create();
	uint64_t entry = FILE_START + offset_of(scene.file, "main");
	assert_text(describe(&scene, entry | FRAME_EXACT), "main in test_namer");
	assert_text(describe(&scene, entry + 1), "main in test_namer");
	assert_text(describe(&scene, (GENERATED_START + 0x10) | FRAME_EXACT),
		    "[jit] in [jit] (jit) (unnamed)");
	assert_text(describe(&scene, 0x31), "[unknown] in  (unnamed)");
	assert_text(describe(&scene,
			     script_frames_add(scene.scripts,
					       (struct script_frame){ "work", "/app/job.py", 7 })),
		    "work in job.py (jit)");
}

TEST(a_return_address_belongs_to_the_mapping_of_its_call)
{
	CLEANUP(scene_deinit) struct scene scene = scene_create();
	struct frame_locator locator = { .sample = &scene.sample };
	assert_int_equal(frame_locate(&locator, 0x2000).origin, FRAME_IN_GENERATED_CODE);
	assert_int_equal(frame_locate(&locator, 0x2000 | FRAME_EXACT).origin, FRAME_UNMAPPED);
	assert_int_equal(frame_locate(&locator, FILE_START).origin, FRAME_UNMAPPED);

	struct frame_place place = frame_locate(&locator, (FILE_START + 8) | FRAME_EXACT);
	assert_ptr_equal(place.object, scene.file);
	assert_int_equal(place.frame, 8 | FRAME_EXACT);
	assert_int_equal(frame_locate(&locator, FILE_START + 8).frame, 8);
}

RUN_TESTS(CASE(each_kind_of_frame_has_a_name),
	  CASE(a_return_address_belongs_to_the_mapping_of_its_call))
