// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads Ruby's frames, behind the interface of script.h.
//
// A thread keeps its execution context in a thread-local variable, whether or not it holds the
// global lock. No symbol says where, so the words beside the thread pointer are tried until one is
// a context. That has an array of control frames, for methods in Ruby and in C alike. A frame that
// C has called is flagged, and is the outermost of those that one native rb_vm_exec() runs.
#include "runtime/ruby/objects.h"
#include "runtime/ruby/step.h"

enum ruby_phase {
	RUBY_SEARCHING,
	RUBY_FINDING_OUTERMOST,
	RUBY_READING,
};

struct ruby_state {
	uint32_t phase; // enum ruby_phase
	uint32_t words_tried;
	uint64_t innermost, end;
	uint64_t outermost; // of the frames that C has called
	uint64_t frame; // the one being read
	uint64_t scope; // the next to be looked at, of those around a block; or 0
	uint64_t owner; // the class of the frame's method, or 0
	uint64_t name; // an ID for a method in C, or else a string
};

_Static_assert(sizeof(struct ruby_state) <= sizeof((struct script){}.state), "it is too large");

// The start of rb_control_frame_t.
struct ruby_frame {
	uint64_t pc, sp, bytecode, self, scope;
};

// A frame's `scope` points at the last of these words.
struct ruby_scope {
	uint64_t method, outer, flags;
};

// The start of rb_method_entry_t.
struct ruby_method {
	uint64_t flags, class, definition, called_id, owner;
};

// The start of rb_iseq_constant_body.
struct ruby_body {
	uint32_t type, word_count;
	uint64_t words, parameters[6], path, base_label, label;
	int32_t first_line;
};

// Its `insns_info`.
struct ruby_body_lines {
	uint64_t entries, unused;
	uint32_t entry_count;
	uint64_t index;
};

// What a step has read, in the script's buffer.
struct ruby_buffer {
	struct ruby_frame frame;
	struct ruby_scope scope;
	struct ruby_method method;
	union {
		struct ruby_context context;
		struct ruby_body body;
	};
	union {
		struct ruby_body_lines lines;
		uint64_t label[5];
	};
};

_Static_assert(sizeof(struct ruby_buffer) <= sizeof((struct script){}.buffer), "it is too large");

enum {
	RUBY_SCOPE_IS_LOCAL = 0x2, // it is not a block's
	RUBY_FRAME_IS_CALLED_BY_C = 0x20,
	RUBY_FRAME_HAS_NO_BYTECODE = 0x80,
	RUBY_FRAME_KIND_MASK = 0x7fff0001,
	RUBY_FRAME_OF_METHOD = 0x11110001,
	RUBY_FRAME_OF_C_METHOD = 0x55550001,
	RUBY_FRAME_OF_NOTHING = 0x79990001,
	RUBY_BYTECODE_BODY = 16,
	RUBY_DEFINITION_ID = 32,
};

// Libraries that are loaded before Ruby, such as jemalloc, have their variables nearer.
#define RUBY_LOCAL_WORD_LIMIT 512
#define RUBY_STACK_WORD_LIMIT (1 << 28)
#define RUBY_INDEX_LIMIT 2048

#define RUBY_READ(field, address) (script_copy(script, &(field), sizeof(field), address))

SCRIPT_ENTRY int ruby_begin(script_lane lane)
{
	struct script *script = script_get(lane);
	if (script)
		__builtin_memset(script->state, 0, sizeof(script->state));
	return 0;
}

// Tries one thread-local word. The first is the one that served the last time.
SCRIPT_FUNCTION int ruby_search(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return SCRIPT_ENDED;
	struct ruby_state *state = (void *)script->state;
	struct ruby_context *context = &((struct ruby_buffer *)script->buffer)->context;
	const struct ruby_layout *layout = ruby_layout(script);
	uint64_t word = state->words_tried ?: script->hint;
	if (state->words_tried++ > RUBY_LOCAL_WORD_LIMIT)
		return SCRIPT_ENDED;
	uint64_t address =
		script_read(script, script->thread_pointer + RUBY_LOCALS_DIRECTION * 8 * word);
	if (!ruby_is_context(script_target(script), address, layout->thread_context) ||
	    !RUBY_READ(*context, address))
		return SCRIPT_GOES_ON;

	// A thread's own structure can pass that test too, but has an address in place of a size.
	// A context has no stack as its thread begins and ends.
	if (!context->stack || context->stack_words > RUBY_STACK_WORD_LIMIT)
		return SCRIPT_GOES_ON;
	state->end = state->outermost = context->stack + 8 * context->stack_words;
	state->frame = state->innermost = context->frame;
	if (state->frame < context->stack || state->frame > state->end ||
	    (state->end - state->frame) % layout->frame_size)
		return SCRIPT_GOES_ON;
	script->hint = word;
	state->phase = RUBY_FINDING_OUTERMOST;
	return SCRIPT_GOES_ON;
}

// Gives the frame's flags, or 0.
SHARED_INLINE uint64_t ruby_load_frame(struct script *script, uint64_t address)
{
	struct ruby_buffer *read = (void *)script->buffer;
	return RUBY_READ(read->frame, address) &&
			       RUBY_READ(read->scope,
					 read->frame.scope - offsetof(struct ruby_scope, flags))
		       ? read->scope.flags
		       : 0;
}

// The frame in which an extension is loaded has the flag too, but never runs any bytecode.
SHARED_INLINE bool ruby_runs_bytecode(const struct ruby_frame *frame, uint64_t flags)
{
	return !(flags & RUBY_FRAME_HAS_NO_BYTECODE) &&
	       (flags & RUBY_FRAME_KIND_MASK) != RUBY_FRAME_OF_NOTHING &&
	       (frame->pc || !(flags & RUBY_FRAME_IS_CALLED_BY_C));
}

// A fiber can begin with methods in C, outside any rb_vm_exec(). They join the outermost run.
SHARED_INLINE enum script_step ruby_find_outermost(struct script *script)
{
	struct ruby_state *state = (void *)script->state;
	struct ruby_buffer *read = (void *)script->buffer;
	state->outermost -= ruby_layout(script)->frame_size;
	uint64_t flags = ruby_load_frame(script, state->outermost);
	if (state->outermost <= state->innermost || ruby_runs_bytecode(&read->frame, flags))
		state->phase = RUBY_READING;
	return SCRIPT_GOES_ON;
}

// Finds the class of the method whose scope was last read, and the name of one in C.
SCRIPT_FUNCTION int ruby_find_method(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	struct ruby_state *state = (void *)script->state;
	struct ruby_buffer *read = (void *)script->buffer;
	uint64_t kind = read->scope.flags & RUBY_FRAME_KIND_MASK;
	state->owner = state->name = 0;
	if ((kind != RUBY_FRAME_OF_METHOD && kind != RUBY_FRAME_OF_C_METHOD) ||
	    !RUBY_READ(read->method, read->scope.method))
		return 0;
	// Once a method sets `$~` or `$_`, they take the entry's place, and point to it.
	if ((read->method.flags & RUBY_INTERNAL_TYPE_MASK) == RUBY_SPECIAL_VARIABLES)
		(void)RUBY_READ(read->method, read->method.class);
	if ((read->method.flags & RUBY_INTERNAL_TYPE_MASK) != RUBY_METHOD_ENTRY)
		return 0;
	state->owner = read->method.owner;
	if (kind == RUBY_FRAME_OF_C_METHOD)
		state->name = script_read(script, read->method.definition + RUBY_DEFINITION_ID);
	return 0;
}

// Reads the body of the frame's bytecode. Returns its digest, or 0 if there is none.
SCRIPT_FUNCTION uint64_t ruby_digest_bytecode(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	struct ruby_buffer *read = (void *)script->buffer;
	if (!RUBY_READ(read->label, read->frame.bytecode) ||
	    (read->label[0] & RUBY_INTERNAL_TYPE_MASK) != RUBY_BYTECODE)
		return 0;
	uint64_t body = read->frame.bytecode = read->label[RUBY_BYTECODE_BODY / 8];
	if (!RUBY_READ(read->body, body) || !RUBY_READ(read->label, read->body.label))
		return 0;

	// All of these addresses can be used again once the code is freed, so the start of the name
	// counts too.
	uint64_t code = digest_add(digest_add(script->seed, body), read->body.words);
	code = digest_add(digest_add(code, read->body.path), read->body.label);
	code = digest_add(code, (uint64_t)read->body.first_line << 32 | read->body.word_count);
	return digest_add(digest_add(digest_add(code, read->label[2]), read->label[3]),
			  read->label[4]);
}

// Fills in the lines of `script->code`, for the body that was last read. Returns their size.
SCRIPT_FUNCTION int ruby_add_lines(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	struct ruby_buffer *read = (void *)script->buffer;
	struct ruby_lines *header = (void *)script->code.lines;
	uint8_t *index = (void *)(header + 1);
	if (!RUBY_READ(read->lines, read->frame.bytecode + ruby_layout(script)->body_lines))
		return 0;
	uint64_t words = read->body.word_count, count = read->lines.entry_count;
	uint64_t index_size =
		words < RUBY_COUNTED_POSITIONS
			? 8 * (words / RUBY_COUNTS_IN_WORD + !!(words % RUBY_COUNTS_IN_WORD))
			: 8 * RUBY_COUNTED_POSITIONS / RUBY_COUNTS_IN_WORD +
				  (words - RUBY_COUNTED_POSITIONS + RUBY_BLOCK_POSITIONS - 1) /
					  RUBY_BLOCK_POSITIONS * sizeof(struct ruby_index_block);
	const uint64_t room = sizeof(script->code.lines) - sizeof(*header) - RUBY_INDEX_LIMIT;
	uint64_t size = count * RUBY_LINE_ENTRY_SIZE;
	index_size = count < 2 ? 0 : index_size < RUBY_INDEX_LIMIT ? index_size : RUBY_INDEX_LIMIT;
	size = size < room ? size : room;
	OPAQUE(index_size);
	OPAQUE(size);
	if (index_size > RUBY_INDEX_LIMIT || size > room ||
	    !script_copy(script, index, index_size, read->lines.index) ||
	    !script_copy(script, index + index_size, size, read->lines.entries))
		return 0;
	*header = (struct ruby_lines){ count, index_size };
	return (int)(sizeof(*header) + index_size + size);
}

// Fills in the file and lines of `script->code`. Returns the size of the lines.
SHARED_INLINE uint32_t ruby_add_source(script_lane lane, struct script *script)
{
	struct ruby_buffer *read = (void *)script->buffer;
	script->code.first_line = read->body.first_line;
	// The path is a string, or an array of that and the real path.
	if (!ruby_add_text(lane, read->body.path, true))
		ruby_add_text(lane, ruby_element(script, read->body.path, 0), true);
	return ruby_add_lines(lane);
}

// Adds the frame whose scope has been followed to its method. Returns whether it is valid.
SHARED_INLINE bool ruby_add_frame(script_lane lane, struct script *script, bool is_in_c)
{
	struct ruby_state *state = (void *)script->state;
	struct ruby_buffer *read = (void *)script->buffer;
	ruby_find_method(lane);
	uint64_t code =
		is_in_c ? digest_add(script->seed, state->name) : ruby_digest_bytecode(lane);
	if (!code || (is_in_c && !state->name))
		return false;
	code = digest_add(code, state->owner) | 1ULL << 63;

	// The pc is past the instruction. YJIT does not set it until it is needed.
	uint64_t position = (read->frame.pc - read->body.words) / 8;
	script_add_frame(script, code,
			 is_in_c || position > read->body.word_count ? RUBY_NO_POSITION
								     : position - !!position);
	if (script_code_is_known(code))
		return true;

	script->code.name.size = script->code.name.character_size = 0;
	script->code.file.size = script->code.file.character_size = 0;
	script->code.first_line = 0;
	uint32_t size = is_in_c ? 0 : ruby_add_source(lane, script);
	state->name = is_in_c ? ruby_name_of_id(lane, state->name) : read->body.label;
	ruby_add_class(lane, script, state->owner);
	if (!ruby_add_text(lane, state->name, false))
		script->code.name.size = 0;
	script_send_filled_code(script, code, size);
	return true;
}

SHARED_INLINE enum script_step ruby_read_frame(script_lane lane, struct script *script)
{
	struct ruby_state *state = (void *)script->state;
	struct ruby_buffer *read = (void *)script->buffer;
	if (state->frame >= state->end) {
		if (script->stack.count)
			script_end_run_of_loop(script);
		return SCRIPT_ENDED;
	}

	uint64_t flags = ruby_load_frame(script, state->frame);
	bool is_in_c = (flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_OF_C_METHOD;
	bool is_shown = is_in_c || ruby_runs_bytecode(&read->frame, flags), is_valid = flags & 1;
	if (is_valid && is_shown) {
		// A block has the class of the method that it is written in.
		if (state->scope)
			(void)RUBY_READ(read->scope,
					state->scope - offsetof(struct ruby_scope, flags));
		state->scope =
			read->scope.flags & RUBY_SCOPE_IS_LOCAL ? 0 : read->scope.outer & ~3ULL;
		if (state->scope)
			return SCRIPT_GOES_ON;
		is_valid = ruby_add_frame(lane, script, is_in_c);
	}
	// The innermost frame may be half made.
	if (!is_valid && state->frame != state->innermost)
		return SCRIPT_UNREADABLE;

	bool ends_run = is_valid && is_shown && !is_in_c && (flags & RUBY_FRAME_IS_CALLED_BY_C) &&
			state->frame != state->outermost;
	state->frame += ruby_layout(script)->frame_size;
	return ends_run ? script_end_run_of_loop(script) : SCRIPT_GOES_ON;
}

SCRIPT_ENTRY int ruby_read(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return SCRIPT_ENDED;
	switch (((struct ruby_state *)script->state)->phase) {
	case RUBY_SEARCHING:
		return ruby_search(lane);
	case RUBY_FINDING_OUTERMOST:
		return ruby_find_outermost(script);
	default:
		return ruby_read_frame(lane, script);
	}
}

DEFINE_RUNTIME_STEP(ruby)
