// CPython 3.11 to 3.14. The offsets are those of its internal headers, on any 64-bit machine.
#include "base/memory.h"
#include "runtime/python/layout.h"
#include "runtime/runtime.h"

// clang-format off
static const struct python_layout layouts[] = {
	{ .minor_version = 11, .first_interpreter = 40, .interpreter_threads = 16,
	  .thread_id = 152, .thread_frame = 56, .frame_code = 32, .frame_previous = 48, .frame_owner = 68,
	  .code_first_line = 72, .code_instructions = 184, .ascii_header = 48, .unicode_header = 72 },
	{ .minor_version = 12, .first_interpreter = 40, .interpreter_threads = 72,
	  .thread_id = 136, .thread_frame = 56, .frame_previous = 8, .frame_owner = 70,
	  .code_first_line = 68, .code_instructions = 192, .ascii_header = 40, .unicode_header = 56 },
	{ .minor_version = 13,
	  .thread_id = 152, .thread_frame = 72, .frame_previous = 8, .frame_owner = 70,
	  .code_first_line = 68, .code_instructions = 200, .ascii_header = 40, .unicode_header = 56 },
	{ .minor_version = 14,
	  .thread_id = 152, .thread_frame = 72, .frame_previous = 8, .frame_owner = 74,
	  .code_first_line = 68, .code_instructions = 208, .ascii_header = 40, .unicode_header = 56 },
};
// clang-format on

// Since 3.13, _PyRuntime begins with offsets for debuggers. These ones move between patch releases.
struct debug_offsets {
	char cookie[8];
	uint64_t version, is_free_threaded;
	uint64_t runtime_size, finalizing, first_interpreter;
	uint64_t interpreter_size, interpreter_id, interpreter_next, interpreter_threads;
};

static bool read_loaded(Elf *elf, uint64_t address, void *ret, size_t size)
{
	const Elf_Data *data = address ? elf_contents_at(elf, address, size) : NULL;
	if (data && data->d_size == size)
		memcpy(ret, data->d_buf, size);
	return data && data->d_size == size;
}

static void describe(Elf *elf, struct runtime_layout *ret)
{
	uint32_t version = 0;
	read_loaded(elf, elf_dynamic_address(elf, "Py_Version"), &version, sizeof(version));
	size_t index = (version >> 16) - (3 << 8 | layouts[0].minor_version);
	uint64_t runtime = elf_dynamic_address(elf, "_PyRuntime");
	if (index >= COUNT_OF(layouts) || !runtime)
		return;

	struct python_layout layout = layouts[index];
	if (!layout.first_interpreter) {
		struct debug_offsets offsets;
		if (!read_loaded(elf, runtime, &offsets, sizeof(offsets)) ||
		    memcmp(offsets.cookie, "xdebugpy", sizeof(offsets.cookie)) != 0 ||
		    offsets.is_free_threaded)
			return;
		layout.first_interpreter = offsets.first_interpreter;
		layout.interpreter_next = (uint16_t)offsets.interpreter_next;
		layout.interpreter_threads = (uint16_t)offsets.interpreter_threads;
	}
	layout.first_interpreter += runtime;
	layout.code_type = elf_dynamic_address(elf, "PyCode_Type");
	ret->kind = RUNTIME_PYTHON;
	memcpy(ret->own, &layout, sizeof(layout));
}

// Six bits to a byte, and the seventh says that more follow. The lowest bit of all is the sign.
static uint32_t read_signed(const uint8_t *at, const uint8_t *end)
{
	uint32_t value = 0;
	for (unsigned shift = 0; at < end && shift < 30; shift += 6) {
		value |= (uint32_t)(*at & 63) << shift;
		if (!(*at++ & 64))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

// Only the first byte of an entry has its top bit set. It gives the entry's form, and how many
// two-byte instructions that covers. See InternalDocs/code_objects.md in CPython.
static int find_line(const uint8_t *lines, size_t size, int first_line, uint32_t position)
{
	enum {
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		NO_LINE = 15
	};
	uint32_t line = (uint32_t)first_line;
	// A frame that has not begun is one instruction before its first.
	if ((int32_t)position < 0)
		return first_line;
	for (size_t at = 0; at < size; at++) {
		if (!(lines[at] & 128))
			continue;
		unsigned form = lines[at] >> 3 & 15, covered = 2 * ((lines[at] & 7) + 1);
		if (form >= NO_COLUMNS && form != NO_LINE)
			line += read_signed(lines + at + 1, lines + size);
		else if (form > SAME_LINE && form != NO_LINE)
			line += form - SAME_LINE;
		if (position < covered)
			return form == NO_LINE || line > INT32_MAX ? 0 : (int)line;
		position -= covered;
	}
	return 0;
}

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

static bool recognise(Elf *elf)
{
	return elf_defines(elf, "PyEval_EvalFrameEx");
}

const struct runtime python_runtime = {
	.name = "CPython",
	.versions = "3.11 to 3.14",
	.recognise = recognise,
	.describe = describe,
	.find_line = find_line,
	.label = label,
};
