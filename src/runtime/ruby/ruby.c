// Ruby 3.1 to 4.0. It does not describe its structures, so their offsets are listed by version.
#include "base/memory.h"
#include "runtime/ruby/hidden.h"
#include "runtime/ruby/step.h"
#include "runtime/runtime.h"

// clang-format off
static const struct ruby_layout layouts[] = {
	{ .version = 301, .thread_context = 40, .frame_size = 64, .body_lines = 120,
	  .singleton_flag = 1 << 12, .last_operator = 169 },
	{ .version = 302, .thread_context = 48, .frame_size = 64, .body_lines = 112,
	  .singleton_flag = 1 << 12, .last_operator = 169 },
	{ .version = 303, .thread_context = 48, .frame_size = 56, .body_lines = 112,
	  .singleton_flag = 1 << 12, .last_operator = 169, .class_name = 152, .class_attached = 128 },
	{ .version = 304, .thread_context = 48, .frame_size = 56, .body_lines = 112,
	  .singleton_flag = 1 << 13, .last_operator = 170, .class_name = 152, .class_attached = 128 },
	{ .version = 400, .thread_context = 48, .frame_size = 56, .body_lines = 112,
	  .singleton_flag = 1 << 13, .last_operator = 171, .class_name = 152, .class_attached = 136 },
};
// clang-format on

static bool recognise(Elf *elf)
{
	return elf_defines(elf, "ruby_api_version");
}

// The contents of ruby_api_version.
struct version {
	uint32_t major, minor;
};

static const struct ruby_layout *find_layout(struct version version)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].version / 100 == version.major &&
		    layouts[i].version % 100 == version.minor)
			return &layouts[i];
	return NULL;
}

// Returns whether the file has all of the constant.
static bool read_constant(Elf *elf, const char *name, void *ret, size_t size)
{
	uint64_t address = elf_dynamic_address(elf, name);
	const Elf_Data *data = address ? elf_contents_at(elf, address, size) : NULL;
	if (data && data->d_size == size)
		memcpy(ret, data->d_buf, size);
	return data && data->d_size == size;
}

static void describe(Elf *elf, struct runtime_layout *ret)
{
	// Structures still change in previews and snapshots, whose patch level is -1.
	struct version version;
	int32_t patch_level;
	if (!read_constant(elf, "ruby_api_version", &version, sizeof(version)) ||
	    !read_constant(elf, "ruby_patchlevel", &patch_level, sizeof(patch_level)) ||
	    patch_level < 0 || !find_layout(version) ||
	    !ruby_find_loop(elf, &ret->loops[0].start, &ret->loops[0].size))
		return;
	struct ruby_layout layout = *find_layout(version);
	layout.symbols = ruby_find_symbol_table(elf);
	if (layout.version == 301)
		layout.named_class = elf_dynamic_address(elf, "rb_cArray");
	ret->kind = RUNTIME_RUBY;
	ret->has_run_in_each_loop = true;
	memcpy(ret->own, &layout, sizeof(layout));
}

// How many entries begin at or before a position; or 0 if the index does not reach it.
static uint64_t count_entries(const uint8_t *index, size_t size, uint32_t position)
{
	if (position < RUBY_COUNTED_POSITIONS) {
		uint64_t counts = 0, at = position / RUBY_COUNTS_IN_WORD * sizeof(counts);
		if (at + sizeof(counts) <= size)
			memcpy(&counts, index + at, sizeof(counts));
		return counts >> 7 * (position % RUBY_COUNTS_IN_WORD) & 127;
	}

	struct ruby_index_block block;
	position -= RUBY_COUNTED_POSITIONS;
	uint64_t at = RUBY_COUNTED_POSITIONS / RUBY_COUNTS_IN_WORD * sizeof(uint64_t) +
		      position / RUBY_BLOCK_POSITIONS * sizeof(block);
	if (at + sizeof(block) > size)
		return 0;
	memcpy(&block, index + at, sizeof(block));
	uint64_t count = block.count_before;
	for (uint32_t bit = 0; bit <= position % RUBY_BLOCK_POSITIONS; bit++)
		count += block.begins_entry[bit / 64] >> bit % 64 & 1;
	return count;
}

static int find_line(const uint8_t *lines, size_t size, int first_line, uint32_t position)
{
	(void)first_line;
	struct ruby_lines header;
	if (position == RUBY_NO_POSITION || size < sizeof(header))
		return 0;
	memcpy(&header, lines, sizeof(header));
	lines += sizeof(header);
	size -= sizeof(header);
	if (header.index_size > size)
		return 0;
	uint64_t number =
		header.entry_count == 1 ? 1 : count_entries(lines, header.index_size, position);
	int32_t line = 0;
	if (number && number <= (size - header.index_size) / RUBY_LINE_ENTRY_SIZE)
		memcpy(&line, lines + header.index_size + (number - 1) * RUBY_LINE_ENTRY_SIZE,
		       sizeof(line));
	return line > 0 ? line : 0;
}

// Names are as in the backtraces of Ruby 3.4, such as "block in Shape#area" and "File.read".
static char *label(const char *name, const char *file)
{
	if (strcmp(name, "<main>") == 0 || strcmp(name, "<top (required)>") == 0)
		return string_format("%s %s", name, basename(file));
	const char *end = strpbrk(name, (char[]){ RUBY_INSTANCE_METHOD, RUBY_SINGLETON_METHOD, 0 });
	if (!end)
		return string_copy(name);
	// A class inside an anonymous one has an address in its name.
	const char *place = end + 1, *method = place;
	if (*name == '#')
		return string_copy(place);
	for (const char *in; (in = strstr(method, " in "));)
		method = in + strlen(" in ");
	return string_format("%.*s%.*s%c%s", (int)(method - place), place, (int)(end - name), name,
			     *end == RUBY_SINGLETON_METHOD ? '.' : '#', method);
}

static enum attach_result attach(const struct runtime_image *image, const struct target *target,
				 void *layout, void **ret_state)
{
	(void)ret_state;
	struct version version;
	uint64_t address = elf_dynamic_address(image->elf, "ruby_api_version");
	if (!target_read(target, image->load_bias + address, &version, sizeof(version)))
		return ATTACH_TOO_EARLY;
	// describe() has an unknown version counted.
	if (!find_layout(version))
		return ATTACH_NOT_NEEDED;

	struct ruby_process process = { .thread_context = find_layout(version)->thread_context,
					.has_perf_map = image->has_perf_map };
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		process.code_start = process.code_start ?: image->load_bias + segment.p_vaddr;
		process.code_size =
			image->load_bias + segment.p_vaddr + segment.p_memsz - process.code_start;
	}
	memcpy(layout, &process, sizeof(process));
	return ATTACH_DONE;
}

static bool step(const void *layout, const struct target *target,
		 const struct unwind_registers *callee, struct frame_step *frame)
{
	return ruby_take_step(layout, target, callee, frame);
}

// The only note hides a frame.
static bool name_frames(void *state, const struct target *target, const struct frame_note *note,
			struct noted_frames *ret)
{
	(void)state, (void)target, (void)note, (void)ret;
	return true;
}

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.versions = "3.1 to 4.0",
	.recognise = recognise,
	.describe = describe,
	.find_line = find_line,
	.label = label,
	.attach = attach,
	.step = step,
	.name_frames = name_frames,
};
