#include "probe/spec/route.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/nearest.h"
#include "probe/sites/site.h"
#include "probe/socket_address.h"
#include "probe/types/go_types.h"

#define POINTER_SIZE sizeof(uint64_t)
// No offset inside one object is larger.
#define OFFSET_LIMIT (1ULL << 56)

static void add_step(struct route *route, struct step step)
{
	array_push(&route->steps, step);
}

static void defer(struct route *route)
{
	if (!route->needs_return)
		add_step(route, (struct step){ .kind = STEP_DEFER });
	route->needs_return = true;
}

// Makes the piece's value, or its address, the current value.
static void begin_piece(struct route *route, const struct piece *piece)
{
	add_step(route, (struct step){ .kind = piece->kind == PIECE_CONSTANT ? STEP_CONSTANT
									     : STEP_REGISTER,
				       .size = piece->reg,
				       .operand = piece->number });
}

static const struct piece *find_piece(struct route *route, uint64_t offset, uint64_t size)
{
	for (unsigned i = 0; i < route->place->count; i++) {
		const struct piece *piece = &route->place->pieces[i];
		if (offset >= piece->offset &&
		    offset + size <= (uint64_t)piece->offset + piece->size)
			return piece;
	}
	route->gap = route->gap ?: route->place->gap ?: "is split between registers";
	return NULL;
}

// If the value lies in one piece that is in memory, goes there.
static void leave_place(struct route *route, uint64_t size)
{
	const char *gap = route->gap;
	const struct piece *piece =
		route->place ? find_piece(route, route->bit_offset / 8, size) : NULL;
	route->gap = gap;
	if (piece && piece->kind == PIECE_MEMORY) {
		begin_piece(route, piece);
		route->bit_offset -= 8ULL * piece->offset;
		route->place = NULL;
	}
}

static void load_bits(struct route *route, uint64_t bits, bool is_signed)
{
	uint64_t shift = route->bit_offset % 8, size = (shift + bits + 7) / 8;
	leave_place(route, size);
	const struct piece *piece =
		route->place ? find_piece(route, route->bit_offset / 8, size) : NULL;
	if (size > sizeof(uint64_t)) {
		route->gap = route->gap ?: "is a bit field that spans more than 8 bytes";
	} else if (piece) {
		begin_piece(route, piece);
		shift = route->bit_offset - 8ULL * piece->offset;
	} else {
		add_step(route, (struct step){ .kind = STEP_LOAD,
					       .size = (uint16_t)size,
					       .operand = (int64_t)(route->bit_offset / 8) });
	}
	if (bits < 64)
		add_step(route,
			 (struct step){ STEP_BITS, is_signed, (uint16_t)bits, (uint32_t)shift, 0 });
	route->place = NULL;
	route->bit_offset = route->bit_size = 0;
}

void route_load(struct route *route, bool is_signed)
{
	load_bits(route, route->bit_size ?: 8 * route->type->size, is_signed);
}

// Makes a pointer, or an integer that is taken for one, the address that the steps give.
static void load_address(struct route *route)
{
	route_load(route, false);
	if (route->root->is_output && !route->needs_return) {
		defer(route);
		// A call that fails may have left anything there.
		add_step(route, (struct step){ .kind = STEP_CHECK_RESULT,
					       .flag = route->root->is_counted });
	}
}

static void follow_pointer(struct route *route)
{
	load_address(route);
	route->type = type_load(route->type->target);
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

static struct ember_error *enter_field(struct route *route, const char *text,
				       const struct access *access)
{
	for (int i = 0; i < TYPE_DEPTH_LIMIT && route->type->kind == TYPE_POINTER; i++)
		follow_pointer(route);
	struct type *type = type_load(route->type);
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
	route->type = type_load(member.type);
	route->bit_offset += member.bit_offset;
	route->bit_size = member.bit_size;
	return NULL;
}

static struct ember_error *enter_element(struct route *route, const char *text,
					 const struct access *access)
{
	const struct type *type = route->type;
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
		follow_pointer(route);
	route->type = type->target;
	route->bit_offset += 8 * access->index * size;
	return NULL;
}

const struct parameter *route_find_root(const struct function *function, const char *name)
{
	if (strcmp(name, "ret") == 0)
		return &function->result;
	if (strncmp(name, "arg", 3) == 0 && name[3] && !name[3 + strspn(name + 3, "0123456789")]) {
		uint64_t number = strtoull(name + 3, NULL, 10);
		return number < function->parameters.count ? &function->parameters.items[number]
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
		char *number = string_format("arg%td", parameter - function->parameters.items);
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

struct ember_error *route_seek(const struct function *function, const char *text,
			       const struct item *item, struct route *ret)
{
	const struct parameter *root = route_find_root(function, item->root);
	if (!root)
		return no_such_root(function, text, item);
	*ret = (struct route){ .root = root,
			       .is_at_root = !item->path.count,
			       .is_result = root == &function->result,
			       .wants_path = item->format == 'p',
			       .may_be_in_kernel =
				       site_has(function->site, SITE_HAS_KERNEL_POINTERS),
			       .type = type_load(root->type),
			       .place = &root->place };
	ret->may_be_errno = ret->is_result && ret->is_at_root && function->site->returns_errno;
	if (ret->is_result && !root->place.is_known_at_entry)
		defer(ret);
	if (root->place.is_reference)
		load_bits(ret, 8 * POINTER_SIZE, false);
	if (ret->is_result)
		defer(ret);

	if (item->path.count && !function->is_typed)
		return spec_error(
			text, item->path.items->column,
			"%s has no type information; build it with -g, or install its debug file",
			function->name);
	array_each(access, item->path)
		TRY((access->field ? enter_field : enter_element)(ret, text, access));
	if (ret->bit_size && (!type_is_word(ret->type) || ret->bit_size > 64))
		ret->gap = "is a bit field of more than 64 bits";
	return NULL;
}

void route_deinit(struct route *route)
{
	array_free(&route->steps);
}

struct route route_fork(const struct route *route, struct type *type, uint64_t bit_offset)
{
	struct route fork = *route;
	fork.steps = (__typeof__(fork.steps)){ 0 };
	array_each(step, route->steps)
		add_step(&fork, *step);
	fork.is_at_root = false;
	fork.type = type;
	fork.bit_offset += bit_offset;
	return fork;
}

// The pointer comes first, then the length.
static void load_counted_string(struct route *route)
{
	leave_place(route, 2 * POINTER_SIZE);
	if (route->place) {
		const struct place *place = route->place;
		uint64_t bit_offset = route->bit_offset;
		route->bit_offset += 8 * POINTER_SIZE;
		load_bits(route, 8 * POINTER_SIZE, false);
		add_step(route, (struct step){ .kind = STEP_LENGTH });
		route->place = place;
		route->bit_offset = bit_offset;
	} else {
		add_step(route, (struct step){ STEP_LOAD, true, POINTER_SIZE, 0,
					       (int64_t)(route->bit_offset / 8 + POINTER_SIZE) });
	}
	load_bits(route, 8 * POINTER_SIZE, false);
}

static void load_counted_parameter(struct route *route, const struct function *function)
{
	const struct parameter *count = &function->parameters.items[route->root->counted_by];
	route->place = &count->place;
	load_bits(route, 8 * count->type->size, count->type->is_signed);
	add_step(route, (struct step){ .kind = STEP_LENGTH });
	route->place = &route->root->place;
	load_address(route);
}

void route_read_text(struct route *route, const struct function *function, uint16_t limit,
		     bool is_condition)
{
	struct step step = { .kind = STEP_BUFFER, .flag = is_condition, .size = limit };
	if (route->wants_path) {
		step.kind = STEP_PATH;
		step.operand = route->type->kind == TYPE_POINTER;
		route_load(route, false);
	} else if (route->type->is_counted_string) {
		load_counted_string(route);
	} else if (route->is_at_root && route->root->is_counted) {
		load_counted_parameter(route, function);
	} else if (route->type->kind == TYPE_ARRAY) {
		leave_place(route, route->type->size);
		if (route->place)
			route->gap = route->gap ?: "is not in memory";
		step.kind = STEP_STRING;
		step.operand = (int64_t)(route->bit_offset / 8);
		if (route->type->size > 1 && route->type->size <= limit) {
			step.kind = STEP_CHARACTERS;
			step.size = (uint16_t)route->type->size;
		}
	} else {
		load_address(route);
		step.kind = STEP_STRING;
	}
	add_step(route, step);
}

// Makes the size of a system call's socket address the length, or with `only_if_less`, its limit.
static void load_address_size(struct route *route, bool only_if_less)
{
	const struct parameter *size = route->root + 1;
	route->place = &size->place;
	if (size->type->kind == TYPE_POINTER)
		load_bits(route, 8 * POINTER_SIZE, false);
	load_bits(route, 8 * sizeof(int), false);
	add_step(route, (struct step){ .kind = STEP_LENGTH, .flag = only_if_less });
	route->place = &route->root->place;
}

void route_read_address(struct route *route)
{
	struct step step = { .kind = STEP_ADDRESS,
			     .flag = route->is_at_root && route->root->is_sized_address };
	if (step.flag)
		load_address_size(route, false);
	// The call says how long the address is, but writes only what there was room for. Neither
	// parameter is the first, whose register may by then hold the result.
	if (step.flag && route->root->is_output) {
		defer(route);
		add_step(route, (struct step){ .kind = STEP_CHECK_RESULT });
		load_address_size(route, true);
	}
	if (type_is_word(route->type) || type_points_to_socket_address(route->type)) {
		load_address(route);
	} else {
		leave_place(route, route->type->size);
		if (route->place)
			route->gap = route->gap ?: "is not in memory";
		step.operand = (int64_t)(route->bit_offset / 8);
	}
	add_step(route, step);
}

bool route_enter_interface(struct route *route)
{
	const struct type *type = route->type;
	if (!type->is_go_interface || !type->members.count ||
	    !type_is_word(type->members.items->type))
		return false;
	route->type = type->members.items->type;
	return true;
}

void route_read_go_type(struct route *route)
{
	route_load(route, false);
	if (go_type_points_to_itab(route->type))
		add_step(route, (struct step){ .kind = STEP_LOAD,
					       .size = POINTER_SIZE,
					       .operand = GO_ITAB_TYPE_OFFSET });
	add_step(route, (struct step){ .kind = STEP_COPY,
				       .size = sizeof(struct go_type_part),
				       .operand = GO_TYPE_PART_OFFSET });
}

// A second try would lack the bytes before its own, and the registers for those after.
static void copy_memory(struct route *route, uint64_t from, uint64_t size, uint64_t position)
{
	for (uint64_t done = 0; done < size; done += STRING_LIMIT)
		add_step(route,
			 (struct step){ STEP_COPY, done || route->place,
					(uint16_t)(size - done < STRING_LIMIT ? size - done
									      : STRING_LIMIT),
					(uint32_t)(position + done), (int64_t)(from + done) });
}

unsigned __int128 route_copy(struct route *route)
{
	uint64_t size = route->type->size;
	leave_place(route, size);
	uint64_t start = route->bit_offset / 8;
	if (!route->place) {
		copy_memory(route, start, size, 0);
		return 0;
	}

	unsigned __int128 missing = ~(unsigned __int128)0;
	for (unsigned i = 0; i < route->place->count && size <= PIECED_SIZE_LIMIT; i++) {
		const struct piece *piece = &route->place->pieces[i];
		uint64_t from = start > piece->offset ? start : piece->offset,
			 end = (uint64_t)piece->offset + piece->size;
		uint64_t to = start + size < end ? start + size : end,
			 skipped = from - piece->offset;
		if (from >= to)
			continue;
		begin_piece(route, piece);
		if (piece->kind == PIECE_MEMORY) {
			copy_memory(route, skipped, to - from, from - start);
		} else {
			if (skipped)
				add_step(route, (struct step){ STEP_BITS, false,
							       (uint16_t)(64 - 8 * skipped),
							       (uint32_t)(8 * skipped), 0 });
			add_step(route, (struct step){ .kind = STEP_PUT,
						       .position = (uint32_t)(from - start) });
		}
		for (uint64_t byte = from; byte < to; byte++)
			missing &= ~((unsigned __int128)1 << (byte - start));
	}
	if (size && !~missing)
		route->gap = route->gap ?: route->place->gap ?: "is in too many pieces";
	return missing;
}

static bool is_kernel_file(const struct type *type)
{
	return type->kind == TYPE_POINTER && (strcmp(type->target->name, "struct file") == 0 ||
					      strcmp(type->target->name, "const struct file") == 0);
}

struct ember_error *route_check_format(const char *text, const struct item *item,
				       const struct route *route)
{
	const struct type *type = route->type;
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
	if (item->format == 'a' && !is_address && !type_is_socket_address(type) &&
	    !type_points_to_socket_address(type))
		return spec_error(
			text, item->column,
			"%s is neither a socket address nor a pointer, so /a does not suit it",
			type->name);
	if (item->format == 'p' && !(type->kind == TYPE_INTEGER && type_is_word(type)) &&
	    !(route->may_be_in_kernel && is_kernel_file(type)))
		return spec_error(
			text, item->column,
			"%s is neither a descriptor nor the kernel's struct file *, so /p does not suit it",
			type->name);
	return NULL;
}

bool route_is_at_text(const struct route *route, const struct item *item)
{
	if (item->format)
		return item->format == 's' || item->format == 'p';
	return type_is_text(route->type) || route->type->is_counted_string ||
	       (route->is_at_root && route->root->is_counted);
}
