// The user-space half of the support for a language's runtime, which each folder here provides.
// bpf/runtimes.h has the two ways in which one adds to a stack. A runtime may use either or both,
// and leaves the functions of the other NULL.
#pragma once

#include "bpf/script_records.h"
#include "runtime/script_frames.h"
#include "runtime/target.h"

// The file that a runtime is in, as one process has it.
struct runtime_image {
	Elf *elf;
	uint64_t load_bias; // from a link-time address to the process's
	bool has_perf_map; // the process itself names its generated code
	struct object *object; // the same file, for its unwind rules
};

enum attach_result {
	ATTACH_DONE,
	ATTACH_TOO_EARLY, // the runtime is still starting
	ATTACH_NOT_NEEDED,
	ATTACH_UNKNOWN_VERSION,
};

// What a note stands for.
struct noted_frames {
	ARRAY(struct script_frame) all; // leaf first. With none, the native frame is only hidden
	bool keeps_native_frame; // they are its callers, and do not replace it
	bool is_partial; // inlined calls are missing, which is counted
	bool is_estimate; // they are those of a nearby instruction, which is counted too
};

struct runtime {
	const char *name;
	const char *versions; // that are known, such as "3.8 to 3.15"

	// Whether a file holds this runtime. It is asked of every file that code runs from, and may
	// read only the file's headers and symbols.
	bool (*recognise)(Elf *elf);

	// For an interpreter.

	// If the file's version is known, fills in the layout's kind, loops and own part.
	void (*describe)(Elf *elf, struct runtime_layout *layout);
	// The line of a position in a function, or 0.
	int (*find_line)(const uint8_t *lines, size_t size, int first_line, uint32_t position);
	// What to call a function, in a text that the caller frees; or NULL to leave its frames
	// out.
	char *(*label)(const char *name, const char *file);

	// For a runtime that generates code.

	// Is called when a process first runs any generated code. Fills in `layout`, which has
	// LAYOUT_WORDS, and may give a state that lasts until leave().
	enum attach_result (*attach)(const struct runtime_image *image, const struct target *target,
				     void *layout, void **ret_state);
	void (*leave)(void *state);
	void (*forget)(void *state); // frees what can be read again
	// The function of its step.h. Returns whether the code is this runtime's.
	bool (*step)(const void *layout, const struct target *target,
		     const struct unwind_registers *callee, struct frame_step *step);
	// Returns false if what the note points to cannot be read, or is no longer the same. The
	// texts need last only until the next call.
	bool (*name_frames)(void *state, const struct target *target, const struct frame_note *note,
			    struct noted_frames *ret);
};

#define X(constant, name) extern const struct runtime name##_runtime;
RUNTIMES(X)
#undef X

// NULL for RUNTIME_UNKNOWN_VERSION.
const struct runtime *runtime_of_kind(enum runtime_kind kind);

// What runs in a file.
struct runtime_finding {
	enum runtime_kind kind;
	const char *unsupported; // the name of a runtime whose frames cannot be read, or NULL
};

// Looks only once at each object.
struct runtime_finding runtime_in(struct object *object);

// Says, with the object, that its runtime's version is not known.
void runtime_note_unknown_version(struct object *object);
