#include "runtime/script_codes.h"

#include "base/memory.h"
#include "runtime/runtime.h"

#define GENERATION_SIZE (8 << 20)

struct code {
	uint64_t key;
	const struct runtime *runtime;
	char *label, *file;
	int first_line;
	ARRAY(uint8_t) lines;
	MAP(PAIR(uint64_t, uint64_t)) frames; // by position
};
DEFINE_MAP(code_map, struct code);

struct script_codes {
	struct script_frames *frames;
	struct code_map newer, older;
	size_t newer_size;
};

struct script_codes *script_codes_create(struct script_frames *frames)
{
	struct script_codes *codes = NEW(struct script_codes);
	codes->frames = frames;
	return codes;
}

static void code_deinit(struct code *code)
{
	free(code->label);
	free(code->file);
	array_free(&code->lines);
	map_free(&code->frames);
}

static void forget_older(struct script_codes *codes)
{
	map_each(code, codes->older)
		code_deinit(code);
	map_free(&codes->older);
	codes->older = TAKE(codes->newer);
	codes->newer_size = 0;
}

void script_codes_destroy(struct script_codes *codes)
{
	forget_older(codes);
	forget_older(codes);
	free(codes);
}

bool script_codes_trim(struct script_codes *codes)
{
	if (codes->newer_size < GENERATION_SIZE)
		return false;
	forget_older(codes);
	return true;
}

// Python keeps a byte of a path that is not UTF-8 as a lone surrogate.
static char *decode(const struct script_text *text)
{
	size_t width = text->character_size, length = 0;
	char *result = memory_zeroed(2 * sizeof(text->bytes) + 1, 1);
	for (size_t at = 0; width <= sizeof(uint32_t) && at + (width ?: 1) <= text->size;
	     at += width ?: 1) {
		uint32_t point = 0;
		memcpy(&point, text->bytes + at, width ?: 1);
		bool is_byte = !width || point < 0x80 || point - 0xdc80 < 0x80;
		unsigned following = is_byte ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
		result[length++] =
			(char)(following ? 0xff80 >> following | point >> 6 * following : point);
		while (following--)
			result[length++] = (char)(0x80 | (point >> 6 * following & 63));
	}
	return memory_resize(result, length + 1);
}

void script_codes_add(struct script_codes *codes, const struct script_code_record *record,
		      size_t size)
{
	struct code code = { .key = record->code,
			     .runtime = runtime_of_kind(record->kind),
			     .file = decode(&record->file),
			     .first_line = record->first_line };
	OWNED(free) char *name = decode(&record->name);
	code.label = code.runtime->label(*name ? name : "[interpreted]", code.file);
	size -= offsetof(struct script_code_record, lines);
	if (size)
		memcpy(array_extend(&code.lines, size), record->lines, size);

	struct code *before = map_find(&codes->newer, code.key);
	if (before)
		code_deinit(before);
	else
		codes->newer_size += size + sizeof(record->name);
	map_put(&codes->newer, code);
}

uint64_t script_codes_frame(struct script_codes *codes, struct script_entry entry)
{
	struct code *code = map_find(&codes->newer, entry.code);
	code = code ?: map_find(&codes->older, entry.code);
	if (!code)
		return script_frames_add(codes->frames,
					 (struct script_frame){ "[interpreted]", "", 0 });

	uint64_t frame = map_get(&code->frames, (uint64_t)entry.position);
	if (code->label && !script_frames_is_recent(codes->frames, frame)) {
		int line = code->runtime->find_line(code->lines.items, code->lines.count,
						    code->first_line, entry.position);
		frame = script_frames_add(codes->frames,
					  (struct script_frame){ code->label, code->file, line });
		map_set(&code->frames, (uint64_t)entry.position, frame);
	}
	return frame;
}
