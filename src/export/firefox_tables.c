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
DEFINE_MAP(function_map, struct function);

struct tables {
	FILE *out;
	const struct profile *profile;
	struct firefox_strings *strings;
	const struct table_frame *frames; // without item 0
	struct u32_array frame_functions;
	struct function_map functions;
	MAP(struct { size_t key; }) sources; // of strings
};

static size_t add_string(struct firefox_strings *strings, const char *bytes)
{
	size_t number = text_pool_number(&strings->pool, bytes);
	if (number == strings->texts.count)
		array_push(&strings->texts, text_pool_add(&strings->pool, bytes));
	return number;
}

size_t firefox_string(struct firefox_strings *strings, const char *bytes)
{
	if (!map_has(&strings->numbers, bytes)) {
		size_t number = add_string(strings, bytes);
		map_set(&strings->numbers, bytes, number);
	}
	return map_get(&strings->numbers, bytes);
}

void firefox_strings_deinit(struct firefox_strings *strings)
{
	text_pool_destroy(strings->pool);
	array_free(&strings->texts);
	map_free(&strings->numbers);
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
	return (int64_t)map_intern(&tables->sources, string);
}

static uint32_t function_row(struct tables *tables, const struct table_frame *frame)
{
	OWNED(free) char *name = table_frame_name(frame);
	struct function_key key = { add_string(tables->strings, name), frame->object };
	struct function *function =
		map_find(&tables->functions, key)
			?: map_put(&tables->functions, (struct function){ key, "", NONE });
	if (function->source == NONE) {
		function->file = frame->line.file;
		function->source = source_row(tables, function->file);
	}
	return (uint32_t)(function - tables->functions.items);
}

static enum firefox_category frame_category(const struct table_frame *frame)
{
	static const enum firefox_category categories[] = {
		[LABEL_INCOMPLETE] = CATEGORY_INCOMPLETE, [LABEL_USER] = CATEGORY_USER,
		[LABEL_INLINED] = CATEGORY_USER, // in a waker's stack, where it stands alone
		[LABEL_KERNEL] = CATEGORY_KERNEL,	  [LABEL_JIT] = CATEGORY_JIT,
	};
	return categories[(frame - frame->inline_depth)->kind];
}

// A function has one file, and a line of another would point at the wrong text.
static int64_t frame_line(const struct tables *tables, size_t row)
{
	const struct profile_line *line = &tables->frames[row].line;
	const struct function *function =
		&tables->functions.items[tables->frame_functions.items[row]];
	return line->number > 0 && line->file == function->file ? line->number : NONE;
}

static void write_frames(const struct tables *tables)
{
	FILE *out = tables->out;
	const struct table_frame *frames = tables->frames;
	struct u32_array functions = tables->frame_functions;
	size_t count = functions.count;
	fprintf(out, ",\"frameTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "func", count, fprintf(out, "%u", functions.items[row]));
	WRITE_COLUMN(out, "category", count, fprintf(out, "%u", frame_category(&frames[row])));
	WRITE_COLUMN(out, "inlineDepth", count, fprintf(out, "%u", frames[row].inline_depth));
	WRITE_COLUMN(
		out, "nativeSymbol", count,
		write_or_null(frames[row].object
				      ? (int64_t)functions.items[row - frames[row].inline_depth]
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
	struct function_map functions = tables->functions;
	size_t count = functions.count;
	fprintf(out, ",\"funcTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "name", count, fprintf(out, "%zu", functions.items[row].key.name));
	WRITE_COLUMN(out, "resource", count,
		     fprintf(out, "%zd", (ssize_t)functions.items[row].key.object ?: NONE));
	WRITE_COLUMN(out, "source", count, write_or_null(functions.items[row].source, out));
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
	struct function_map functions = tables->functions;
	size_t count = functions.count;
	fprintf(out, ",\"nativeSymbols\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "name", count, fprintf(out, "%zu", functions.items[row].key.name));
	WRITE_COLUMN(out, "libIndex", count, fprintf(out, "%zu", functions.items[row].key.object));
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
	struct profile_object_array objects = tables->profile->objects;
	size_t count = objects.count;
	fprintf(out, ",\"resourceTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "name", count,
		     fprintf(out, "%zu", firefox_string(tables->strings, objects.items[row].name)));
	WRITE_COLUMN(out, "lib", count, fprintf(out, "%zu", row));
	WRITE_COLUMN(out, "type", count, fprintf(out, "%d", LIBRARY));
	WRITE_COLUMN(out, "host", count, fputs("null", out));

	count = tables->sources.count;
	fprintf(out, "},\"sources\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "filename", count, fprintf(out, "%zu", tables->sources.items[row].key));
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
	struct tables tables = { .out = out,
				 .profile = profile,
				 .strings = strings,
				 .frames = table->frames.items + 1 };
	for (size_t i = 1; i < table->frames.count; i++) {
		uint32_t function = function_row(&tables, &table->frames.items[i]);
		array_push(&tables.frame_functions, function);
	}
	WRITE_COLUMN(out, "libs", profile->objects.count,
		     write_library(&profile->objects.items[row], out));

	const struct profile_stack *stacks = table->stacks.items + 1;
	size_t count = table->stacks.count - 1;
	fprintf(out, ",\"shared\":{\"stackTable\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "frame", count, fprintf(out, "%u", stacks[row].frame - 1));
	WRITE_COLUMN(out, "prefix", count, write_or_null((int64_t)stacks[row].parent - 1, out));
	fputc('}', out);
	write_frames(&tables);
	write_functions(&tables);
	write_symbols(&tables);
	write_files(&tables);
	WRITE_COLUMN(out, "stringArray", strings->texts.count,
		     firefox_write_text(strings->texts.items[row], out));
	fputc('}', out);

	array_free(&tables.frame_functions);
	map_free(&tables.functions);
	map_free(&tables.sources);
}
