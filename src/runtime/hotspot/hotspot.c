// HotSpot, the virtual machine of OpenJDK. Every offset comes from the process's own tables.
#include "base/memory.h"
#include "runtime/hotspot/jvm.h"
#include "runtime/hotspot/step.h"
#include "runtime/hotspot/vm_structs.h"

// The tables do not give the places within an interpreted frame, nor the coding of scopes.
#define OLDEST_VERSION 11
#define NEWEST_VERSION 25
#define CACHE_LIMIT (32 * MIB)
#define FLAG_LIMIT 4096
#define FLAG_NAME_LIMIT 64

#define FIELD(names) vm_structs_field(structs, names)
#define PLACE(names) vm_structs_find(structs, names).place
#define SIZE(type) vm_structs_find(structs, type).size

static bool recognise(Elf *elf)
{
	return elf_defines(elf, "gHotSpotVMStructs");
}

static void find_fields(struct vm_structs *structs, struct jvm *jvm)
{
	struct hotspot_layout *layout = &jvm->layout;
	layout->block_header_size = (uint32_t)SIZE("HeapBlock");
	layout->frame_size = FIELD("CodeBlob::_frame_size");
	layout->frame_complete = FIELD("CodeBlob::_frame_complete_offset");
	layout->code_start = FIELD("CodeBlob::_code_begin CodeBlob::_code_offset");
	layout->compile_id = FIELD("nmethod::_compile_id");
	layout->deopt_handler =
		FIELD("CompiledMethod::_deopt_handler_begin nmethod::_deopt_handler_offset");
	layout->original_pc = FIELD("nmethod::_orig_pc_offset");
	layout->method_constant_part = (uint16_t)PLACE("Method::_constMethod");
	layout->constant_part_pool = (uint16_t)PLACE("ConstMethod::_constants");
	layout->constant_part_name = (uint16_t)PLACE("ConstMethod::_name_index");
	layout->caller_sp_register = HOTSPOT_CALLER_SP_REGISTER(jvm->version);

	jvm->constant_part_size = SIZE("ConstMethod");
	jvm->constant_part_flags = FIELD("ConstMethod::_flags._flags ConstMethod::_flags");
	jvm->constant_part_code_size = FIELD("ConstMethod::_code_size");
	layout->pool_size = (uint16_t)SIZE("ConstantPool");
	layout->pool_class = (uint16_t)PLACE("ConstantPool::_pool_holder");
	jvm->pool_file = FIELD("ConstantPool::_source_file_name_index -");
	jvm->class_file = FIELD("InstanceKlass::_source_file_name_index -");
	layout->class_name = (uint16_t)PLACE("Klass::_name");
	layout->symbol_length = (uint16_t)PLACE("Symbol::_length");
	layout->symbol_text = (uint16_t)PLACE("Symbol::_body");

	jvm->block_is_used = FIELD("HeapBlock::Header::_used");
	jvm->blob_name = FIELD("CodeBlob::_name");
	jvm->blob_size = FIELD("CodeBlob::_size");
	jvm->blob_method = FIELD("CompiledMethod::_method nmethod::_method");
	jvm->place_size = SIZE("PcDesc") ?: 1;
	jvm->place_offset = FIELD("PcDesc::_pc_offset");
	jvm->place_scope = FIELD("PcDesc::_scope_decode_offset");
	jvm->places_start = FIELD("nmethod::_scopes_pcs_offset");
	jvm->places_end = FIELD("nmethod::_dependencies_offset -");
	jvm->scopes_start =
		FIELD("CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset");
	jvm->metadata_start = FIELD("nmethod::_metadata_offset -");
	jvm->data_start = FIELD("CodeBlob::_data_offset -");
	jvm->immutable_data = FIELD("nmethod::_immutable_data -");
	jvm->immutable_size = FIELD("nmethod::_immutable_data_size -");
	jvm->mutable_data = FIELD("CodeBlob::_mutable_data -");
	jvm->mutable_size = FIELD("CodeBlob::_mutable_data_size -");
	jvm->relocation_size = FIELD("CodeBlob::_relocation_size -");
}

static void find_code(struct vm_structs *structs, const struct target *target,
		      struct hotspot_layout *layout)
{
	uint64_t list = vm_structs_static(structs, target, "CodeCache::_heaps"),
		 count = jvm_read(target, list,
				  FIELD("GrowableArrayBase::_len GenericGrowableArray::_len")),
		 heaps = target_word(target, list + PLACE("GrowableArray<int>::_data"));
	uint64_t memory = PLACE("CodeHeap::_memory"), map = PLACE("CodeHeap::_segmap"),
		 low = PLACE("VirtualSpace::_low_boundary"),
		 high = PLACE("VirtualSpace::_high_boundary");
	uint64_t start = UINT64_MAX, end = 0;
	for (uint64_t i = 0; i < count && i < HOTSPOT_HEAP_LIMIT; i++) {
		uint64_t heap = target_word(target, heaps + 8 * i),
			 first = target_word(target, heap + memory + low),
			 last = target_word(target, heap + memory + high);
		layout->heaps[i] = (struct hotspot_heap){ first, last - first,
							  target_word(target, heap + map + low) };
		layout->segment_shift =
			(uint32_t)jvm_read(target, heap, FIELD("CodeHeap::_log2_segment_size"));
		start = first < start ? first : start;
		end = last > end ? last : end;
	}
	layout->code_start_address = start;
	layout->code_size = end > start ? end - start : 0;

	uint64_t interpreter = vm_structs_static(structs, target, "AbstractInterpreter::_code");
	layout->interpreter_start = jvm_read(target, interpreter, FIELD("StubQueue::_stub_buffer"));
	layout->interpreter_size = jvm_read(target, interpreter, FIELD("StubQueue::_buffer_limit"));
}

// Whether a -XX: option is on.
static bool has_flag(struct vm_structs *structs, const struct target *target, const char *name)
{
	uint64_t flag = vm_structs_static(structs, target, "JVMFlag::flags -"),
		 count = vm_structs_static(structs, target, "JVMFlag::numFlags -"),
		 size = SIZE("JVMFlag -"), name_at = PLACE("JVMFlag::_name -");
	for (uint64_t i = 0; i < count && i < FLAG_LIMIT; i++, flag += size) {
		OWNED(free)
		char *text =
			target_text(target, target_word(target, flag + name_at), FLAG_NAME_LIMIT);
		if (text && strcmp(text, name) == 0)
			return target_number(
				target, target_word(target, flag + PLACE("JVMFlag::_addr -")), 1);
	}
	return false;
}

static enum attach_result attach(const struct runtime_image *image, const struct target *target,
				 void *layout, void **ret_state)
{
	CLEANUP(vm_structs_deinit) struct vm_structs structs = { 0 };
	if (!vm_structs_read(image, target, &structs))
		return ATTACH_TOO_EARLY;
	OWNED(free) struct jvm *jvm = NEW(struct jvm);
	jvm->version = (uint32_t)vm_structs_static(&structs, target,
						   "Abstract_VM_Version::_vm_major_version");
	find_fields(&structs, jvm);
	find_code(&structs, target, &jvm->layout);
	// The interpreter is given room to spare, which it gives back once it has been generated.
	bool has_started = vm_structs_static(
		&structs, target,
		"vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)] SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]");
	// If it has ended meanwhile, its tables were cut short.
	if (!target_read(target, image->load_bias, &(char){ 0 }, 1))
		return ATTACH_TOO_EARLY;
	if (structs.missing ||
	    (jvm->version && (jvm->version < OLDEST_VERSION || jvm->version > NEWEST_VERSION)))
		return ATTACH_UNKNOWN_VERSION;
	if (!has_started || !jvm->version || !jvm->layout.interpreter_size)
		return ATTACH_TOO_EARLY;
	jvm->describes_all_code = has_flag(&structs, target, "DebugNonSafepoints");
	memcpy(layout, &jvm->layout, sizeof(jvm->layout));
	*ret_state = TAKE(jvm);
	return ATTACH_DONE;
}

static void forget(void *state)
{
	struct jvm *jvm = state;
	jvm_forget_methods(jvm);
	jvm_forget_blobs(jvm);
	jvm->cached_bytes = 0;
}

static void leave(void *state)
{
	forget(state);
	free(state);
}

static bool step(const void *layout, const struct target *target,
		 const struct unwind_registers *callee, struct frame_step *frame)
{
	return hotspot_take_step(layout, target, callee, frame);
}

static bool name_frames(void *state, const struct target *target, const struct frame_note *note,
			struct noted_frames *ret)
{
	struct jvm *jvm = state;
	if (jvm->cached_bytes > CACHE_LIMIT)
		forget(jvm);
	if (note->kind == HOTSPOT_BLOB)
		return jvm_name_blob(jvm, target, note, ret);
	const struct java_method *method =
		jvm_method(jvm, target, (struct method_key){ note->subject, note->check });
	if (method)
		array_push(&ret->all, java_frame(method, note->position - method->bytecodes));
	return method;
}

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.versions = "Java 11 to 25",
	.recognise = recognise,
	.attach = attach,
	.leave = leave,
	.forget = forget,
	.step = step,
	.name_frames = name_frames,
};
