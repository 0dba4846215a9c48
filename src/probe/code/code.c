#include "probe/code/code.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "unwind/code_path.h"

#define FUNCTION_SIZE_LIMIT (4U << 20)
// How many functions, or cold parts of them, are followed through jumps.
#define PART_LIMIT TAIL_CALLEE_LIMIT
// How far a look for Go's check of the stack goes.
#define GO_PROLOGUE_LIMIT 8

struct known_body {
	uint64_t key; // its start
	struct operation_array value; // empty if the code makes no sense
};

struct code {
	struct object *object;
	const struct symbol_table *symbols;
	struct disassembler *disassembler;
	struct cfi *cfi;
	MAP(struct known_body) bodies;
};

struct code *code_create(struct object *object, const struct symbol_table *symbols)
{
	struct code *code = NEW(struct code);
	code->object = object;
	code->symbols = symbols;
	code->disassembler = arch_disassembler_create();
	return code;
}

void code_destroy(struct code *code)
{
	if (!code)
		return;
	map_each(body, code->bodies)
		array_free(&body->value);
	map_free(&code->bodies);
	cfi_destroy(code->cfi);
	arch_disassembler_destroy(code->disassembler);
	free(code);
}

const struct cfi *code_cfi(struct code *code)
{
	return code->cfi = code->cfi ?: cfi_create(code->object);
}

const struct operation *code_operation_at(struct operation_array body, uint64_t address)
{
	size_t count = array_count_up_to(body, address, address);
	return count && body.items[count - 1].address == address ? &body.items[count - 1] : NULL;
}

static bool is_inside(struct operation_array body, uint64_t address)
{
	return address >= body.items->address &&
	       address < array_last(&body).address + array_last(&body).size;
}

static void mark_reachable(struct operation_array body)
{
	OWNED_ARRAY ARRAY(struct operation *) starts = { 0 };
	array_push(&starts, body.items);
	while (starts.count) {
		for (struct operation *at = array_pop(&starts);
		     at && at <= &array_last(&body) && !at->is_code; at++) {
			at->is_code = true;
			if (at->target)
				array_push(&starts,
					   (struct operation *)code_operation_at(body, at->target));
			if (at->kind == OPERATION_JUMP || at->kind == OPERATION_RETURN)
				break;
		}
	}
}

// What no branch leads to is the case of a switch or the handler of an exception, unless there can
// be neither, or the function reads from itself. Then it may be data that happens to decode.
static void keep_out_of_data(struct operation_array body)
{
	bool has_hidden_paths = false, reads_itself = false;
	mark_reachable(body);
	array_each(operation, body) {
		has_hidden_paths |= operation->is_code &&
				    (operation->kind == OPERATION_CALL ||
				     (operation->kind == OPERATION_JUMP && !operation->target));
		reads_itself |= operation->is_code && operation->data != body.items->address &&
				is_inside(body, operation->data);
	}
	array_each(operation, body) {
		operation->is_code |= has_hidden_paths && !reads_itself;
		operation->can_be_probed &= operation->is_code;
	}
}

// Data among the instructions would be spoilt by a breakpoint. It mostly shows itself by not
// decoding, by running past the end, or by a jump into what seemed to be the middle of an
// instruction.
static struct operation_array disassemble(struct code *code, uint64_t start, uint64_t size)
{
	uint64_t offset, last;
	if (!size || size > FUNCTION_SIZE_LIMIT ||
	    !object_file_offset(code->object, start, &offset) ||
	    !object_file_offset(code->object, start + size - 1, &last) || last != offset + size - 1)
		return (struct operation_array){ 0 };
	OWNED(free) uint8_t *bytes = memory_zeroed(size, 1);
	if (object_read(code->object, offset, bytes, size) != size)
		return (struct operation_array){ 0 };

	OWNED_ARRAY struct operation_array body = { 0 };
	for (uint64_t at = 0; at < size; at += array_last(&body).size)
		if (!arch_disassemble(code->disassembler, bytes + at, size - at, start + at,
				      array_extend(&body, 1)))
			return (struct operation_array){ 0 };
	// glibc jumps over a lock prefix when it has only one thread.
	array_each(operation, body)
		if (operation->target && is_inside(body, operation->target) &&
		    !code_operation_at(body, operation->target) &&
		    operation->target != operation->address + operation->size + 1)
			return (struct operation_array){ 0 };
	keep_out_of_data(body);
	return TAKE(body);
}

static struct operation_array body_from(struct code *code, uint64_t start, uint64_t size)
{
	struct known_body *known = map_find(&code->bodies, start);
	if (known)
		return known->value;
	struct operation_array body = disassemble(code, start, size);
	map_set(&code->bodies, start, body);
	return body;
}

struct operation_array code_body_around(struct code *code, uint64_t address)
{
	uint64_t start, size;
	const struct symbol *symbol = symbol_table_symbol(code->symbols, address);
	if (symbol && !symbol->is_label)
		return body_from(code, symbol->address, symbol->size);
	return cfi_function_range(code_cfi(code), address, &start, &size)
		       ? body_from(code, start, size)
		       : (struct operation_array){ 0 };
}

static void add_position(const struct code *code, struct u64_array *positions, uint64_t address)
{
	uint64_t offset;
	if (object_file_offset(code->object, address, &offset))
		array_push(positions, offset);
}

static bool is_jump(const struct operation *operation)
{
	return operation->kind == OPERATION_JUMP || operation->kind == OPERATION_BRANCH;
}

DEFINE_ARRAY(body_array, struct operation_array);

static void add_part(struct body_array *parts, struct operation_array part)
{
	array_each(known, *parts)
		if (known->items == part.items)
			return;
	array_push(parts, part);
}

// Each turn of such a loop passes the entry's breakpoint. One at the jump and one after it tell a
// turn from a call.
static void add_loop(const struct code *code, struct function *function,
		     struct operation_array body, const struct operation *jump)
{
	const struct operation *after =
		jump->kind == OPERATION_BRANCH && jump != &array_last(&body) ? jump + 1 : NULL;
	if (function->is_go || !jump->can_be_probed || (after && !after->can_be_probed)) {
		function->remark = "loops to its first instruction, so each turn is seen as a call";
		return;
	}
	add_position(code, &function->loop_jumps, jump->address);
	if (after)
		add_position(code, &function->loop_exits, after->address);
}

// A return anywhere that the function jumps to may be its own.
static void find_returns(struct code *code, struct function *function, struct operation_array body,
			 uint64_t entry)
{
	OWNED_ARRAY struct body_array parts = { 0 };
	array_push(&parts, body);
	for (size_t i = 0; i < parts.count; i++) {
		struct operation_array part = parts.items[i];
		array_each(operation, part) {
			if (operation->kind == OPERATION_RETURN && operation->can_be_probed)
				add_position(code, &function->returns, operation->address);
			else if (operation->kind == OPERATION_RETURN)
				function->may_escape = true;
			if (!is_jump(operation) || !operation->is_code)
				continue;
			if (part.items == body.items && operation->target == entry)
				add_loop(code, function, body, operation);
			if (is_inside(part, operation->target))
				continue;

			struct operation_array next = ARRAY_IF(
				operation->target, code_body_around(code, operation->target));
			const struct operation *first = code_operation_at(next, operation->target);
			if (first && first->is_code && parts.count < PART_LIMIT)
				add_part(&parts, next);
			else
				function->may_escape = true;
		}
	}
	for (size_t i = 1; i < parts.count; i++)
		array_push(&function->jumps_to, parts.items[i].items->address);
}

// When its stack is too small, a Go function grows it and begins again. The check's branch is
// passed once for each call, with the arguments and the stack pointer still as they were.
static const struct operation *skip_go_prologue(struct operation_array body)
{
	const struct operation *entry = body.items;
	for (size_t i = 0; i < GO_PROLOGUE_LIMIT && i + 1 < body.count; i++) {
		const struct operation *at = body.items[i].kind == OPERATION_BRANCH
						     ? code_operation_at(body, body.items[i].target)
						     : NULL;
		bool calls = false;
		for (; at && at < &array_last(&body) &&
		       (at->kind == OPERATION_PLAIN || at->kind == OPERATION_CALL);
		     at++)
			calls |= at->kind == OPERATION_CALL;
		if (calls && at->kind == OPERATION_JUMP && at->target == body.items->address)
			entry = &body.items[i + 1];
	}
	return entry;
}

static struct ember_error *find_offset(struct operation_array body, const struct function *function,
				       uint64_t offset, const struct operation **ret)
{
	uint64_t address = function->address + offset;
	if (!body.count)
		return error_new(
			EINVAL,
			"the code of %s cannot be decoded, so no offset is known to be safe",
			function->symbol);
	if (!is_inside(body, address))
		return error_new(EINVAL,
				 "offset %" PRIu64
				 " is past the end of %s, whose last instruction is at +%" PRIu64,
				 offset, function->symbol,
				 array_last(&body).address - function->address);
	*ret = &body.items[array_count_up_to(body, address, address) - 1];
	uint64_t start = (*ret)->address - function->address;
	if (start != offset)
		return error_new(EINVAL,
				 "offset %" PRIu64
				 " is in the middle of an instruction; that one begins at +%" PRIu64
				 " and the next at +%" PRIu64,
				 offset, start, start + (*ret)->size);
	return NULL;
}

struct ember_error *code_locate(struct code *code, struct function *function, uint64_t offset)
{
	struct operation_array body = function->size
					      ? body_from(code, function->address, function->size)
					      : code_body_around(code, function->address);
	const struct operation *entry = code_operation_at(body, function->address);
	body = ARRAY_IF(entry, body);
	if (offset)
		TRY(find_offset(body, function, offset, &entry));
	else if (entry && function->is_go)
		entry = skip_go_prologue(body);

	// Even in code that makes no sense, a function begins with an instruction.
	uint8_t bytes[16];
	struct operation first = { .address = function->address };
	bool is_code = object_file_offset(code->object, entry ? entry->address : first.address,
					  &function->position);
	if (!entry && is_code)
		arch_disassemble(
			code->disassembler, bytes,
			object_read(code->object, function->position, bytes, sizeof(bytes)),
			first.address, &first);
	if (!is_code || !(entry ?: &first)->can_be_probed)
		function->obstacle =
			offset ? "has something there that the kernel cannot probe"
			       : "begins with an instruction that the kernel cannot probe";

	if (offset)
		function->no_return = "is probed after its entry, so its return cannot be paired";
	else if (!body.count)
		function->no_return =
			"has code that cannot be decoded, so its returns cannot be found";
	else
		find_returns(code, function, body, entry->address);
	return NULL;
}

uint64_t code_find_startup(struct code *code)
{
	OWNED(elf_end) Elf *elf = elf_open(code->object->fd);
	uint64_t address = elf_startup_address(elf), offset;
	uint8_t bytes[16];
	struct operation first = { 0 };
	if (address && object_file_offset(code->object, address, &offset))
		arch_disassemble(code->disassembler, bytes,
				 object_read(code->object, offset, bytes, sizeof(bytes)), address,
				 &first);
	return first.can_be_probed ? offset : 0;
}
