#include "export/firefox_tables.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/text_pool.h"

#define NONE (-1)

// Frames of one name in one object are one function, as in the other formats.
struct function {
	struct function_key {
		size_t name, object;
	} key;
	const char *file;
	int64_t source; // or NONE
};

struct tables {
	FILE *out;
	const struct profile *profile;
	struct firefox_strings *strings;
	const struct table_frame *frames; // without item 0
	uint32_t *frame_functions; // array
	struct function *functions; // map
	struct {
		size_t key;
	} * sources; // map of strings
};

static size_t add_string(struct firefox_strings *strings, const char *bytes)
{
	size_t number = text_pool_number(&strings->pool, bytes);
	if (number == arrlenu(strings->texts))
		arrput(strings->texts, text_pool_add(&strings->pool, bytes));
	return number;
}

size_t firefox_string(struct firefox_strings *strings, const char *bytes)
{
	if (hmgeti(strings->numbers, bytes) < 0) {
		size_t number = add_string(strings, bytes);
		hmput(strings->numbers, bytes, number);
	}
	return hmget(strings->numbers, bytes);
}

void firefox_strings_deinit(struct firefox_strings *strings)
{
	text_pool_destroy(strings->pool);
	arrfree(strings->texts);
	hmfree(strings->numbers);
}

void firefox_write_text(const char *bytes, FILE *out)
{
	OWNED(free) char *text = text_printable(bytes);
	json_write_text(text, out);
}

static void write_or_null(int64_t number, FILE *out)
{
	if (number < 0)
		fputs("null", out);
	else
		fprintf(out, "%" PRId64, number);
}

static int64_t source_row(struct tables *tables, const char *file)
{
	if (!*file)
		return NONE;
	size_t string = firefox_string(tables->strings, file);
	hmputs(tables->sources, (__typeof__(*tables->sources)){ string });
	return hmgeti(tables->sources, string);
}

static uint32_t function_row(struct tables *tables, const struct table_frame *frame)
{
	OWNED(free) char *name = table_frame_name(frame);
	struct function_key key = { add_string(tables->strings, name), frame->object };
	if (hmgeti(tables->functions, key) < 0)
		hmputs(tables->functions, ((struct function){ key, "", NONE }));
	struct function *function = hmgetp(tables->functions, key);
	if (function->source == NONE) {
		function->file = frame->line.file;
		function->source = source_row(tables, function->file);
	}
	return (uint32_t)(function - tables->functions);
}

static enum firefox_category frame_category(const struct table_frame *frame)
{
	static const enum firefox_category categories[] = {
		[LABEL_INCOMPLETE] = CATEGORY_INCOMPLETE,
		[LABEL_USER] = CATEGORY_USER,
		[LABEL_KERNEL] = CATEGORY_KERNEL,
		[LABEL_JIT] = CATEGORY_JIT,
	};
	return categories[(frame - frame->inline_depth)->kind];
}

// A function has one file, and a line of another would point at the wrong text.
static int64_t frame_line(const struct tables *tables, size_t row)
{
	const struct profile_line *line = &tables->frames[row].line;
	const struct function *function = &tables->functions[tables->frame_functions[row]];
	return line->number > 0 && line->file == function->file ? line->number : NONE;
}

static void write_frames(const struct tables *tables)
{
	FILE *out = tables->out;
	const struct table_frame *frames = tables->frames;
	const uint32_t *functions = tables->frame_functions;
	size_t count = arrlenu(functions);
	fprintf(out, ",\"frameTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "func", count, fprintf(out, "%u", functions[row]));
	WRITE_COLUMN(out, "category", count, fprintf(out, "%u", frame_category(&frames[row])));
	WRITE_COLUMN(out, "inlineDepth", count, fprintf(out, "%u", frames[row].inline_depth));
	WRITE_COLUMN(out, "nativeSymbol", count,
		     write_or_null(frames[row].object
					   ? (int64_t)functions[row - frames[row].inline_depth]
					   : NONE,
				   out));
	WRITE_COLUMN(out, "line", count, write_or_null(frame_line(tables, row), out));
	WRITE_COLUMN(out, "column", count, fputs("null", out));
	WRITE_COLUMN(out, "address", count, fputs("-1", out));
	WRITE_COLUMN(out, "subcategory", count, fputc('0', out));
	WRITE_COLUMN(out, "innerWindowID", count, fputc('0', out));
	fputc('}', out);
}

static void write_functions(const struct tables *tables)
{
	FILE *out = tables->out;
	const struct function *functions = tables->functions;
	size_t count = hmlenu(functions);
	fprintf(out, ",\"funcTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "name", count, fprintf(out, "%zu", functions[row].key.name));
	WRITE_COLUMN(out, "resource", count,
		     fprintf(out, "%zd", (ssize_t)functions[row].key.object ?: NONE));
	WRITE_COLUMN(out, "source", count, write_or_null(functions[row].source, out));
	WRITE_COLUMN(out, "isJS", count, fputs("false", out));
	WRITE_COLUMN(out, "relevantForJS", count, fputs("false", out));
	WRITE_COLUMN(out, "lineNumber", count, fputs("null", out));
	WRITE_COLUMN(out, "columnNumber", count, fputs("null", out));
	fputc('}', out);
}

// One for each function, so that the profiler can say what a call was inlined into.
static void write_symbols(const struct tables *tables)
{
	FILE *out = tables->out;
	const struct function *functions = tables->functions;
	size_t count = hmlenu(functions);
	fprintf(out, ",\"nativeSymbols\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "name", count, fprintf(out, "%zu", functions[row].key.name));
	WRITE_COLUMN(out, "libIndex", count, fprintf(out, "%zu", functions[row].key.object));
	WRITE_COLUMN(out, "address", count, fputc('0', out));
	WRITE_COLUMN(out, "functionSize", count, fputs("null", out));
	fputc('}', out);
}

static void write_files(const struct tables *tables)
{
	enum {
		LIBRARY = 1
	};
	FILE *out = tables->out;
	const struct profile_object *objects = tables->profile->objects;
	size_t count = arrlenu(objects);
	fprintf(out, ",\"resourceTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "name", count,
		     fprintf(out, "%zu", firefox_string(tables->strings, objects[row].name)));
	WRITE_COLUMN(out, "lib", count, fprintf(out, "%zu", row));
	WRITE_COLUMN(out, "type", count, fprintf(out, "%d", LIBRARY));
	WRITE_COLUMN(out, "host", count, fputs("null", out));

	count = hmlenu(tables->sources);
	fprintf(out, "},\"sources\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "filename", count, fprintf(out, "%zu", tables->sources[row].key));
	WRITE_COLUMN(out, "uuid", count, fputs("null", out));
	fputc('}', out);
}

static void write_library(const struct profile_object *object, FILE *out)
{
	const char *const members[][2] = {
		{ "name", object->name },
		{ "debugName", object->name },
		{ "path", object->path },
		{ "debugPath", object->path },
		{ "codeId", object->build_id },
		{ "breakpadId", "" },
		{ "arch", "" },
	};
	for (size_t i = 0; i < COUNT_OF(members); i++) {
		fprintf(out, "%c\"%s\":", i ? ',' : '{', members[i][0]);
		firefox_write_text(members[i][1], out);
	}
	fputc('}', out);
}

void firefox_write_tables(const struct profile *profile, const struct stack_table *table,
			  struct firefox_strings *strings, FILE *out)
{
	struct tables tables = {
		.out = out, .profile = profile, .strings = strings, .frames = table->frames + 1
	};
	for (size_t i = 1; i < arrlenu(table->frames); i++) {
		uint32_t function = function_row(&tables, &table->frames[i]);
		arrput(tables.frame_functions, function);
	}
	WRITE_COLUMN(out, "libs", arrlenu(profile->objects),
		     write_library(&profile->objects[row], out));

	const struct profile_stack *stacks = table->stacks + 1;
	size_t count = arrlenu(table->stacks) - 1;
	fprintf(out, ",\"shared\":{\"stackTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "frame", count, fprintf(out, "%u", stacks[row].frame - 1));
	WRITE_COLUMN(out, "prefix", count, write_or_null((int64_t)stacks[row].parent - 1, out));
	fputc('}', out);
	write_frames(&tables);
	write_functions(&tables);
	write_symbols(&tables);
	write_files(&tables);
	WRITE_COLUMN(out, "stringArray", arrlenu(strings->texts),
		     firefox_write_text(strings->texts[row], out));
	fputc('}', out);

	arrfree(tables.frame_functions);
	hmfree(tables.functions);
	hmfree(tables.sources);
}
