#include "recorder/jit_frames.h"

#include "model/frame_place.h"
#include "symbols/jit_label.h"

struct jit_frame {
	struct jit_key {
		uint64_t frame;
		const char *name;
	} key;
	uint32_t id;
	int64_t first_ns, last_ns;
};

struct jit_object {
	struct object *key;
	uint32_t row;
	MAP(struct jit_frame) frames;
};

struct jit_frames {
	struct frame_rows *rows;
	MAP(struct jit_object) objects;
};

struct jit_frames *jit_frames_create(struct frame_rows *rows)
{
	struct jit_frames *frames = NEW(struct jit_frames);
	frames->rows = rows;
	return frames;
}

static void forget(struct jit_frames *frames, struct jit_object code)
{
	map_remove(&frames->objects, code.key);
	map_free(&code.frames);
	object_release(code.key);
}

void jit_frames_destroy(struct jit_frames *frames)
{
	while (frames->objects.count)
		forget(frames, frames->objects.items[0]);
	map_free(&frames->objects);
	free(frames);
}

static void write_frame(struct jit_frames *frames, const struct jit_object *code,
			const struct jit_frame *frame, const char *name)
{
	CLEANUP(jit_label_deinit)
	struct jit_label label = name ? jit_label_parse(name) : (struct jit_label){ 0 };
	frame_rows_write_source(frames->rows, frame->id, code->row, frame->key.frame,
				label.function, label.file, label.line);
}

uint32_t jit_frames_add(struct jit_frames *frames, struct object *object, uint64_t frame,
			int64_t time_ns)
{
	struct jit_object *code = map_find(&frames->objects, object);
	if (!code) {
		struct jit_object fresh = { object_hold(object),
					    ++frames->rows->last_object,
					    { 0 } };
		frame_rows_write_object(frames->rows, fresh.row, "jit", object->path, NULL, NULL);
		code = map_put(&frames->objects, fresh);
	}
	struct jit_key key = { frame, generated_code_name(object, frame, time_ns) };
	struct jit_frame *known = map_find(&code->frames, key);
	if (known) {
		known->last_ns = time_ns;
		return known->id;
	}
	struct jit_frame fresh = { key, ++frames->rows->last_frame, time_ns, time_ns };
	write_frame(frames, code, &fresh, key.name);
	map_put(&code->frames, fresh);
	return fresh.id;
}

static void settle(struct jit_frames *frames, const struct jit_object *code)
{
	struct jit_names *names = code->key->jit_names;
	if (!names)
		return;
	jit_names_refresh(names);
	map_each(frame, code->frames) {
		// If the address turns out to have held two functions while the frame was in use,
		// the frame has samples of both, and gets neither name.
		const char *name =
			generated_code_name(code->key, frame->key.frame, frame->first_ns);
		if (name != generated_code_name(code->key, frame->key.frame, frame->last_ns))
			name = NULL;
		if (name != frame->key.name)
			write_frame(frames, code, frame, name);
	}
	frame_rows_write_object(frames->rows, code->row, "jit", code->key->path, NULL,
				jit_names_problem(names));
}

// Whether neither a frame nor a name can still come.
static bool is_over(const struct object *object)
{
	return object->jit_names && jit_names_are_finished(object->jit_names) &&
	       !object_is_mapped(object);
}

void jit_frames_flush(struct jit_frames *frames, bool is_last)
{
	for (size_t i = frames->objects.count; i-- > 0;) {
		if (is_last || is_over(frames->objects.items[i].key)) {
			settle(frames, &frames->objects.items[i]);
			forget(frames, frames->objects.items[i]);
		}
	}
}
