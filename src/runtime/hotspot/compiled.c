// Names a place in a CodeBlob.
//
// For each call and safepoint, an nmethod has a PcDesc, which leads to a chain of scopes from the
// innermost inlined call outwards. A scope is three numbers: where the next one is, the position of
// its method in the nmethod's metadata, and its bytecode.
#include "base/memory.h"
#include "runtime/hotspot/jvm.h"
#include "runtime/hotspot/step.h"

#define PART_SIZE_LIMIT (4 * MIB)
#define INLINING_LIMIT 128
#define BLOB_NAME_LIMIT 128
#define LOOP_END_SIZE 24

struct span {
	uint64_t start, end;
};

// Where the parts of an nmethod are. Two readings are equal unless it was freed between them.
struct parts {
	uint64_t is_used, compile_id;
	struct span places, scopes, metadata;
};

static struct parts find_parts(const struct jvm *jvm, const struct target *target, uint64_t blob)
{
	struct parts parts = {
		.is_used =
			jvm_read(target, blob - jvm->layout.block_header_size, jvm->block_is_used),
		.compile_id = (uint32_t)hotspot_read(target, blob, jvm->layout.compile_id),
	};
	uint64_t base =
		jvm->immutable_data.size ? jvm_read(target, blob, jvm->immutable_data) : blob;
	parts.places.start = base + jvm_read(target, blob, jvm->places_start);
	parts.scopes.start = hotspot_read_address(target, blob, jvm->scopes_start) - blob + base;
	if (!jvm->immutable_data.size) {
		parts.places.end = blob + jvm_read(target, blob, jvm->places_end);
		parts.scopes.end = parts.places.start;
		parts.metadata = (struct span){ blob + jvm_read(target, blob, jvm->metadata_start),
						parts.scopes.start };
		return parts;
	}
	parts.places.end = parts.scopes.start;
	parts.scopes.end = base + jvm_read(target, blob, jvm->immutable_size);
	if (jvm->mutable_data.size) {
		uint64_t data = jvm_read(target, blob, jvm->mutable_data);
		parts.metadata = (struct span){ data + jvm_read(target, blob, jvm->relocation_size),
						data + jvm_read(target, blob, jvm->mutable_size) };
	} else {
		parts.metadata = (struct span){ blob + jvm_read(target, blob, jvm->data_start) +
							jvm_read(target, blob, jvm->metadata_start),
						blob + jvm_read(target, blob, jvm->blob_size) };
	}
	return parts;
}

static bool read_span(const struct target *target, struct span span, struct byte_array *ret)
{
	uint64_t size = span.end - span.start;
	return size <= PART_SIZE_LIMIT &&
	       target_read(target, span.start, array_extend(ret, size), (uint32_t)size);
}

static uint32_t number_at(struct byte_array bytes, size_t offset)
{
	uint32_t number = 0;
	if (offset + sizeof(number) <= bytes.count)
		memcpy(&number, bytes.items + offset, sizeof(number));
	return number;
}

static struct method_key key_of(const struct jvm *jvm, const struct target *target, uint64_t method)
{
	return (struct method_key){ method, hotspot_method_check(&jvm->layout, target, method) };
}

static bool read_tables(const struct jvm *jvm, const struct target *target, struct parts parts,
			struct compiled_method *ret)
{
	OWNED_ARRAY struct byte_array places = { 0 }, metadata = { 0 };
	if (!read_span(target, parts.places, &places) ||
	    !read_span(target, parts.scopes, &ret->scopes) ||
	    !read_span(target, parts.metadata, &metadata))
		return false;
	// The first and the last are only sentinels, and have no scope.
	for (size_t at = 0; at + jvm->place_size <= places.count; at += jvm->place_size) {
		struct scope_place place = { number_at(places, at + jvm->place_offset.offset),
					     number_at(places, at + jvm->place_scope.offset) };
		if (place.scope)
			array_push(&ret->places, place);
	}
	for (size_t at = 0; at + 8 <= metadata.count; at += 8)
		array_push(&ret->metadata,
			   (struct method_key){ .address = number_at(metadata, at) |
							   (uint64_t)number_at(metadata, at + 4)
								   << 32 });
	return true;
}

static bool read_blob(const struct jvm *jvm, const struct target *target,
		      struct compiled_method *ret)
{
	uint64_t blob = ret->key.address;
	struct parts before = find_parts(jvm, target, blob);
	OWNED(free)
	char *name = target_text(target, jvm_read(target, blob, jvm->blob_name), BLOB_NAME_LIMIT);
	// A stub has no id, and the check is only whatever lies there.
	if (!name || !*name || !before.is_used || before.compile_id != ret->key.check)
		return false;
	if (strcmp(name, "nmethod") != 0 && strcmp(name, "native nmethod") != 0) {
		ret->stub_name = TAKE(name);
		return true;
	}
	ret->code_start = hotspot_read_address(target, blob, jvm->layout.code_start);
	ret->root = key_of(jvm, target, jvm_read(target, blob, jvm->blob_method));
	if (strcmp(name, "nmethod") == 0 && !read_tables(jvm, target, before, ret))
		return false;
	struct parts after = find_parts(jvm, target, blob);
	return memcmp(&before, &after, sizeof(before)) == 0;
}

static void compiled_deinit(struct compiled_method *compiled)
{
	free(compiled->stub_name);
	array_free(&compiled->places);
	array_free(&compiled->scopes);
	array_free(&compiled->metadata);
}

static struct compiled_method *find_blob(struct jvm *jvm, const struct target *target,
					 struct method_key key)
{
	struct compiled_method *known = map_find(&jvm->compiled, key), compiled = { .key = key };
	if (known)
		return known;
	if (!read_blob(jvm, target, &compiled)) {
		compiled_deinit(&compiled);
		return NULL;
	}
	jvm->cached_bytes += sizeof(compiled) + compiled.scopes.count +
			     compiled.places.count * sizeof(struct scope_place) +
			     compiled.metadata.count * sizeof(struct method_key);
	return map_put(&jvm->compiled, compiled);
}

// A return address has a PcDesc of its own. Any other instruction is given the nearest, since
// HotSpot keeps no more unless it is told to. Gives 0 if there is none.
static uint32_t find_scope(const struct compiled_method *compiled, uint64_t frame)
{
	const struct scope_place *places = compiled->places.items;
	uint64_t offset = frame_instruction(frame) - compiled->code_start;
	size_t next = array_count_up_to(compiled->places, pc_offset, offset);
	// After the last come the rest of its loop, the epilogue and stubs.
	if (next == compiled->places.count)
		return next && offset - places[next - 1].pc_offset < LOOP_END_SIZE
			       ? places[next - 1].scope
			       : 0;
	bool is_nearer = (frame & FRAME_EXACT) && next &&
			 offset - places[next - 1].pc_offset < places[next].pc_offset - offset;
	return places[next - is_nearer].scope;
}

// A method stays loaded for as long as code that has inlined it does.
static bool is_still_there(const struct jvm *jvm, const struct target *target,
			   const struct compiled_method *compiled)
{
	struct parts parts = find_parts(jvm, target, compiled->key.address);
	return parts.is_used && parts.compile_id == compiled->key.check &&
	       jvm_read(target, compiled->key.address, jvm->blob_method) == compiled->root.address;
}

static bool add_scopes(struct jvm *jvm, const struct target *target,
		       struct compiled_method *compiled, uint32_t scope, struct noted_frames *ret)
{
	struct method_key outermost = { 0 };
	while (scope && scope < compiled->scopes.count && ret->all.count < INLINING_LIMIT) {
		struct cursor cursor = { .at = compiled->scopes.items + scope,
					 .end = compiled->scopes.items + compiled->scopes.count };
		scope = jvm_next_number(jvm, &cursor);
		uint32_t position = jvm_next_number(jvm, &cursor) - 1,
			 bytecode = jvm_next_number(jvm, &cursor);
		if (position >= compiled->metadata.count)
			return false;
		struct method_key *key = &compiled->metadata.items[position];
		struct method_key now = key->check ? *key : key_of(jvm, target, key->address);
		if (!key->check && !is_still_there(jvm, target, compiled))
			return false;
		*key = now;
		const struct java_method *method = jvm_method(jvm, target, outermost = *key);
		if (!method)
			return false;
		// They are stored from 1, since 0 stands for the method's entry.
		array_push(&ret->all, java_frame(method, bytecode - (bytecode > 0)));
	}
	return !scope && outermost.address == compiled->root.address;
}

bool jvm_name_blob(struct jvm *jvm, const struct target *target, const struct frame_note *note,
		   struct noted_frames *ret)
{
	struct compiled_method *compiled =
		find_blob(jvm, target, (struct method_key){ note->subject, note->check });
	if (!compiled)
		return false;
	if (compiled->stub_name) {
		array_push(&ret->all, (struct script_frame){ compiled->stub_name, "", 0 });
		return true;
	}
	uint32_t scope = find_scope(compiled, note->position);
	ret->is_estimate = (note->position & FRAME_EXACT) && !jvm->describes_all_code;
	if (add_scopes(jvm, target, compiled, scope, ret))
		return true;
	ret->is_partial = scope;
	array_clear(&ret->all);
	const struct java_method *method = jvm_method(jvm, target, compiled->root);
	if (method)
		array_push(&ret->all, java_frame(method, UINT64_MAX));
	return method;
}

void jvm_forget_blobs(struct jvm *jvm)
{
	map_each(compiled, jvm->compiled)
		compiled_deinit(compiled);
	map_free(&jvm->compiled);
}
