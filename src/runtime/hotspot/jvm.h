// What is known of one Java process, for naming its frames.
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "runtime/hotspot/layout.h"
#include "runtime/runtime.h"

struct java_line {
	uint32_t bytecode, line;
};

struct java_method {
	struct method_key {
		uint64_t address, check;
	} key;
	char *name, *file;
	uint64_t bytecodes;
	uint32_t bytecode_count;
	ARRAY(struct java_line) lines;
};

struct scope_place {
	uint32_t pc_offset, scope;
};

struct compiled_method {
	struct method_key key; // its blob and its compile id
	char *stub_name; // if it is not a method after all
	uint64_t code_start;
	struct method_key root;
	ARRAY(struct scope_place) places; // by offset
	struct byte_array scopes;
	ARRAY(struct method_key) metadata; // whose checks are read when they are first needed
};

struct jvm {
	struct hotspot_layout layout;
	uint32_t version;
	bool describes_all_code; // -XX:+DebugNonSafepoints
	// A Method's constant part is followed by its bytecodes and then its lines.
	uint64_t constant_part_size, place_size;
	struct hotspot_field constant_part_flags, constant_part_code_size;
	struct hotspot_field pool_file, class_file;
	struct hotspot_field block_is_used, blob_name, blob_size, blob_method;
	struct hotspot_field place_offset, place_scope;
	// The parts of an nmethod. Since Java 23, some are apart from it.
	struct hotspot_field places_start, places_end, scopes_start, metadata_start;
	struct hotspot_field data_start, immutable_data, immutable_size, mutable_data, mutable_size,
		relocation_size;

	MAP(struct java_method) methods;
	MAP(struct compiled_method) compiled;
	size_t cached_bytes;
};

// Reads an unsigned field, or gives 0 if this version lacks it.
static inline uint64_t jvm_read(const struct target *target, uint64_t object,
				struct hotspot_field field)
{
	return target_number(target, object + field.offset, field.size);
}

// Reads a number in the UNSIGNED5 coding of HotSpot's compressed streams.
uint32_t jvm_next_number(const struct jvm *jvm, struct cursor *cursor);

// Gives NULL if the method cannot be read, or is another by now. The result is valid until the next
// call, and its texts until jvm_forget_methods().
const struct java_method *jvm_method(struct jvm *jvm, const struct target *target,
				     struct method_key key);
struct script_frame java_frame(const struct java_method *method, uint64_t bytecode);
void jvm_forget_methods(struct jvm *jvm);

// Names a frame in a CodeBlob, with the calls that are inlined there.
bool jvm_name_blob(struct jvm *jvm, const struct target *target, const struct frame_note *note,
		   struct noted_frames *ret);
void jvm_forget_blobs(struct jvm *jvm);
