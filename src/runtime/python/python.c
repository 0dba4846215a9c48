// CPython. It is an interpreter, whose frames python.bpf.c reads. The only code that it generates
// is the trampolines of `python -X perf`, which step.h unwinds.
#include "base/memory.h"
#include "runtime/python/builds.h"
#include "runtime/python/lines.h"
#include "runtime/python/step.h"

#define FIRST_VERSION_WITH_TRAMPOLINES 12

static char *label(const char *name, const char *file)
{
	// Since 3.13, calling a class can push an internal shim frame with this name and file.
	if (strcmp(name, "__init__") == 0 && strcmp(file, "__init__") == 0)
		return NULL;
	if (strcmp(name, "<module>") != 0)
		return string_copy(name);

	// A package's __init__.py is shown with its folder.
	const char *start = basename(file);
	if (strcmp(start, "__init__.py") == 0 && start > file)
		for (start--; start > file && start[-1] != '/';)
			start--;
	return string_format("<module> %s", start);
}

static enum attach_result attach(const struct runtime_image *image, const struct target *target,
				 void *layout, void **ret_state)
{
	unsigned minor_version = python_minor_version(image, target);
	if (minor_version && minor_version < FIRST_VERSION_WITH_TRAMPOLINES)
		return ATTACH_NOT_NEEDED;
	// If Python's own frames cannot be read, the names in its perf map are all that there is.
	*(struct python_trampolines *)layout = (struct python_trampolines){
		.are_hidden = minor_version && minor_version <= PYTHON_NEWEST_MINOR_VERSION
	};
	*ret_state = NULL;
	return ATTACH_DONE;
}

// A trampoline stands for no frame, since the function that it calls has one already.
static bool name_frames(void *state, const struct target *target, const struct frame_note *note,
			struct noted_frames *ret)
{
	(void)state;
	(void)target;
	(void)ret;
	return note->kind == PYTHON_NOTE_TRAMPOLINE;
}

static bool step(const void *layout, const struct target *target,
		 const struct unwind_registers *callee, struct frame_step *ret)
{
	return python_take_step(layout, target, callee, ret);
}

const struct runtime python_runtime = {
	.name = "CPython",
	.versions = "3.8 to 3.15",
	.recognise = python_recognise,
	.describe = python_describe,
	.find_line = python_find_line,
	.label = label,
	.attach = attach,
	.step = step,
	.name_frames = name_frames,
};
