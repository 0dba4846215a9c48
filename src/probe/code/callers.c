#include "probe/code/callers.h"

#include <string.h>

#include "base/memory.h"
#include "unwind/code_path.h"

#define CALLER_LIMIT 256
// How many instructions after a call are searched for a use of its result.
#define LOOK_AHEAD 64

struct transfer {
	uint64_t target, address;
};

struct callers {
	const struct object *object;
	const struct symbol_table *symbols;
	struct code *code;
	// Whatever looks like a direct call or jump to a function, sorted by target.
	ARRAY(struct transfer) transfers;
	bool is_indexed;
};

struct callers *callers_create(const struct object *object, const struct symbol_table *symbols,
			       struct code *code)
{
	struct callers *callers = NEW(struct callers);
	*callers = (struct callers){ .object = object, .symbols = symbols, .code = code };
	return callers;
}

void callers_destroy(struct callers *callers)
{
	if (callers)
		array_free(&callers->transfers);
	free(callers);
}

static int compare_transfers(const void *left, const void *right)
{
	const struct transfer *a = left, *b = right;
	return COMPARE(a->target, b->target) ?: COMPARE(a->address, b->address);
}

static void index_transfers(struct callers *callers)
{
	enum {
		BLOCK = 1 << 16,
		OVERLAP = 8
	};
	OWNED(free) uint8_t *bytes = memory_zeroed(BLOCK + OVERLAP, 1);
	array_each(segment, callers->object->segments) {
		for (uint64_t done = 0; done < segment->size; done += BLOCK) {
			size_t size = object_read(callers->object, segment->file_offset + done,
						  bytes, BLOCK + OVERLAP);
			for (size_t at = 0; at < size && at < BLOCK; at++) {
				struct transfer transfer = { .address =
								     segment->address + done + at };
				transfer.target =
					arch_direct_target(bytes + at, size - at, transfer.address);
				const struct symbol *symbol =
					transfer.target ? symbol_table_symbol(callers->symbols,
									      transfer.target)
							: NULL;
				if (symbol && symbol->address == transfer.target)
					array_push(&callers->transfers, transfer);
			}
		}
	}
	array_sort(&callers->transfers, compare_transfers);
	callers->is_indexed = true;
}

struct caller {
	struct operation_array body;
	const struct operation *operation;
};
DEFINE_ARRAY(caller_array, struct caller);

// Adds to an array the instructions of other functions that call `target`, or jump to it.
static void find_callers(struct callers *callers, uint64_t target, struct caller_array *ret)
{
	if (!callers->is_indexed)
		index_transfers(callers);
	size_t first = target ? array_count_up_to(callers->transfers, target, target - 1) : 0,
	       end = array_count_up_to(callers->transfers, target, target);
	for (size_t i = first; i < end && ret->count < CALLER_LIMIT; i++) {
		const struct transfer *transfer = &callers->transfers.items[i];
		struct operation_array body = code_body_around(callers->code, transfer->address);
		const struct operation *at = code_operation_at(body, transfer->address);
		if (at && at->target == target &&
		    (at->kind == OPERATION_CALL || body.items->address != target))
			array_push(ret, (struct caller){ body, at });
	}
}

// The instruction after a call, or NULL.
static const struct operation *return_site(const struct caller *caller)
{
	return caller->operation->kind == OPERATION_CALL &&
			       caller->operation != &array_last(&caller->body)
		       ? caller->operation + 1
		       : NULL;
}

void callers_find_return_sites(struct callers *callers, struct function *function)
{
	if (!function->may_escape)
		return;
	// A library calls even its own functions through its PLT.
	OWNED_ARRAY struct caller_array found = { 0 };
	function->stub_address = symbol_table_stub(callers->symbols, function->symbol);
	find_callers(callers, function->address, &found);
	if (function->stub_address)
		find_callers(callers, function->stub_address, &found);

	array_each(caller, found) {
		const struct operation *site = return_site(caller);
		// After a longjmp, a caller could come here without the function having returned.
		bool is_safe = site && site->can_be_probed;
		array_each(operation, ARRAY_IF(is_safe, caller->body))
			is_safe &= operation->target != site->address;
		uint64_t offset;
		if (is_safe && object_file_offset(callers->object, site->address, &offset))
			array_push(&function->return_sites, offset);
	}
}

static bool reads_result(const struct caller *caller)
{
	OWNED_ARRAY ARRAY(const struct operation *) paths = { 0 };
	array_push(&paths, return_site(caller));
	// Breadth first, so that a loop on one path does not hide another.
	for (size_t i = 0; i < paths.count && i < LOOK_AHEAD; i++) {
		const struct operation *at = paths.items[i];
		if (at && at->reads_result)
			return true;
		if (!at || at->spoils_result || at->kind == OPERATION_CALL ||
		    at->kind == OPERATION_RETURN)
			continue;
		if (at->kind != OPERATION_PLAIN)
			array_push(&paths, code_operation_at(caller->body, at->target));
		if (at->kind != OPERATION_JUMP && at != &array_last(&caller->body))
			array_push(&paths, at + 1);
	}
	return false;
}

bool callers_need_result(struct callers *callers, const struct function *function)
{
	OWNED_ARRAY struct caller_array found = { 0 };
	find_callers(callers, function->address, &found);
	array_each(caller, found)
		if (reads_result(caller))
			return true;
	return !found.count && !symbol_is_altered(function->symbol);
}
