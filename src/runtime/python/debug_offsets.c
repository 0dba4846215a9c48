#include "runtime/python/debug_offsets.h"

#include <string.h>

#include "runtime/python/builds.h"

#define OLDEST_MINOR_VERSION 13
#define ABSENT UINT8_MAX

enum field {
	FIRST_INTERPRETER,
	INTERPRETER_NEXT,
	INTERPRETER_THREADS,
	THREAD_NEXT,
	THREAD_ID,
	THREAD_FRAME,
	THREAD_BASE_FRAME,
	FRAME_CODE,
	FRAME_PREVIOUS,
	FRAME_INSTRUCTION,
	FRAME_OWNER,
	FRAME_COPY,
	CODE_FILE,
	CODE_NAME,
	CODE_QUALIFIED_NAME,
	CODE_LINES,
	CODE_FIRST_LINE,
	CODE_LOCALS,
	CODE_INSTRUCTIONS,
	CODE_COPIES,
	OBJECT_TYPE,
	BYTES_DATA,
	STRING_STATE,
	ASCII_HEADER,
	FIELD_COUNT,
};

// Which word holds each field in 3.13, 3.14 and 3.15. See Include/internal/pycore_debug_offsets.h.
static const uint8_t places[FIELD_COUNT][PYTHON_NEWEST_MINOR_VERSION - OLDEST_MINOR_VERSION + 1] = {
	[FIRST_INTERPRETER] = { 2, 2, 2 }, // runtime_state.interpreters_head
	[INTERPRETER_NEXT] = { 5, 5, 5 }, // interpreter_state.next
	[INTERPRETER_THREADS] = { 6, 6, 6 }, // interpreter_state.threads_head
	[THREAD_NEXT] = { 18, 21, 21 }, // thread_state.next
	[THREAD_ID] = { 21, 24, 27 }, // thread_state.thread_id
	[THREAD_FRAME] = { 20, 23, 23 }, // thread_state.current_frame
	[THREAD_BASE_FRAME] = { ABSENT, ABSENT, 24 }, // thread_state.base_frame
	[FRAME_CODE] = { 27, 30, 38 }, // interpreter_frame.executable
	[FRAME_PREVIOUS] = { 26, 29, 37 }, // interpreter_frame.previous
	[FRAME_INSTRUCTION] = { 28, 31, 39 }, // interpreter_frame.instr_ptr
	[FRAME_OWNER] = { 30, 33, 41 }, // interpreter_frame.owner
	[FRAME_COPY] = { ABSENT, 35, 43 }, // interpreter_frame.tlbc_index
	[CODE_FILE] = { 32, 37, 45 }, // code_object.filename
	[CODE_NAME] = { 33, 38, 46 }, // code_object.name
	[CODE_QUALIFIED_NAME] = { 34, 39, 47 }, // code_object.qualname
	[CODE_LINES] = { 35, 40, 48 }, // code_object.linetable
	[CODE_FIRST_LINE] = { 36, 41, 49 }, // code_object.firstlineno
	[CODE_LOCALS] = { 38, 43, 51 }, // code_object.localsplusnames
	[CODE_INSTRUCTIONS] = { 40, 45, 53 }, // code_object.co_code_adaptive
	[CODE_COPIES] = { ABSENT, 46, 54 }, // code_object.co_tlbc
	[OBJECT_TYPE] = { 42, 48, 56 }, // pyobject.ob_type
	[BYTES_DATA] = { 63, 73, 85 }, // bytes_object.ob_sval
	[STRING_STATE] = { 65, 75, 87 }, // unicode_object.state
	[ASCII_HEADER] = { 67, 77, 89 }, // unicode_object.asciiobject_size
};

bool debug_offsets_are_present(const char cookie[8])
{
	return memcmp(cookie, "xdebugpy", 8) == 0;
}

// Whether the offsets agree with what python.bpf.c takes for granted. A preview of a version may
// have its words in another order, and then they do not.
static bool is_sound(const uint16_t at[FIELD_COUNT], bool is_free_threaded)
{
	for (enum field field = FRAME_CODE; field <= FRAME_COPY; field++)
		if (at[field] >= PYTHON_FRAME_SIZE)
			return false;
	for (enum field field = CODE_FILE; field <= CODE_LOCALS; field++)
		if (!at[field] || at[field] >= PYTHON_CODE_SIZE)
			return false;
	return at[OBJECT_TYPE] == (is_free_threaded ? 24 : 8) &&
	       at[BYTES_DATA] == at[OBJECT_TYPE] + PYTHON_BYTES_DATA &&
	       at[STRING_STATE] == at[OBJECT_TYPE] + PYTHON_STRING_STATE;
}

bool debug_offsets_decode(const struct debug_offsets *offsets, unsigned minor_version,
			  struct python_layout *ret)
{
	if (minor_version < OLDEST_MINOR_VERSION || minor_version > PYTHON_NEWEST_MINOR_VERSION)
		return false;
	uint16_t at[FIELD_COUNT];
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		uint8_t place = places[field][minor_version - OLDEST_MINOR_VERSION];
		uint64_t word = place == ABSENT ? 0 : offsets->words[place];
		if (word > UINT16_MAX)
			return false;
		at[field] = (uint16_t)word;
	}

	*ret = (struct python_layout){
		.first_interpreter = at[FIRST_INTERPRETER],
		.minor_version = (uint16_t)minor_version,
		.object_type = at[OBJECT_TYPE],
		.interpreter_next = at[INTERPRETER_NEXT],
		.interpreter_threads = at[INTERPRETER_THREADS],
		.thread_next = at[THREAD_NEXT],
		.thread_id = at[THREAD_ID],
		.thread_frame = at[THREAD_FRAME],
		.thread_base_frame = at[THREAD_BASE_FRAME],
		.frame_code = at[FRAME_CODE],
		.frame_previous = at[FRAME_PREVIOUS],
		.frame_instruction = at[FRAME_INSTRUCTION],
		.frame_owner = at[FRAME_OWNER],
		.frame_copy = at[FRAME_COPY],
		.code_file = at[CODE_FILE],
		.code_name = at[CODE_NAME],
		.code_qualified_name = at[CODE_QUALIFIED_NAME],
		.code_lines = at[CODE_LINES],
		.code_first_line = at[CODE_FIRST_LINE],
		.code_instructions = at[CODE_INSTRUCTIONS],
		.code_copies = at[CODE_COPIES],
		.ascii_header = at[ASCII_HEADER],
		// The table has no words for the rest. The version comes just before the names of
		// the locals, and a string that is not ASCII has two more words in its header.
		.code_version = (uint16_t)(at[CODE_LOCALS] - sizeof(uint32_t)),
		.unicode_header = (uint16_t)(at[ASCII_HEADER] + 2 * sizeof(uint64_t)),
		.string_kind_shift = offsets->is_free_threaded && minor_version > 13 ? 8 : 2,
	};
	return is_sound(at, offsets->is_free_threaded);
}
