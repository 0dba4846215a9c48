#include "recording/frame_details.h"

#include <errno.h>

#include "object/debug_file.h"
#include "symbols/demangle.h"
#include "symbols/go_lines.h"
#include "symbols/symbol_table.h"

static struct value function_id(struct store *store, const char *symbol)
{
	OWNED(free) char *name = symbol ? demangle(symbol) : NULL;
	return store_string(store, name);
}

void frame_name_write(struct store *store, struct stored_frame *frame, const char *symbol)
{
	if (frame->is_named || !symbol)
		return;
	frame->is_named = true;
	STORE(store, "UPDATE frame SET function_id = ? WHERE id = ?", function_id(store, symbol),
	      INTEGER(frame->id));
}

void frame_names_write(struct store *store, struct object *object, struct stored_frame_array frames)
{
	OWNED(symbol_table_destroy) struct symbol_table *symbols = symbol_table_create(object);
	array_each(frame, frames)
		frame_name_write(store, frame, symbol_table_find(symbols, frame->address));
}

static bool fetch_debug_file(struct object *object, struct debuginfod *client)
{
	return client && source_lines_find(object) == LINES_NOWHERE && !debug_file_path(object) &&
	       debug_file_accept(object, debuginfod_fetch(client, object->build_id), "debuginfod");
}

static void write_lines(struct store *store, struct stored_frame *frame,
			struct source_line_array lines)
{
	frame_name_write(store, frame, lines.items[0].function);
	STORE(store, "UPDATE frame SET file_id = ?, line = ? WHERE id = ?",
	      store_string(store, lines.items[0].file), store_id((uint32_t)lines.items[0].line),
	      INTEGER(frame->id));
	for (size_t depth = 1; depth < lines.count && !frame->is_bare; depth++)
		STORE_REPLACING(store, "inlined", { "frame_id", INTEGER(frame->id) },
				{ "depth", INTEGER(depth) },
				{ "function_id",
				  function_id(store, lines.items[depth].function ?: "[inlined]") },
				{ "file_id", store_string(store, lines.items[depth].file) },
				{ "line", store_id((uint32_t)lines.items[depth].line) });
}

static int compare_queries(const void *left, const void *right)
{
	const struct source_query *a = left, *b = right;
	return COMPARE(a->address, b->address);
}

// Go keeps its inlined calls in its data sections, so more of a Go file must be read.
static bool is_go(struct object *object)
{
	CLEANUP(close_fd) int fd = object_open_part(object, OBJECT_TABLES);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	return elf_find_section(elf, ".go.buildinfo");
}

static struct ember_error *add_lines(struct store *store, struct object *object,
				     struct stored_frame_array frames, struct debuginfod *client)
{
	CLEANUP(close_fd)
	int fd = object_open_part(object, is_go(object) ? OBJECT_IMAGE : OBJECT_TABLES);
	if (fd < 0)
		return error_new(ENOENT,
				 "its lines could no longer be read; try emberline symbolize");
	OWNED(elf_end) Elf *elf = elf_open(fd);
	OWNED(go_table_destroy) struct go_table *go = go_table_create(elf);
	if (!object_is_intact(object, fd))
		return NULL;
	OWNED_ARRAY struct source_query_array queries = { 0 };
	for (size_t i = 0; i < frames.count; i++) {
		OWNED_ARRAY struct source_line_array in_go =
			go_lines_find(go, frames.items[i].address);
		if (in_go.count)
			write_lines(store, &frames.items[i], in_go);
		else
			array_push(&queries,
				   (struct source_query){ .address = frames.items[i].address,
							  .tag = i });
	}
	elf_stop_reading(elf);
	close_fd(&fd);

	OWNED(source_lines_close) struct source_lines *lines = NULL;
	TRY(queries.count ? source_lines_open(object, client, store_user(store), &lines) : NULL);
	if (!lines && go_table_lacks_inlined_calls(go))
		return error_new(
			ENOEXEC,
			"its inlined calls are not where any known Go puts them; build it without -ldflags=-w");
	if (!lines)
		return NULL;
	array_sort(&queries, compare_queries);
	source_lines_answer(lines, queries);

	array_each(query, queries) {
		if (query->lines.count)
			write_lines(store, &frames.items[query->tag], query->lines);
		array_free(&query->lines);
	}
	const char *missing = split_units_missing(source_lines_split(lines));
	return missing ? error_new(
				 ENOENT,
				 "its inlined calls are in %s, which is missing, unreadable or of another build",
				 missing)
		       : NULL;
}

void frame_offsets_write(struct store *store, struct file_names *names,
			 struct stored_frame_array frames)
{
	array_each(frame, frames) {
		uint64_t offset;
		if (!frame->is_named && file_names_function_start(names, frame->address, &offset))
			STORE(store, "UPDATE frame SET function_offset = ? WHERE id = ?",
			      INTEGER(offset), INTEGER(frame->id));
	}
}

struct ember_error *frame_details_write(struct store *store, struct object *object,
					struct stored_frame_array frames, struct debuginfod *client)
{
	if (object->problem)
		return NULL;
	if (fetch_debug_file(object, client))
		frame_names_write(store, object, frames);
	struct ember_error *error = add_lines(store, object, frames, client);
	CLEANUP(file_names_close) struct file_names names = { .object = object_hold(object) };
	frame_offsets_write(store, &names, frames);
	return error;
}
