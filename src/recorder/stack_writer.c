#include "recorder/stack_writer.h"

#include "base/text_pool.h"
#include "model/file_names.h"
#include "model/frame_place.h"
#include "recorder/id_map.h"
#include "recorder/jit_frames.h"
#include "recorder/kernel_frames.h"
#include "recorder/stack_tree.h"
#include "recording/frame_details.h"

// Past this many open objects, those that no process maps any more lose their symbol tables.
#define SYMBOL_TABLE_LIMIT 256
// And past this many, they are finished early.
#define OBJECT_LIMIT 8192
// Reading the symbols of a larger file would leave the ring unread for too long, so it is put off
// until the next commit. By then the kernel has the file's unwind tables, and sends far less.
#define QUICK_FILE_SIZE (16U << 20)

struct open_object {
	uint64_t key; // the object's id
	uint32_t row; // 0 if it is open only from an earlier file
	unsigned idle_files; // how many output files in a row have not used it
	struct file_names names;
	struct id_map frames; // by file offset and FRAME_EXACT
	struct stored_frame_array stored;
	size_t looked_up; // how many of those have been looked for in the symbols
};

struct stack_writer {
	struct frame_rows rows;
	bool with_names;
	struct jit_frames *generated;
	struct id_map script_frames, script_files; // by frame, and by the number of the path
	struct text_pool *script_paths;
	MAP(struct open_object) objects;
	struct object *unknown; // stands for addresses outside any mapping
	struct stack_tree stacks;

	struct kernel_frames kernel;
};

struct stack_writer *stack_writer_create(struct store *store, bool with_names)
{
	struct stack_writer *writer = NEW(struct stack_writer);
	writer->rows.store = store;
	writer->with_names = with_names;
	writer->generated = jit_frames_create(&writer->rows);
	writer->unknown = object_create(0, OBJECT_FILE, UNMAPPED_NAME);
	object_set_problem(writer->unknown, "no mapping holds these addresses");
	writer->kernel.symbols = kernel_symbols_create();
	return writer;
}

static void close_object(struct stack_writer *writer, struct open_object open)
{
	id_map_clear(&open.frames);
	array_free(&open.stored);
	file_names_close(&open.names);
	map_remove(&writer->objects, open.key);
}

static void forget_rows(struct stack_writer *writer)
{
	writer->rows.last_object = writer->rows.last_frame = 0;
	stack_tree_clear(&writer->stacks);
	id_map_clear(&writer->script_frames);
	id_map_clear(&writer->script_files);
	text_pool_destroy(TAKE(writer->script_paths));
	kernel_frames_clear(&writer->kernel);
}

void stack_writer_destroy(struct stack_writer *writer)
{
	if (!writer)
		return;
	while (writer->objects.count)
		close_object(writer, writer->objects.items[0]);
	map_free(&writer->objects);
	forget_rows(writer);
	jit_frames_destroy(writer->generated);
	object_release(writer->unknown);
	kernel_symbols_destroy(writer->kernel.symbols);
	free(writer);
}

static void write_user_object(struct stack_writer *writer, const struct open_object *open,
			      const char *problem)
{
	const struct object *object = open->names.object;
	frame_rows_write_object(&writer->rows, open->row, "user", object->path, object->build_id,
				object->problem ?: problem ?: object->remark);
}

static void catch_up_on_names(struct stack_writer *writer, struct open_object *open)
{
	for (; writer->with_names && open->looked_up < open->stored.count; open->looked_up++) {
		struct stored_frame *frame = &open->stored.items[open->looked_up];
		frame_name_write(writer->rows.store, frame,
				 file_names_symbol(&open->names, frame->address));
	}
}

static struct open_object *open_object(struct stack_writer *writer, struct object *object)
{
	struct open_object *open = map_find(&writer->objects, object->id);
	if (!open) {
		struct open_object fresh = { .key = object->id, .names = file_names_open(object) };
		open = map_put(&writer->objects, fresh);
	}
	if (!open->row) {
		open->row = ++writer->rows.last_object;
		write_user_object(writer, open, NULL);
	}
	return open;
}

// `frame` has a file offset in place of its address.
static uint32_t user_frame(struct stack_writer *writer, struct open_object *open, uint64_t frame,
			   bool is_bare)
{
	uint64_t key = frame ^ (is_bare ? FRAME_EXACT >> 1 : 0);
	uint32_t *id = id_map_place(&open->frames, key);
	if (*id)
		return *id;

	struct stored_frame stored = { .id = *id = ++writer->rows.last_frame, .is_bare = is_bare };
	const char *symbol = NULL;
	bool is_code =
		object_address(open->names.object, frame_instruction(frame), &stored.address);
	bool is_quick = open->names.symbols || open->names.object->size < QUICK_FILE_SIZE;
	if (is_code && writer->with_names && is_quick && open->looked_up == open->stored.count) {
		symbol = file_names_symbol(&open->names, stored.address);
		stored.is_named = symbol;
		open->looked_up++;
	}
	if (is_code)
		array_push(&open->stored, stored);
	frame_rows_write_code(&writer->rows, stored.id, open->row, frame & ~FRAME_EXACT,
			      !(frame & FRAME_EXACT), INTEGER_IF(is_code, stored.address), symbol);
	return stored.id;
}

static uint32_t push_frame(struct stack_writer *writer, uint32_t parent, uint32_t frame)
{
	return stack_tree_push(&writer->stacks, writer->rows.store, parent, frame);
}

static uint32_t script_frame(struct stack_writer *writer, uint64_t frame,
			     const struct script_frame *script)
{
	uint32_t *id = id_map_place(&writer->script_frames, frame);
	if (*id)
		return *id;
	uint32_t *row = id_map_place(&writer->script_files,
				     1 + text_pool_number(&writer->script_paths, script->file));
	if (!*row) {
		*row = ++writer->rows.last_object;
		frame_rows_write_object(&writer->rows, *row, "interpreted", script->file, NULL,
					NULL);
	}
	*id = ++writer->rows.last_frame;
	frame_rows_write_source(&writer->rows, *id, *row, FRAME_EXACT | (uint64_t)script->line,
				script->function, script->file, (int)script->line);
	return *id;
}

// The way through one stack.
struct stack_cursor {
	struct frame_locator locator;
	// Those of the last frame that was in a file, which the next mostly shares.
	const struct object *object;
	struct open_object *open;
};

static inline uint32_t add_user_frame(struct stack_writer *writer, struct stack_cursor *cursor,
				      struct frame_place place, bool is_bare)
{
	if (place.origin == FRAME_IN_SCRIPT)
		return script_frame(writer, place.frame, place.script);
	if (place.origin == FRAME_IN_GENERATED_CODE)
		return jit_frames_add(writer->generated, place.object, place.frame,
				      cursor->locator.sample->time_ns);

	struct object *object = place.origin == FRAME_IN_FILE ? place.object : writer->unknown;
	if (!cursor->open || object != cursor->object) {
		cursor->object = object;
		cursor->open = open_object(writer, object);
	}
	return user_frame(writer, cursor->open, place.frame, is_bare);
}

static uint32_t add_user_frames(struct stack_writer *writer, const struct sample *sample)
{
	struct stack_cursor cursor = { .locator.sample = sample };
	uint32_t stack = 0, left = sample->user_depth;
	if (!left)
		return 0;
	struct frame_place place = frame_locate(&cursor.locator, sample->user_frames[--left]);
	while (left) {
		struct frame_place callee =
			frame_locate(&cursor.locator, sample->user_frames[--left]);
		// What is inlined into an interpreter's loop is no caller of the script's
		// functions.
		bool is_bare = callee.origin == FRAME_IN_SCRIPT;
		stack = push_frame(writer, stack, add_user_frame(writer, &cursor, place, is_bare));
		place = callee;
	}
	return push_frame(writer, stack, add_user_frame(writer, &cursor, place, false));
}

static uint32_t push_kernel_frame(struct stack_writer *writer, uint32_t parent,
				  const struct sample *sample, uint32_t index)
{
	return push_frame(writer, parent,
			  kernel_frames_add(&writer->kernel, &writer->rows,
					    sample->kernel_frames[index], index > 0));
}

uint32_t stack_writer_add(struct stack_writer *writer, const struct sample *sample)
{
	uint32_t stack = add_user_frames(writer, sample);
	for (uint32_t i = sample->kernel_depth; i-- > 0;)
		stack = push_kernel_frame(writer, stack, sample, i);
	return stack;
}

uint32_t stack_writer_add_call(struct stack_writer *writer, const struct sample *call)
{
	uint32_t picked[KERNEL_MAX_DEPTH], stack = add_user_frames(writer, call);
	for (uint32_t i = kernel_symbols_pick_frames(writer->kernel.symbols, call->kernel_frames,
						     call->kernel_depth, picked);
	     i-- > 0;)
		stack = push_kernel_frame(writer, stack, call, picked[i]);
	return stack;
}

uint32_t stack_writer_add_address(struct stack_writer *writer, const struct sample *sample,
				  uint64_t address)
{
	if ((int64_t)address < 0)
		return kernel_frames_add(&writer->kernel, &writer->rows, address, false);
	struct stack_cursor cursor = { .locator.sample = sample };
	return add_user_frame(writer, &cursor, frame_locate(&cursor.locator, address | FRAME_EXACT),
			      false);
}

struct kernel_symbols *stack_writer_kernel(const struct stack_writer *writer)
{
	return writer->kernel.symbols;
}

void stack_writer_add_kernel_code(struct stack_writer *writer, uint64_t address, uint32_t size,
				  const char *name)
{
	kernel_symbols_add(writer->kernel.symbols, address, size, name);
}

static void finish_object(struct stack_writer *writer, struct open_object *open,
			  struct debuginfod *client)
{
	file_names_drop_symbols(&open->names);
	if (!open->row) {
		close_object(writer, *open);
		return;
	}
	OWNED(ember_error_destroy)
	struct ember_error *error =
		writer->with_names ? frame_details_write(writer->rows.store, open->names.object,
							 open->stored, client)
				   : NULL;
	write_user_object(writer, open, error ? ember_error_message(error) : NULL);
	close_object(writer, *open);
}

void stack_writer_flush(struct stack_writer *writer, bool is_last)
{
	jit_frames_flush(writer->generated, is_last);
	kernel_frames_flush(&writer->kernel, &writer->rows);
	store_flush(writer->rows.store); // so that frames can be given their names

	stack_tree_trim(&writer->stacks);

	for (size_t i = writer->objects.count; i-- > 0;) {
		struct open_object *open = &writer->objects.items[i];
		catch_up_on_names(writer, open);
		if (object_is_mapped(open->names.object))
			continue;
		if (writer->objects.count > SYMBOL_TABLE_LIMIT)
			file_names_drop_symbols(&open->names);
		if (writer->objects.count > OBJECT_LIMIT)
			finish_object(writer, open, NULL);
	}
}

struct piece_object_array stack_writer_hold_objects(const struct stack_writer *writer)
{
	struct piece_object_array objects = { 0 };
	map_each(open, writer->objects)
		if (open->row)
			array_push(&objects, (struct piece_object){
						     .row = open->row,
						     .object = object_hold(open->names.object) });
	return objects;
}

static int most_wanted_first(const void *left, const void *right)
{
	const struct open_object *a = left, *b = right;
	return COMPARE(a->idle_files, b->idle_files)
		       ?: COMPARE(file_names_memory(&a->names), file_names_memory(&b->names));
}

void stack_writer_end_file(struct stack_writer *writer, size_t budget)
{
	stack_writer_flush(writer, true);
	OWNED_ARRAY ARRAY(struct open_object) ranked = { 0 };
	map_each(open, writer->objects) {
		frame_offsets_write(writer->rows.store, &open->names, open->stored);
		open->idle_files = open->row ? 0 : open->idle_files + 1;
		open->row = 0;
		open->looked_up = 0;
		id_map_clear(&open->frames);
		array_free(&open->stored);
		array_push(&ranked, *open);
	}
	forget_rows(writer);

	array_sort(&ranked, most_wanted_first);
	array_each(open, ranked) {
		size_t memory = file_names_memory(&open->names);
		// One that nothing maps may never be seen again.
		if (memory > budget || (open->idle_files && !object_is_mapped(open->names.object)))
			close_object(writer, *open);
		else
			budget -= memory;
	}
}

const char *stack_writer_next_object(const struct stack_writer *writer, size_t *ret_left)
{
	*ret_left = writer->objects.count;
	return *ret_left ? writer->objects.items[0].names.object->path : NULL;
}

void stack_writer_finish_object(struct stack_writer *writer, struct debuginfod *client)
{
	finish_object(writer, &writer->objects.items[0], client);
}
