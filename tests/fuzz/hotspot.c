// The input is a Java process's memory. Its first words are the note to be named.
#include "fuzz.h"
#include "runtime/hotspot/jvm.h"
#include "runtime/hotspot/step.h"

// Small fields, so that a few random bytes make pointers into the input.
static struct jvm *small_jvm(uint8_t choice)
{
	struct jvm *jvm = NEW(struct jvm);
	uint16_t offset = 0;
	struct hotspot_field *fields[] = {
		&jvm->layout.compile_id,   &jvm->layout.code_start,
		&jvm->constant_part_flags, &jvm->constant_part_code_size,
		&jvm->pool_file,	   &jvm->block_is_used,
		&jvm->blob_name,	   &jvm->blob_size,
		&jvm->blob_method,	   &jvm->places_start,
		&jvm->places_end,	   &jvm->scopes_start,
		&jvm->metadata_start,	   &jvm->immutable_size,
		&jvm->mutable_size,
	};
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		*fields[i] = (struct hotspot_field){ offset++, 1 };
	jvm->immutable_data = (struct hotspot_field){ offset++, choice & 1 };
	jvm->mutable_data = (struct hotspot_field){ offset, choice >> 1 & 1 };
	jvm->version = choice & 4 ? 17 : 21;
	jvm->place_size = 8;
	jvm->place_scope.offset = 4;
	jvm->constant_part_size = 16;
	jvm->layout.constant_part_pool = 8;
	jvm->layout.class_name = 8;
	jvm->layout.symbol_text = 2;
	return jvm;
}

FUZZ_TARGET
{
	CLEANUP(close_fd) int fd = memfd_create("fuzzed", 0);
	append_to(fd, input);
	struct target target = { .memory_fd = fd };
	struct jvm *jvm = small_jvm(cursor_byte(&input));
	for (int i = 0; i < 4; i++) {
		struct frame_note note = { .kind = i % 2 ? HOTSPOT_BLOB : HOTSPOT_INTERPRETED,
					   .subject = cursor_byte(&input) };
		note.position = cursor_byte(&input);
		note.check = note.kind == HOTSPOT_BLOB
				     ? (uint32_t)hotspot_read(&target, note.subject,
							      jvm->layout.compile_id)
				     : hotspot_method_check(&jvm->layout, &target, note.subject);
		struct noted_frames frames = { 0 };
		if (hotspot_runtime.name_frames(jvm, &target, &note, &frames))
			array_each(frame, frames.all) {
				check_text(frame->function);
				check_text(frame->file);
			}
		array_free(&frames.all);
	}
	hotspot_runtime.leave(jvm);
}
