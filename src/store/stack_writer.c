#include "store/stack_writer.h"

#include "store/frame_details.h"
#include "store/jit_frames.h"
#include "symbols/demangle.h"
#include "symbols/kernel.h"
#include "symbols/symbol_table.h"

// Past this many open objects, those that no process maps any more lose their symbol tables.
#define SYMBOL_TABLE_LIMIT 256
// Reading the symbols of a larger file holds up the ring, so that waits for the next commit. By
// then the kernel has its unwind tables, and sends little.
#define QUICK_FILE_SIZE (16U << 20)
// Past this many, the stacks seen are forgotten. One that comes again is only stored again.
#define REMEMBERED_STACK_LIMIT (1 << 21)

struct id_map {
	uint64_t key;
	uint32_t value;
};

struct open_object {
	uint64_t key; // the object's id
	uint32_t row;
	struct object *object;
	struct symbol_table *symbols;
	struct id_map *frames; // map, by file offset and FRAME_EXACT
	struct stored_frame *stored; // array
	size_t looked_up; // how many of those have been looked for in the symbols
};

struct kernel_frame {
	uint32_t id;
	uint64_t address;
	bool is_return;
};

struct stack_writer {
	struct frame_rows rows;
	bool with_names;
	uint32_t last_stack;
	struct jit_frames *generated;
	struct id_map *script_frames,
		*script_files; // maps: by frame, and by the address of the path
	struct open_object *objects; // map
	struct object *unknown; // stands for addresses outside any mapping
	struct id_map *stacks; // map, by parent and frame

	struct kernel_symbols *kernel;
	struct id_map *kernel_frames; // map, by address
	struct kernel_frame *unnamed_kernel_frames; // array
	struct {
		char *key;
		uint32_t value;
	} * kernel_parts; // string map, to rows of objects
};

struct stack_writer *stack_writer_create(struct store *store, bool with_names)
{
	struct stack_writer *writer = NEW(struct stack_writer);
	writer->rows.store = store;
	writer->with_names = with_names;
	writer->generated = jit_frames_create(&writer->rows);
	writer->unknown = object_create(0, OBJECT_FILE, "[unknown]");
	object_set_problem(writer->unknown, "no mapping holds these addresses");
	writer->kernel = kernel_symbols_create();
	sh_new_arena(writer->kernel_parts);
	return writer;
}

static void close_object(struct stack_writer *writer, struct open_object open)
{
	symbol_table_destroy(open.symbols);
	hmfree(open.frames);
	arrfree(open.stored);
	object_release(open.object);
	(void)hmdel(writer->objects, open.key);
}

void stack_writer_destroy(struct stack_writer *writer)
{
	if (!writer)
		return;
	while (hmlen(writer->objects))
		close_object(writer, writer->objects[0]);
	hmfree(writer->objects);
	jit_frames_destroy(writer->generated);
	hmfree(writer->script_frames);
	hmfree(writer->script_files);
	object_release(writer->unknown);
	hmfree(writer->stacks);
	kernel_symbols_destroy(writer->kernel);
	hmfree(writer->kernel_frames);
	arrfree(writer->unnamed_kernel_frames);
	shfree(writer->kernel_parts);
	free(writer);
}

static void write_user_object(struct stack_writer *writer, const struct open_object *open,
			      const char *problem)
{
	const struct object *object = open->object;
	frame_rows_write_object(&writer->rows, open->row, "user", object->path, object->build_id,
				object->problem ?: problem);
}

static void write_frame(struct stack_writer *writer, uint32_t id, uint32_t object_row,
			uint64_t offset, bool is_return, struct value address, const char *symbol)
{
	OWNED(free) char *name = symbol ? demangle(symbol) : NULL;
	STORE(writer->rows.store,
	      "INSERT INTO frame (id, object_id, file_offset, is_return, address, function_id) VALUES (?, ?, ?, ?, ?, ?)",
	      INTEGER(id), INTEGER(object_row), INTEGER(offset), INTEGER(is_return), address,
	      store_string(writer->rows.store, name));
}

static void catch_up_on_names(struct stack_writer *writer, struct open_object *open)
{
	for (; writer->with_names && open->looked_up < arrlenu(open->stored); open->looked_up++) {
		struct stored_frame *frame = &open->stored[open->looked_up];
		open->symbols = open->symbols ?: symbol_table_create(open->object);
		frame_name_write(writer->rows.store, frame,
				 symbol_table_find(open->symbols, frame->address));
	}
}

static struct open_object *open_object(struct stack_writer *writer, struct object *object)
{
	struct open_object *open = hmgetp_null(writer->objects, object->id);
	if (open)
		return open;

	struct open_object fresh = { .key = object->id,
				     .row = ++writer->rows.last_object,
				     .object = object_hold(object) };
	write_user_object(writer, &fresh, NULL);
	hmputs(writer->objects, fresh);
	return hmgetp(writer->objects, object->id);
}

// `frame` has a file offset in place of its address.
static uint32_t user_frame(struct stack_writer *writer, struct open_object *open, uint64_t frame,
			   bool is_bare)
{
	uint64_t key = frame ^ (is_bare ? FRAME_EXACT >> 1 : 0);
	uint32_t id = hmget(open->frames, key);
	if (id)
		return id;

	struct stored_frame stored = { .id = ++writer->rows.last_frame, .is_bare = is_bare };
	const char *symbol = NULL;
	bool is_code = object_address(open->object, frame_instruction(frame), &stored.address);
	if (is_code && writer->with_names && !open->symbols && open->object->size < QUICK_FILE_SIZE)
		open->symbols = symbol_table_create(open->object);
	if (is_code && open->symbols && open->looked_up == arrlenu(open->stored)) {
		symbol = symbol_table_find(open->symbols, stored.address);
		stored.is_named = symbol;
		open->looked_up++;
	}
	if (is_code)
		arrput(open->stored, stored);
	write_frame(writer, stored.id, open->row, frame & ~FRAME_EXACT, !(frame & FRAME_EXACT),
		    INTEGER_IF(is_code, stored.address), symbol);
	hmput(open->frames, key, stored.id);
	return stored.id;
}

static uint32_t kernel_frame(struct stack_writer *writer, uint64_t address, bool is_return)
{
	// Kernel addresses all have the top bit set, which leaves it free for this.
	uint64_t key = is_return ? address & ~FRAME_EXACT : address;
	uint32_t id = hmget(writer->kernel_frames, key);
	if (!id) {
		id = ++writer->rows.last_frame;
		hmput(writer->kernel_frames, key, id);
		arrput(writer->unnamed_kernel_frames,
		       ((struct kernel_frame){ id, address, is_return }));
	}
	return id;
}

static uint32_t push_frame(struct stack_writer *writer, uint32_t parent, uint32_t frame)
{
	uint64_t key = parent * (UINT64_C(1) << 32) + frame;
	uint32_t id = hmget(writer->stacks, key);
	if (!id) {
		id = ++writer->last_stack;
		hmput(writer->stacks, key, id);
		STORE(writer->rows.store, "INSERT INTO stack VALUES (?, ?, ?)", INTEGER(id),
		      store_id(parent), INTEGER(frame));
	}
	return id;
}

static uint32_t script_frame(struct stack_writer *writer, uint64_t frame,
			     const struct script_frame *script)
{
	uint32_t id = hmget(writer->script_frames, frame);
	if (id)
		return id;
	uint32_t row = hmget(writer->script_files, (uint64_t)script->file);
	if (!row) {
		row = ++writer->rows.last_object;
		hmput(writer->script_files, (uint64_t)script->file, row);
		frame_rows_write_object(&writer->rows, row, "interpreted", script->file, NULL,
					NULL);
	}
	id = ++writer->rows.last_frame;
	hmput(writer->script_frames, frame, id);
	frame_rows_write_source(&writer->rows, id, row, FRAME_EXACT | id, script->function,
				script->file, (int)script->line);
	return id;
}

// Frames mostly lie in the same mapping as the one before.
struct last_mapping {
	struct mapping mapping;
	struct open_object *open; // NULL for generated code
};

static uint32_t add_user_frame(struct stack_writer *writer, const struct sample *sample,
			       uint64_t frame, bool is_bare, struct last_mapping *place)
{
	const struct script_frame *script = script_frames_find(sample->script_frames, frame);
	if (script)
		return script_frame(writer, frame, script);

	struct mapping *mapping = &place->mapping;
	uint64_t address = frame_instruction(frame);
	if (address < mapping->start || address >= mapping->end) {
		const struct mapping *found = address_space_find(sample->space, address);
		*mapping = found ? *found : (struct mapping){ .object = writer->unknown };
		place->open = mapping->object->kind == OBJECT_ANONYMOUS
				      ? NULL
				      : open_object(writer, mapping->object);
	}
	if (!place->open)
		return jit_frames_add(writer->generated, mapping->object, frame, sample->time_ns);
	return user_frame(writer, place->open,
			  mapping_file_offset(mapping, frame & ~FRAME_EXACT) |
				  (frame & FRAME_EXACT),
			  is_bare);
}

static uint32_t add_user_frames(struct stack_writer *writer, const struct sample *sample)
{
	struct last_mapping place = { 0 };
	uint32_t stack = 0;
	for (uint32_t i = sample->user_depth; i-- > 0;) {
		// What is inlined into an interpreter's loop is no caller of the script's
		// functions.
		bool interprets =
			i && script_frames_find(sample->script_frames, sample->user_frames[i - 1]);
		stack = push_frame(
			writer, stack,
			add_user_frame(writer, sample, sample->user_frames[i], interprets, &place));
	}
	return stack;
}

uint32_t stack_writer_add(struct stack_writer *writer, const struct sample *sample)
{
	uint32_t stack = add_user_frames(writer, sample);
	for (uint32_t i = sample->kernel_depth; i-- > 0;)
		stack = push_frame(writer, stack,
				   kernel_frame(writer, sample->kernel_frames[i], i > 0));
	return stack;
}

uint32_t stack_writer_add_call(struct stack_writer *writer, const struct sample *call)
{
	const uint64_t *frames = call->kernel_frames;
	uint32_t leaf = kernel_symbols_skip_probe(writer->kernel, frames, call->kernel_depth);
	uint32_t stack = add_user_frames(writer, call);
	for (uint32_t i = call->kernel_depth; i-- > leaf;)
		if (!kernel_symbols_is_detour(writer->kernel, frames, i))
			stack = push_frame(writer, stack, kernel_frame(writer, frames[i], i > 0));
	return stack;
}

uint32_t stack_writer_add_address(struct stack_writer *writer, const struct sample *sample,
				  uint64_t address)
{
	return (int64_t)address < 0 ? kernel_frame(writer, address, false)
				    : add_user_frame(writer, sample, address | FRAME_EXACT, false,
						     &(struct last_mapping){ 0 });
}

void stack_writer_add_kernel_code(struct stack_writer *writer, uint64_t address, uint32_t size,
				  const char *name)
{
	kernel_symbols_add(writer->kernel, address, size, name);
}

static void write_kernel_frame(struct stack_writer *writer, const struct kernel_frame *frame)
{
	struct kernel_location location =
		kernel_symbols_find(writer->kernel, frame->address - frame->is_return);
	uint32_t row = shget(writer->kernel_parts, location.part);
	if (!row) {
		row = ++writer->rows.last_object;
		shput(writer->kernel_parts, location.part, row);
		frame_rows_write_object(&writer->rows, row, "kernel", location.part,
					location.build_id, location.problem);
	}
	write_frame(writer, frame->id, row, location.offset + frame->is_return, frame->is_return,
		    store_id(0), location.function);
}

static void finish_object(struct stack_writer *writer, struct open_object *open,
			  struct debuginfod *client)
{
	symbol_table_destroy(TAKE(open->symbols));
	OWNED(ember_error_destroy)
	struct ember_error *error = writer->with_names
					    ? frame_details_write(writer->rows.store, open->object,
								  open->stored, client)
					    : NULL;
	write_user_object(writer, open, error ? ember_error_message(error) : NULL);
	close_object(writer, *open);
}

void stack_writer_flush(struct stack_writer *writer, bool is_last)
{
	jit_frames_flush(writer->generated, is_last);
	array_each(frame, writer->unnamed_kernel_frames)
		write_kernel_frame(writer, frame);
	array_clear(writer->unnamed_kernel_frames);

	if (hmlen(writer->stacks) > REMEMBERED_STACK_LIMIT)
		hmfree(writer->stacks);

	// Each object holds up to three descriptors. Only the lack of those makes one finish early.
	size_t open_limit = (size_t)sysconf(_SC_OPEN_MAX) / 6;
	for (size_t i = hmlenu(writer->objects); i-- > 0;) {
		struct open_object *open = &writer->objects[i];
		catch_up_on_names(writer, open);
		// One that nothing maps is held by us and by the capture's list of files at most.
		if (open->object->references <= 2 && hmlenu(writer->objects) > SYMBOL_TABLE_LIMIT)
			symbol_table_destroy(TAKE(open->symbols));
		if (open->object->references <= 2 && hmlenu(writer->objects) > open_limit)
			finish_object(writer, open, NULL);
	}
}

const char *stack_writer_next_object(const struct stack_writer *writer, size_t *ret_left)
{
	*ret_left = hmlenu(writer->objects);
	return *ret_left ? writer->objects[0].object->path : NULL;
}

void stack_writer_finish_object(struct stack_writer *writer, struct debuginfod *client)
{
	finish_object(writer, &writer->objects[0], client);
}
