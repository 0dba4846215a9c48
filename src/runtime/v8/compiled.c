// Names an instruction of compiled code, with the calls that were inlined there.
//
// A function need not point to the code that it is running, which may have been replaced, or been
// compiled for one loop. So the code is found from the instruction. The InstructionStream that
// holds it begins with a pointer to its Code, which points back, and says whose it is.
#include "base/memory.h"
#include "runtime/v8/engine.h"

#define SEARCH_LIMIT MIB
#define SEARCH_STEP 4096
// So many words on the way back may look like the start of a stream, and not be.
#define CANDIDATE_LIMIT 256
#define CODES_OF_FUNCTION 8
#define INLINING_LIMIT 4096
#define INLINING_DEPTH_LIMIT 64
#define CODE_KIND_MASK 15

// An entry of V8's table of inlined calls.
struct stored_inlining {
	uint64_t call; // a packed position
	int32_t literal; // the index of the callee, or -1 if it is the compiled function itself
};

static bool may_be_object(uint64_t word)
{
	return word % 8 == 1 && word > SEARCH_STEP && word <= V8_ADDRESS_MASK;
}

// The Code of the nearest stream that begins before `address`, or 0.
static uint64_t find_code(const struct v8_layout *layout, const struct target *target,
			  uint64_t address)
{
	uint64_t words[SEARCH_STEP / 8], following = 0;
	int candidates = 0;
	for (uint64_t page = address & -(uint64_t)SEARCH_STEP;
	     address - page < SEARCH_LIMIT && target_read(target, page, words, sizeof(words));
	     page -= SEARCH_STEP) {
		for (size_t i = COUNT_OF(words); i-- > 0; following = words[i]) {
			uint64_t stream = page + 8 * i + 1;
			if (stream > address || !may_be_object(words[i]) ||
			    !may_be_object(following))
				continue;
			if (v8_type(layout, target, stream) == layout->stream_type)
				return v8_type(layout, target, following) == layout->code_type &&
						       v8_field(target, following,
								layout->code_stream) == stream
					       ? following
					       : 0;
			if (++candidates == CANDIDATE_LIMIT)
				return 0;
		}
	}
	return 0;
}

static struct v8_function *function_at(struct v8_engine *engine, const struct target *target,
				       uint64_t shared)
{
	const struct v8_layout *layout = &engine->layout;
	if (layout->shared_wrapper_type &&
	    v8_type(layout, target, shared) == layout->shared_wrapper_type)
		shared = v8_field(target, shared, sizeof(uint64_t));
	return v8_type(layout, target, shared) == layout->shared_type
		       ? v8_function(engine, target, shared, v8_identity(layout, target, shared))
		       : NULL;
}

// Returns the function whose code it is, or NULL.
static struct v8_function *read_optimised(struct v8_engine *engine, const struct target *target,
					  uint64_t object, struct v8_code *code)
{
	const struct v8_layout *layout = &engine->layout;
	uint64_t data = v8_field(target, object, layout->code_data),
		 literals = v8_item(layout, target, data, layout->optimised_literals);
	struct v8_function *owner = function_at(
		engine, target, v8_item(layout, target, data, layout->optimised_shared));
	if (!owner)
		return NULL;

	struct v8_bytes table = { 0 };
	v8_copy_byte_array(layout, target, v8_field(target, object, layout->code_positions),
			   &table);
	v8_positions_decode(engine, &table, &code->positions);
	v8_copy_byte_array(layout, target,
			   v8_item(layout, target, data, layout->optimised_inlinings), &table);
	struct stored_inlining stored;
	for (size_t i = 0; i < table.count / sizeof(stored) && i < INLINING_LIMIT; i++) {
		memcpy(&stored, table.items + i * sizeof(stored), sizeof(stored));
		const struct v8_function *callee =
			stored.literal < 0 ? owner
					   : function_at(engine, target,
							 v8_item(layout, target, literals,
								 (uint32_t)stored.literal));
		array_push(&code->inlinings,
			   (struct v8_inlining){ callee, v8_position_unpack(0, stored.call) });
	}
	array_free(&table);
	return owner;
}

// Baseline code does not say whose it is, but its function points to it.
static struct v8_function *read_baseline(struct v8_engine *engine, const struct target *target,
					 uint64_t object, uint64_t shared, struct v8_code *code)
{
	const struct v8_layout *layout = &engine->layout;
	struct v8_function *owner = v8_field(target, shared, layout->shared_data) == object
					    ? function_at(engine, target, shared)
					    : NULL;
	uint64_t array = owner ? v8_bytecode_of(layout, target, shared) : 0;
	if (!array)
		return NULL;
	struct v8_bytes bytecode = { 0 }, table = { 0 };
	v8_copy(target, array - 1 + layout->bytecode_start, v8_length(layout, target, array),
		&bytecode);
	v8_copy_byte_array(layout, target, v8_field(target, object, layout->code_positions),
			   &table);
	v8_positions_of_baseline(engine, owner, &bytecode, &table, &code->positions);
	array_free(&bytecode);
	array_free(&table);
	return owner;
}

static bool has_instruction(const struct v8_code *code, uint64_t marked)
{
	uint64_t offset = (marked & V8_ADDRESS_MASK & -8ULL) - code->start, word;
	if (offset >= code->instructions.count || offset + sizeof(word) > code->instructions.count)
		return false;
	memcpy(&word, code->instructions.items + offset, sizeof(word));
	return v8_mark_instruction(marked, word) == marked;
}

static const struct v8_code *known_code(const struct v8_function *function, uint64_t marked)
{
	for (size_t i = function->codes.count; i-- > 0;)
		if (has_instruction(&function->codes.items[i], marked))
			return &function->codes.items[i];
	return NULL;
}

void v8_code_deinit(struct v8_code *code)
{
	array_free(&code->instructions);
	array_free(&code->positions);
	array_free(&code->inlinings);
}

static size_t size_of(const struct v8_code *code)
{
	return sizeof(*code) + code->instructions.count +
	       code->positions.count * sizeof(struct v8_position) +
	       code->inlinings.count * sizeof(struct v8_inlining);
}

static void keep(struct v8_engine *engine, struct v8_function *owner, struct v8_code code)
{
	if (owner->codes.count == CODES_OF_FUNCTION) {
		engine->cached_bytes -= size_of(owner->codes.items);
		v8_code_deinit(owner->codes.items);
		memmove(owner->codes.items, owner->codes.items + 1,
			--owner->codes.count * sizeof(code));
	}
	engine->cached_bytes += size_of(&code);
	array_push(&owner->codes, code);
}

// Reads the code that has an instruction, and returns the function whose it is, or NULL.
static struct v8_function *read_code(struct v8_engine *engine, const struct target *target,
				     uint64_t shared, uint64_t marked)
{
	const struct v8_layout *layout = &engine->layout;
	uint64_t object = find_code(layout, target, marked & V8_ADDRESS_MASK);
	if (!object)
		return NULL;
	struct v8_code code = { .start = v8_field(target, object, layout->code_start) };
	uint64_t size = target_number(target, object - 1 + layout->code_size, sizeof(uint32_t)),
		 kind = v8_field(target, object, layout->code_flags) & CODE_KIND_MASK;
	v8_copy(target, code.start, (size + 7) & -8ULL, &code.instructions);
	struct v8_function *owner = NULL;
	if (has_instruction(&code, marked))
		owner = kind == layout->baseline_kind
				? read_baseline(engine, target, object, shared, &code)
				: read_optimised(engine, target, object, &code);
	// A collection in the meantime could have put anything where its tables were read.
	if (owner && !known_code(owner, marked) && find_code(layout, target, code.start) == object)
		keep(engine, owner, code);
	else
		v8_code_deinit(&code);
	return owner;
}

bool v8_name_instruction(struct v8_engine *engine, const struct target *target,
			 struct v8_function *function, uint64_t shared, uint64_t marked,
			 struct noted_frames *ret)
{
	if (!function || !known_code(function, marked)) {
		struct v8_function *owner = read_code(engine, target, shared, marked);
		function = function ?: owner;
	}
	const struct v8_code *code = function ? known_code(function, marked) : NULL;
	if (!code)
		return false;

	struct v8_position position = v8_position_at(
		&code->positions, (int64_t)((marked & V8_ADDRESS_MASK) - code->start));
	for (int depth = 0; position.inlining >= 0; depth++) {
		if (depth == INLINING_DEPTH_LIMIT ||
		    (size_t)position.inlining >= code->inlinings.count) {
			array_clear(&ret->all);
			position.source = -1;
			break;
		}
		// A builtin, such as Array.map, can be inlined too.
		const struct v8_inlining *inlining = &code->inlinings.items[position.inlining];
		if (inlining->function)
			array_push(&ret->all, v8_frame(inlining->function, position.source));
		position = inlining->call;
	}
	array_push(&ret->all, v8_frame(function, position.source));
	return true;
}
