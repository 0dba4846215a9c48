#include "probe/cursor.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/nearest.h"

#define POINTER_SIZE sizeof(uint64_t)
// No offset inside one object is larger.
#define OFFSET_LIMIT (1ULL << 56)

static void add_step(struct cursor *cursor, struct step step)
{
	arrput(cursor->steps, step);
}

static void defer(struct cursor *cursor)
{
	if (!cursor->needs_return)
		add_step(cursor, (struct step){ .kind = STEP_DEFER });
	cursor->needs_return = true;
}

// Makes the piece's value, or its address, the current value.
static void begin_piece(struct cursor *cursor, const struct piece *piece)
{
	add_step(cursor, (struct step){ .kind = piece->kind == PIECE_CONSTANT ? STEP_CONSTANT
									      : STEP_REGISTER,
					.size = piece->reg,
					.operand = piece->number });
}

static const struct piece *find_piece(struct cursor *cursor, uint64_t offset, uint64_t size)
{
	for (unsigned i = 0; i < cursor->place->count; i++) {
		const struct piece *piece = &cursor->place->pieces[i];
		if (offset >= piece->offset &&
		    offset + size <= (uint64_t)piece->offset + piece->size)
			return piece;
	}
	cursor->gap = cursor->gap ?: cursor->place->gap ?: "is split between registers";
	return NULL;
}

// If the value lies in one piece that is in memory, goes there.
static void leave_place(struct cursor *cursor, uint64_t size)
{
	const char *gap = cursor->gap;
	const struct piece *piece =
		cursor->place ? find_piece(cursor, cursor->bit_offset / 8, size) : NULL;
	cursor->gap = gap;
	if (piece && piece->kind == PIECE_MEMORY) {
		begin_piece(cursor, piece);
		cursor->bit_offset -= 8ULL * piece->offset;
		cursor->place = NULL;
	}
}

static void load_bits(struct cursor *cursor, uint64_t bits, bool is_signed)
{
	uint64_t shift = cursor->bit_offset % 8, size = (shift + bits + 7) / 8;
	leave_place(cursor, size);
	const struct piece *piece =
		cursor->place ? find_piece(cursor, cursor->bit_offset / 8, size) : NULL;
	if (size > sizeof(uint64_t)) {
		cursor->gap = cursor->gap ?: "is a bit field that spans more than 8 bytes";
	} else if (piece) {
		begin_piece(cursor, piece);
		shift = cursor->bit_offset - 8ULL * piece->offset;
	} else {
		add_step(cursor, (struct step){ .kind = STEP_LOAD,
						.size = (uint16_t)size,
						.operand = (int64_t)(cursor->bit_offset / 8) });
	}
	if (bits < 64)
		add_step(cursor,
			 (struct step){ STEP_BITS, is_signed, (uint16_t)bits, (uint32_t)shift, 0 });
	cursor->place = NULL;
	cursor->bit_offset = cursor->bit_size = 0;
}

void cursor_load(struct cursor *cursor, bool is_signed)
{
	load_bits(cursor, cursor->bit_size ?: 8 * cursor->type->size, is_signed);
}

// Makes a pointer, or an integer that is taken for one, the address that the steps give.
static void load_address(struct cursor *cursor)
{
	cursor_load(cursor, false);
	if (cursor->root->is_output && !cursor->needs_return) {
		defer(cursor);
		// A call that fails may have left anything there.
		add_step(cursor, (struct step){ .kind = STEP_CHECK_RESULT,
						.flag = cursor->root->is_counted });
	}
}

static void follow_pointer(struct cursor *cursor)
{
	load_address(cursor);
	cursor->type = type_load(cursor->type->target);
}

static void consider_member(void *context, const struct member *member)
{
	nearest_consider(context, member->name);
}

static void list_member(void *context, const struct member *member)
{
	enum {
		LIST_LIMIT = 160
	};
	char **list = context;
	size_t length = *list ? strlen(*list) : 0;
	if (length < LIST_LIMIT)
		string_append(list, "%s%s%s", length ? ", " : "it has ", member->name,
			      length + strlen(member->name) + 2 < LIST_LIMIT ? "" : ", ...");
}

static struct ember_error *enter_field(struct cursor *cursor, const char *text,
				       const struct access *access)
{
	for (int i = 0; i < TYPE_DEPTH_LIMIT && cursor->type->kind == TYPE_POINTER; i++)
		follow_pointer(cursor);
	struct type *type = type_load(cursor->type);
	if (!type_is_record(type) || !type->is_complete)
		return spec_error(text, access->column, "%s has no %sfields", type->name,
				  type_is_record(type) ? "known " : "");

	struct member member;
	if (!type_find_member(type, access->field, &member)) {
		CLEANUP(nearest_deinit) struct nearest nearest = { .wanted = access->field };
		type_each_member(type, consider_member, &nearest);
		OWNED(free) char *help = nearest_question(&nearest);
		if (!help)
			type_each_member(type, list_member, &help);
		return spec_error(text, access->column, "%s has no field %s; %s", type->name,
				  access->field, help ?: "it is empty");
	}
	cursor->type = type_load(member.type);
	cursor->bit_offset += member.bit_offset;
	cursor->bit_size = member.bit_size;
	return NULL;
}

static struct ember_error *enter_element(struct cursor *cursor, const char *text,
					 const struct access *access)
{
	const struct type *type = cursor->type;
	if (type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY)
		return spec_error(text, access->column, "%s is neither an array nor a pointer",
				  type->name);
	// An array of one item or none may well end a structure that is longer.
	if (type->kind == TYPE_ARRAY && type->count > 1 && access->index >= type->count)
		return spec_error(text, access->column, "%s has no item %" PRIu64, type->name,
				  access->index);
	uint64_t size = type_load(type->target)->size;
	if (!size || access->index > OFFSET_LIMIT / size)
		return spec_error(text, access->column, "the size of %s is not known",
				  type->target->name);

	if (type->kind == TYPE_POINTER)
		follow_pointer(cursor);
	cursor->type = type->target;
	cursor->bit_offset += 8 * access->index * size;
	return NULL;
}

static const struct parameter *find_root(const struct function *function, const char *name)
{
	if (strcmp(name, "ret") == 0)
		return &function->result;
	if (strncmp(name, "arg", 3) == 0 && name[3] && !name[3 + strspn(name + 3, "0123456789")]) {
		uint64_t number = strtoull(name + 3, NULL, 10);
		return number < arrlenu(function->parameters) ? &function->parameters[number]
							      : NULL;
	}
	array_each(parameter, function->parameters)
		if (parameter->name && strcmp(parameter->name, name) == 0)
			return parameter;
	return NULL;
}

static struct ember_error *no_such_root(const struct function *function, const char *text,
					const struct item *item)
{
	static const char *const words[] = { "ret", "stack", "lbr" };
	CLEANUP(nearest_deinit) struct nearest nearest = { .wanted = item->root };
	array_each(parameter, function->parameters) {
		OWNED(free)
		char *number = string_format("arg%td", parameter - function->parameters);
		if (parameter->name)
			nearest_consider(&nearest, parameter->name);
		if (strcasecmp(number, item->root) == 0)
			nearest_consider(&nearest, number);
	}
	for (size_t i = 0; i < COUNT_OF(words); i++)
		nearest_consider(&nearest, words[i]);
	OWNED(free) char *question = nearest_question(&nearest);
	OWNED(free) char *signature = function_signature(function);
	return spec_error(text, item->column, "there is no %s in %s%s%s%s%s", item->root,
			  function->name, function->is_typed ? "" : " ", signature,
			  question	       ? "; "
			  : function->is_typed ? ""
					       : "; use argN",
			  question ?: "");
}

struct ember_error *cursor_seek(const struct function *function, const char *text,
				const struct item *item, struct cursor *ret)
{
	const struct parameter *root = find_root(function, item->root);
	if (!root)
		return no_such_root(function, text, item);
	*ret = (struct cursor){ .root = root,
				.is_at_root = !item->path,
				.is_result = root == &function->result,
				.type = type_load(root->type),
				.place = &root->place };
	ret->may_be_errno = ret->is_result && ret->is_at_root && function->kind <= SITE_KERNEL;
	if (ret->is_result && !root->place.is_known_at_entry)
		defer(ret);
	if (root->place.is_reference)
		load_bits(ret, 8 * POINTER_SIZE, false);
	if (ret->is_result)
		defer(ret);

	if (item->path && !function->is_typed)
		return spec_error(
			text, item->path->column,
			"%s has no type information; build it with -g, or install its debug file",
			function->name);
	array_each(access, item->path)
		TRY((access->field ? enter_field : enter_element)(ret, text, access));
	if (ret->bit_size && (!type_is_word(ret->type) || ret->bit_size > 64))
		ret->gap = "is a bit field of more than 64 bits";
	return NULL;
}

void cursor_deinit(struct cursor *cursor)
{
	arrfree(cursor->steps);
}

struct cursor cursor_fork(const struct cursor *cursor, struct type *type, uint64_t bit_offset)
{
	struct cursor fork = *cursor;
	fork.steps = NULL;
	array_each(step, cursor->steps)
		add_step(&fork, *step);
	fork.is_at_root = false;
	fork.type = type;
	fork.bit_offset += bit_offset;
	return fork;
}

// The pointer comes first, then the length.
static void load_counted_string(struct cursor *cursor)
{
	leave_place(cursor, 2 * POINTER_SIZE);
	if (cursor->place) {
		const struct place *place = cursor->place;
		uint64_t bit_offset = cursor->bit_offset;
		cursor->bit_offset += 8 * POINTER_SIZE;
		load_bits(cursor, 8 * POINTER_SIZE, false);
		add_step(cursor, (struct step){ .kind = STEP_LENGTH });
		cursor->place = place;
		cursor->bit_offset = bit_offset;
	} else {
		add_step(cursor, (struct step){ STEP_LOAD, true, POINTER_SIZE, 0,
						(int64_t)(cursor->bit_offset / 8 + POINTER_SIZE) });
	}
	load_bits(cursor, 8 * POINTER_SIZE, false);
}

static void load_counted_parameter(struct cursor *cursor, const struct function *function)
{
	const struct parameter *count = &function->parameters[cursor->root->counted_by];
	cursor->place = &count->place;
	load_bits(cursor, 8 * count->type->size, count->type->is_signed);
	add_step(cursor, (struct step){ .kind = STEP_LENGTH });
	cursor->place = &cursor->root->place;
	load_address(cursor);
}

void cursor_read_text(struct cursor *cursor, const struct function *function, uint16_t limit,
		      bool is_condition)
{
	struct step step = { .kind = STEP_BUFFER, .flag = is_condition, .size = limit };
	if (cursor->type->is_counted_string) {
		load_counted_string(cursor);
	} else if (cursor->is_at_root && cursor->root->is_counted) {
		load_counted_parameter(cursor, function);
	} else if (cursor->type->kind == TYPE_ARRAY) {
		leave_place(cursor, cursor->type->size);
		if (cursor->place)
			cursor->gap = cursor->gap ?: "is not in memory";
		step.kind = STEP_STRING;
		step.operand = (int64_t)(cursor->bit_offset / 8);
		if (cursor->type->size > 1 && cursor->type->size <= limit) {
			step.kind = STEP_CHARACTERS;
			step.size = (uint16_t)cursor->type->size;
		}
	} else {
		load_address(cursor);
		step.kind = STEP_STRING;
	}
	add_step(cursor, step);
}

// A second try would lack the bytes before its own, and the registers for those after.
static void copy_memory(struct cursor *cursor, uint64_t from, uint64_t size, uint64_t position)
{
	for (uint64_t done = 0; done < size; done += STRING_LIMIT)
		add_step(cursor,
			 (struct step){ STEP_COPY, done || cursor->place,
					(uint16_t)(size - done < STRING_LIMIT ? size - done
									      : STRING_LIMIT),
					(uint32_t)(position + done), (int64_t)(from + done) });
}

unsigned __int128 cursor_copy(struct cursor *cursor)
{
	uint64_t size = cursor->type->size;
	leave_place(cursor, size);
	uint64_t start = cursor->bit_offset / 8;
	if (!cursor->place) {
		copy_memory(cursor, start, size, 0);
		return 0;
	}

	unsigned __int128 missing = ~(unsigned __int128)0;
	for (unsigned i = 0; i < cursor->place->count && size <= PIECED_SIZE_LIMIT; i++) {
		const struct piece *piece = &cursor->place->pieces[i];
		uint64_t from = start > piece->offset ? start : piece->offset,
			 end = (uint64_t)piece->offset + piece->size;
		uint64_t to = start + size < end ? start + size : end,
			 skipped = from - piece->offset;
		if (from >= to)
			continue;
		begin_piece(cursor, piece);
		if (piece->kind == PIECE_MEMORY) {
			copy_memory(cursor, skipped, to - from, from - start);
		} else {
			if (skipped)
				add_step(cursor, (struct step){ STEP_BITS, false,
								(uint16_t)(64 - 8 * skipped),
								(uint32_t)(8 * skipped), 0 });
			add_step(cursor, (struct step){ .kind = STEP_PUT,
							.position = (uint32_t)(from - start) });
		}
		for (uint64_t byte = from; byte < to; byte++)
			missing &= ~((unsigned __int128)1 << (byte - start));
	}
	if (size && !~missing)
		cursor->gap = cursor->gap ?: cursor->place->gap ?: "is in too many pieces";
	return missing;
}

struct ember_error *cursor_check_format(const char *text, const struct item *item,
					const struct cursor *cursor)
{
	const struct type *type = cursor->type;
	bool is_address = type_is_word(type) && type->size == POINTER_SIZE;
	bool is_bytes = type->kind == TYPE_ARRAY && type->target->size == 1;
	if (item->format == 's' && !is_address && !is_bytes && !type->is_counted_string)
		return spec_error(
			text, item->column,
			"%s is neither a pointer nor an array of bytes, so /s does not suit it",
			type->name);
	if (item->format == '*' && !is_address)
		return spec_error(text, item->column, "%s is not a pointer, so /* does not suit it",
				  type->name);
	return NULL;
}

bool cursor_is_at_text(const struct cursor *cursor, const struct item *item)
{
	if (item->format)
		return item->format == 's';
	return type_is_text(cursor->type) || cursor->type->is_counted_string ||
	       (cursor->is_at_root && cursor->root->is_counted);
}
