// What user space knows of the V8 in one process, and has read from its heap.
//
// The collector moves objects, and the process may end before its last samples are named. So all
// that is needed of a function is copied when it is first met, and kept under its identity.
#pragma once

#include "base/map.h"
#include "runtime/runtime.h"
#include "runtime/v8/objects.h"

DEFINE_ARRAY(v8_bytes, uint8_t);

// From `offset` on, bytecode or machine code stands for the character at `source`.
struct v8_position {
	int32_t offset;
	int32_t source; // or -1
	int32_t inlining; // the number of the inlined call that it is in, or -1
};
DEFINE_ARRAY(v8_positions, struct v8_position);

struct v8_script {
	char *file;
	int32_t first_line;
	ARRAY(struct { int64_t start; }) lines; // empty if the source could not be read
};

struct v8_inlining {
	const struct v8_function *function;
	struct v8_position call;
};

// One piece of machine code for a function.
struct v8_code {
	uint64_t start;
	struct v8_bytes instructions;
	struct v8_positions positions;
	ARRAY(struct v8_inlining) inlinings;
};

struct v8_function {
	char *label;
	const struct v8_script *script;
	int32_t start; // in the source
	uint32_t bytecode_size;
	struct v8_positions positions; // of its bytecode
	ARRAY(struct v8_code) codes; // the latest last
};

struct v8_engine {
	struct v8_layout layout;
	// For each of three widths of operands, the size of each bytecode. Empty if not known.
	struct v8_bytes bytecode_sizes;
	unsigned position_flag_bits; // below each offset in a table of positions; 0 until known
	MAP(PAIR(uint64_t, struct v8_script *)) scripts;
	MAP(PAIR(uint64_t, struct v8_function *)) functions;
	size_t cached_bytes;
};

// postmortem.c

// Fills in the layout and the sizes of bytecodes. Returns false if the build is not known.
bool v8_describe(const struct runtime_image *image, const struct target *target,
		 struct v8_engine *ret);

// heap.c

// The number of items in an array of any kind, and one of them or 0. A weak pointer is made strong.
uint32_t v8_length(const struct v8_layout *layout, const struct target *target, uint64_t array);
uint64_t v8_item(const struct v8_layout *layout, const struct target *target, uint64_t array,
		 uint32_t index);

// These two leave `ret` empty on failure.
bool v8_copy(const struct target *target, uint64_t address, uint64_t size, struct v8_bytes *ret);
bool v8_copy_byte_array(const struct v8_layout *layout, const struct target *target, uint64_t array,
			struct v8_bytes *ret);

// Passes a string's first `limit` UTF-16 units to `visit`, a part at a time.
typedef void v8_text_visitor(void *context, const uint16_t *units, size_t count);
bool v8_visit_string(const struct v8_layout *layout, const struct target *target, uint64_t string,
		     uint32_t limit, v8_text_visitor *visit, void *context);

// The start of a string in UTF-8, which the caller frees; or NULL.
char *v8_text(const struct v8_layout *layout, const struct target *target, uint64_t string);

// positions.c

struct v8_position v8_position_unpack(int32_t offset, uint64_t packed);
void v8_positions_decode(const struct v8_engine *engine, const struct v8_bytes *table,
			 struct v8_positions *ret);
struct v8_position v8_position_at(const struct v8_positions *positions, int64_t wanted);

// Gives the positions of a function's baseline code, or none if `table` does not fit `bytecode`.
void v8_positions_of_baseline(const struct v8_engine *engine, const struct v8_function *function,
			      const struct v8_bytes *bytecode, const struct v8_bytes *table,
			      struct v8_positions *ret);

// functions.c

// The BytecodeArray of a SharedFunctionInfo, or 0.
uint64_t v8_bytecode_of(const struct v8_layout *layout, const struct target *target,
			uint64_t shared);

// The function with this identity, which is read from `shared` if it is new; or NULL.
struct v8_function *v8_function(struct v8_engine *engine, const struct target *target,
				uint64_t shared, uint64_t identity);

// With a `source` of -1, the line is where the function begins.
struct script_frame v8_frame(const struct v8_function *function, int32_t source);

void v8_forget(struct v8_engine *engine);

// compiled.c

// Adds the frames at a marked instruction. Returns false if it is not in the code of `function`,
// which was last seen at `shared`. If `function` is NULL, any optimised code will do.
bool v8_name_instruction(struct v8_engine *engine, const struct target *target,
			 struct v8_function *function, uint64_t shared, uint64_t marked,
			 struct noted_frames *ret);

void v8_code_deinit(struct v8_code *code);
