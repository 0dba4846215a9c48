// The first step in naming a user frame: finding what it is a frame of.
//
// A stack holds only numbers. One may stand for a line of a script, or be an address in generated
// code, in a mapped file, or in nothing that is known. Whatever names frames begins here, so that a
// recording and live output agree. A file's frame is then named by file_names.h.
//
// This runs for every frame of every sample, so it is inline, and reads no file.
#pragma once

#include "model/events.h"

#define UNMAPPED_NAME "[unknown]"

enum frame_origin {
	FRAME_IN_SCRIPT,
	FRAME_IN_GENERATED_CODE,
	FRAME_IN_FILE, // or the vDSO
	FRAME_UNMAPPED,
};

struct frame_place {
	enum frame_origin origin;
	const struct script_frame *script; // of a script's frame
	struct object *object; // of generated code or a file
	// The frame as it was given, but in a file, with a file offset in place of its address.
	// That is the same in every process. frame_instruction() applies to either.
	uint64_t frame;
};

// Finds the frames of one sample. Zero all but `sample`.
struct frame_locator {
	const struct sample *sample;
	struct mapping last; // a frame mostly lies in the same mapping as the one before
};

static inline struct frame_place frame_locate(struct frame_locator *locator, uint64_t frame)
{
	const struct script_frame *script =
		script_frames_find(locator->sample->script_frames, frame);
	if (script)
		return (struct frame_place){ FRAME_IN_SCRIPT, script, NULL, frame };

	struct mapping *mapping = &locator->last;
	uint64_t address = frame_instruction(frame);
	if (address < mapping->start || address >= mapping->end) {
		const struct mapping *found = address_space_find(locator->sample->space, address);
		if (!found)
			return (struct frame_place){ FRAME_UNMAPPED, NULL, NULL, frame };
		*mapping = *found;
	}
	if (mapping->object->kind == OBJECT_ANONYMOUS)
		return (struct frame_place){ FRAME_IN_GENERATED_CODE, NULL, mapping->object,
					     frame };
	return (struct frame_place){ FRAME_IN_FILE, NULL, mapping->object,
				     mapping_file_offset(mapping, frame & ~FRAME_EXACT) |
					     (frame & FRAME_EXACT) };
}

// What the runtime called the generated code of a frame at that time, or NULL. jit_label_parse()
// takes it apart. See jit_names_find() for how long it lasts, and why it may change.
static inline const char *generated_code_name(const struct object *object, uint64_t frame,
					      int64_t time_ns)
{
	return object->jit_names
		       ? jit_names_find(object->jit_names, frame_instruction(frame), time_ns)
		       : NULL;
}
