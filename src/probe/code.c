#include "probe/code.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "probe/arch.h"
#include "unwind/code_path.h"

#define FUNCTION_SIZE_LIMIT (4U << 20)
// How many functions, or cold parts of them, are followed through jumps.
#define PART_LIMIT 16
#define RETURN_SITE_LIMIT 256
// How far a look for the use of a result goes, and one for Go's check of the stack.
#define LOOK_AHEAD 24
#define GO_PROLOGUE_LIMIT 8

struct call {
	uint64_t target, address;
};

struct code {
	struct object *object;
	const struct symbol_table *symbols;
	struct disassembler *disassembler;
	struct cfi *cfi;
	struct call *calls; // array, by target: whatever in the file looks like a direct call
	struct {
		uint64_t key;
		struct operation *value;
	} * bodies; // map, from a start to an array, which is NULL if the code makes no sense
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
		arrfree(body->value);
	hmfree(code->bodies);
	arrfree(code->calls);
	cfi_destroy(code->cfi);
	arch_disassembler_destroy(code->disassembler);
	free(code);
}

const struct cfi *code_cfi(struct code *code)
{
	return code->cfi = code->cfi ?: cfi_create(code->object);
}

static const struct operation *operation_at(const struct operation *body, uint64_t address)
{
	size_t count = array_count_up_to(body, address, address);
	return count && body[count - 1].address == address ? &body[count - 1] : NULL;
}

static bool is_inside(const struct operation *body, uint64_t address)
{
	return address >= body->address && address < arrlast(body).address + arrlast(body).size;
}

// Data among the instructions would be spoilt by a breakpoint. It shows itself by not decoding, by
// running past the end, or by a jump into what seemed to be the middle of an instruction.
static struct operation *disassemble(struct code *code, uint64_t start, uint64_t size)
{
	uint64_t offset;
	if (!size || size > FUNCTION_SIZE_LIMIT ||
	    !object_file_offset(code->object, start, &offset))
		return NULL;
	OWNED(free) uint8_t *bytes = memory_zeroed(size, 1);
	if (code_read(code->object, offset, bytes, size) != size)
		return NULL;

	OWNED_ARRAY struct operation *body = NULL;
	for (uint64_t at = 0; at < size; at += arrlast(body).size)
		if (!arch_disassemble(code->disassembler, bytes + at, size - at, start + at,
				      arraddnptr(body, 1)))
			return NULL;
	// glibc jumps over a lock prefix when it has only one thread.
	array_each(operation, body)
		if (operation->target && is_inside(body, operation->target) &&
		    !operation_at(body, operation->target) &&
		    operation->target != operation->address + operation->size + 1)
			return NULL;
	return TAKE(body);
}

static const struct operation *body_from(struct code *code, uint64_t start, uint64_t size)
{
	if (hmgeti(code->bodies, start) < 0) {
		struct operation *body = disassemble(code, start, size);
		hmput(code->bodies, start, body);
	}
	return hmget(code->bodies, start);
}

// The function, or cold part of one, that holds `address`; or NULL.
static const struct operation *body_around(struct code *code, uint64_t address)
{
	uint64_t start, size;
	const struct symbol *symbol = symbol_table_symbol(code->symbols, address);
	if (symbol && !symbol->is_label)
		return body_from(code, symbol->address, symbol->size);
	return cfi_function_range(code_cfi(code), address, &start, &size)
		       ? body_from(code, start, size)
		       : NULL;
}

static void add_position(const struct code *code, uint64_t **positions, uint64_t address)
{
	object_file_offset(code->object, address, arraddnptr(*positions, 1));
}

static bool is_jump(const struct operation *operation)
{
	return operation->kind == OPERATION_JUMP || operation->kind == OPERATION_BRANCH;
}

static void add_part(const struct operation ***parts, const struct operation *part)
{
	array_each(known, *parts)
		if (*known == part)
			return;
	arrput(*parts, part);
}

// A return anywhere that the function jumps to may be its own.
static void find_returns(struct code *code, struct function *function, const struct operation *body,
			 uint64_t entry)
{
	OWNED_ARRAY const struct operation **parts = NULL;
	arrput(parts, body);
	for (ptrdiff_t i = 0; i < arrlen(parts); i++) {
		const struct operation *part = parts[i];
		array_each(operation, part) {
			if (operation->kind == OPERATION_RETURN && operation->can_be_probed)
				add_position(code, &function->returns, operation->address);
			else if (operation->kind == OPERATION_RETURN)
				function->may_escape = true;
			function->loops_to_entry |=
				is_jump(operation) && operation->target == entry;
			if (!is_jump(operation) ||
			    (operation->target && is_inside(part, operation->target)))
				continue;

			const struct operation *next =
				operation->target ? body_around(code, operation->target) : NULL;
			if (next && operation_at(next, operation->target) &&
			    arrlen(parts) < PART_LIMIT)
				add_part(&parts, next);
			else
				function->may_escape = true;
			function->may_tail_call = true;
		}
	}
}

// When its stack is too small, a Go function grows it and begins again. The check's branch is
// passed once for each call, with the arguments and the stack pointer still as they were.
static const struct operation *skip_go_prologue(const struct operation *body)
{
	const struct operation *entry = body;
	for (ptrdiff_t i = 0; i < GO_PROLOGUE_LIMIT && i + 1 < arrlen(body); i++) {
		const struct operation *at = body[i].kind == OPERATION_BRANCH
						     ? operation_at(body, body[i].target)
						     : NULL;
		bool calls = false;
		for (; at && at < &arrlast(body) &&
		       (at->kind == OPERATION_PLAIN || at->kind == OPERATION_CALL);
		     at++)
			calls |= at->kind == OPERATION_CALL;
		if (calls && at->kind == OPERATION_JUMP && at->target == body->address)
			entry = &body[i + 1];
	}
	return entry;
}

static struct ember_error *find_offset(const struct operation *body,
				       const struct function *function, uint64_t offset,
				       const struct operation **ret)
{
	uint64_t address = function->address + offset;
	if (!body)
		return error_new(
			EINVAL,
			"the code of %s cannot be decoded, so no offset is known to be safe",
			function->symbol);
	if (!is_inside(body, address))
		return error_new(EINVAL,
				 "offset %" PRIu64
				 " is past the end of %s, whose last instruction is at +%" PRIu64,
				 offset, function->symbol,
				 arrlast(body).address - function->address);
	*ret = &body[array_count_up_to(body, address, address) - 1];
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
	const struct operation *body = function->size
					       ? body_from(code, function->address, function->size)
					       : body_around(code, function->address);
	const struct operation *entry = operation_at(body, function->address);
	body = entry ? body : NULL;
	if (offset)
		TRY(find_offset(body, function, offset, &entry));
	else if (entry && function->kind == SITE_GO)
		entry = skip_go_prologue(body);

	// Even in code that makes no sense, a function begins with an instruction.
	uint8_t bytes[16];
	struct operation first = { .address = function->address };
	bool is_code = object_file_offset(code->object, entry ? entry->address : first.address,
					  &function->position);
	if (!entry && is_code)
		arch_disassemble(code->disassembler, bytes,
				 code_read(code->object, function->position, bytes, sizeof(bytes)),
				 first.address, &first);
	if (!is_code || !(entry ?: &first)->can_be_probed)
		function->obstacle = "begins with an instruction that the kernel cannot probe";

	if (offset)
		function->no_return = "is probed after its entry, so its return cannot be paired";
	else if (!body)
		function->no_return =
			"has code that cannot be decoded, so its returns cannot be found";
	else
		find_returns(code, function, body, entry->address);
	return NULL;
}

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left, *b = right;
	return COMPARE(a->target, b->target) ?: COMPARE(a->address, b->address);
}

static void index_calls(struct code *code)
{
	enum {
		BLOCK = 1 << 16,
		OVERLAP = 8
	};
	OWNED(free) uint8_t *bytes = memory_zeroed(BLOCK + OVERLAP, 1);
	uint64_t unused;
	array_each(segment, code->object->segments) {
		for (uint64_t done = 0; done < segment->size; done += BLOCK) {
			size_t size = code_read(code->object, segment->file_offset + done, bytes,
						BLOCK + OVERLAP);
			for (size_t at = 0; at < size && at < BLOCK; at++) {
				struct call call = { .address = segment->address + done + at };
				call.target = arch_call_target(bytes + at, size - at, call.address);
				if (call.target &&
				    object_file_offset(code->object, call.target, &unused))
					arrput(code->calls, call);
			}
		}
	}
	arrput(code->calls, ((struct call){ UINT64_MAX, 0 }));
	array_sort(code->calls, compare_calls);
}

struct return_site {
	const struct operation *body, *operation;
};

// Returns an array of the instructions that follow the direct calls of `function`.
static struct return_site *find_callers(struct code *code, const struct function *function)
{
	if (!code->calls)
		index_calls(code);
	struct return_site *sites = NULL;
	for (const struct call *call =
		     code->calls + array_count_up_to(code->calls, target, function->address - 1);
	     call->target == function->address && arrlen(sites) < RETURN_SITE_LIMIT; call++) {
		const struct operation *body = body_around(code, call->address),
				       *at = operation_at(body, call->address);
		if (at && at != &arrlast(body))
			arrput(sites, ((struct return_site){ body, at + 1 }));
	}
	return sites;
}

void code_find_return_sites(struct code *code, struct function *function)
{
	OWNED_ARRAY struct return_site *sites =
		function->may_escape ? find_callers(code, function) : NULL;
	array_each(site, sites) {
		// After a longjmp, a caller could come here without the function having returned.
		bool is_jumped_to = false;
		array_each(operation, site->body)
			is_jumped_to |= operation->target == site->operation->address;
		if (site->operation->can_be_probed && !is_jumped_to)
			add_position(code, &function->return_sites, site->operation->address);
	}
}

static bool is_result_ignored(struct return_site site)
{
	const struct operation *at = site.operation;
	for (int i = 0; i < LOOK_AHEAD && at && !at->may_use_result; i++) {
		if (at->ignores_result)
			return true;
		at = at->kind == OPERATION_JUMP ? operation_at(site.body, at->target)
		     : at->kind == OPERATION_PLAIN && at != &arrlast(site.body) ? at + 1
										: NULL;
	}
	return false;
}

bool code_ignores_result(struct code *code, const struct function *function)
{
	OWNED_ARRAY struct return_site *sites = find_callers(code, function);
	array_each(site, sites)
		if (!is_result_ignored(*site))
			return false;
	return sites;
}
