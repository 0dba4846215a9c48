// Learns V8's layout from the constants that it exports for debuggers, whose names begin with
// "v8dbg_". They leave out a few fields, which are found from their neighbours. Only versions in
// which those have been checked are accepted.
#include <gelf.h>

#include "base/memory.h"
#include "runtime/v8/engine.h"
#include "runtime/v8/step.h"

#define PREFIX "v8dbg_"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define WORD 8

struct constants {
	const struct runtime_image *image;
	const struct target *target;
	TEXT_MAP(PAIR(const char *, uint64_t)) addresses;
	GElf_Sym bytecode_sizes;
	bool is_incomplete;
};

// A field's constant is "class_CLASS__FIELD__TYPE", and a type's "type_CLASS__NAME". The last part
// changes between versions, and is left out.
static void add_constant(struct constants *constants, const char *name, uint64_t address)
{
	OWNED(free) char *key = string_copy(name);
	char *end = strstr(key, "__");
	if (end && strncmp(key, "class_", strlen("class_")) == 0)
		end = strstr(end + 2, "__");
	if (end)
		*end = '\0';
	map_obtain(&constants->addresses, key)->value = address + constants->image->load_bias;
}

static void read_symbols(struct constants *constants, const char *section_name)
{
	Elf *elf = constants->image->elf;
	Elf_Scn *section = elf_find_section(elf, section_name);
	Elf_Data *symbols = section ? elf_section_contents(section) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;
	if (!symbols || !gelf_getshdr(section, &header))
		return;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx
					   ? elf_strptr(elf, header.sh_link, symbol.st_name)
					   : NULL;
		if (name && strncmp(name, PREFIX, strlen(PREFIX)) == 0)
			add_constant(constants, name + strlen(PREFIX), symbol.st_value);
		else if (name && strcmp(name, BYTECODE_SIZES) == 0)
			constants->bytecode_sizes = symbol;
	}
}

static uint16_t optional(const struct constants *constants, const char *name, int otherwise)
{
	uint64_t address = map_get(&constants->addresses, name);
	return address ? (uint16_t)target_number(constants->target, address, sizeof(int32_t))
		       : (uint16_t)otherwise;
}

static uint16_t needed(struct constants *constants, const char *name)
{
	constants->is_incomplete |= !map_has(&constants->addresses, name);
	return optional(constants, name, 0);
}

// Such as 1103 for 11.3.
static uint64_t read_version(const struct runtime_image *image, const struct target *target)
{
	uint64_t major = elf_dynamic_address(image->elf, "_ZN2v88internal7Version6major_E"),
		 minor = elf_dynamic_address(image->elf, "_ZN2v88internal7Version6minor_E");
	return major && minor ? 100 * target_number(target, image->load_bias + major, 4) +
					target_number(target, image->load_bias + minor, 4)
			      : 0;
}

static bool is_known(uint64_t version)
{
	static const uint64_t versions[] = { 1103, 1204, 1306, 1401, 1406 };
	for (size_t i = 0; i < COUNT_OF(versions); i++)
		if (version == versions[i])
			return true;
	return false;
}

// What the code here takes for granted. A build that compresses its pointers differs.
static bool has_usual_shape(struct constants *constants)
{
	static const struct {
		const char *name;
		int value;
	} usual[] = {
		{ "TaggedSize", WORD },
		{ "SmiShiftSize", 31 },
		{ "HeapObjectTag", 1 },
		{ "CodeKindFieldMask", 15 },
		{ "CodeKindFieldShift", 0 },
		{ "StringRepresentationMask", 7 },
		{ "OneByteStringTag", 8 },
		{ "off_fp_context", -V8_FRAME_TYPE },
		{ "off_fp_function", -V8_FRAME_FUNCTION },
		{ "off_fp_bytecode_array", -V8_FRAME_BYTECODE },
		{ "off_fp_bytecode_offset", -V8_FRAME_BYTECODE_OFFSET },
	};
	for (size_t i = 0; i < COUNT_OF(usual); i++)
		if (needed(constants, usual[i].name) != (uint16_t)usual[i].value)
			return false;
	return true;
}

#define NEEDED(name) needed(constants, name)
#define OPTIONAL(name, otherwise) optional(constants, name, otherwise)

static void find_types(struct constants *constants, struct v8_layout *layout)
{
	layout->regexp_frame = OPTIONAL("frametype_IrregexpFrame", 0);
	map_each(constant, constants->addresses)
		if (strncmp(constant->key, "frametype_", strlen("frametype_")) == 0 &&
		    strstr(constant->key, "Wasm"))
			layout->wasm_frames |= 1ULL << (NEEDED(constant->key) & 63);
	layout->wasm_frames &= ~1ULL;

	// Constructors of classes, arrays and promises have types that follow that of a function.
	layout->first_function_type = OPTIONAL("FirstJSFunctionType", NEEDED("type_JSFunction"));
	layout->last_function_type =
		OPTIONAL("LastJSFunctionType", layout->first_function_type + 15);
	layout->first_nonstring_type = NEEDED("FirstNonstringType");
	layout->shared_type = NEEDED("type_SharedFunctionInfo");
	layout->shared_wrapper_type = OPTIONAL("type_SharedFunctionInfoWrapper", 0);
	layout->script_type = NEEDED("type_Script");
	layout->scope_type = NEEDED("type_ScopeInfo");
	layout->bytecode_type = NEEDED("type_BytecodeArray");
	layout->code_type = NEEDED("type_Code");
	layout->stream_type = NEEDED("type_InstructionStream");
	layout->bytes_type = NEEDED("type_ByteArray");
	layout->trusted_bytes_type = OPTIONAL("type_TrustedByteArray", layout->bytes_type);
}

static void find_function_fields(struct constants *constants, struct v8_layout *layout)
{
	layout->map_type = NEEDED("class_Map__instance_type");
	layout->function_shared = NEEDED("class_JSFunction__shared");
	layout->shared_data = OPTIONAL("class_SharedFunctionInfo__function_data", WORD);
	layout->shared_scope = NEEDED("class_SharedFunctionInfo__name_or_scope_info");
	layout->shared_literal_id = NEEDED("class_SharedFunctionInfo__flags") + 4;
	// In Node 20, a debugger or coverage puts a DebugInfo in the place of a function's script.
	layout->shared_script = OPTIONAL("class_SharedFunctionInfo__script_or_debug_info", 0);
	if (layout->shared_script) {
		layout->debug_info_type = NEEDED("type_DebugInfo");
		layout->debug_info_script = 3 * WORD;
	} else {
		layout->shared_script = NEEDED("class_SharedFunctionInfo__script");
	}

	layout->script_source = NEEDED("class_Script__source");
	layout->script_name = NEEDED("class_Script__name");
	layout->script_line_offset = layout->script_name + WORD;
	layout->script_id = NEEDED("class_Script__line_ends") + WORD;
	layout->scope_local_count = NEEDED("scopeinfo_idx_ncontextlocals");
	layout->scope_first_local = NEEDED("scopeinfo_idx_first_vars");

	layout->string_length = NEEDED("class_String__length");
	layout->string_characters = NEEDED("class_SeqOneByteString__chars");
	layout->string_first = NEEDED("class_ConsString__first");
	layout->string_second = NEEDED("class_ConsString__second");
	layout->string_parent = NEEDED("class_SlicedString__parent");
	layout->string_offset = NEEDED("class_SlicedString__offset");
	layout->string_actual = NEEDED("class_ThinString__actual");
	layout->string_resource = NEEDED("class_ExternalString__resource");
	layout->array_length = NEEDED("class_FixedArrayBase__length");
	layout->array_items = NEEDED("class_FixedArray__data");
}

// Where a constant is optional, the default is Node 20's, or that of the versions that lack it.
static void find_code_fields(struct constants *constants, struct v8_layout *layout)
{
	layout->bytecode_start = NEEDED("class_BytecodeArray__data");
	layout->bytecode_positions = OPTIONAL("class_BytecodeArray__wrapper", 3 * WORD) + WORD;
	layout->code_data = OPTIONAL("class_Code__deoptimization_data", WORD);
	layout->code_positions = layout->code_data + WORD;
	layout->code_stream = OPTIONAL("class_Code__instruction_stream", 4 * WORD);
	layout->code_start = OPTIONAL("class_Code__instruction_start", 5 * WORD);
	layout->code_flags = OPTIONAL("class_Code__flags", 6 * WORD);
	layout->code_size = OPTIONAL("class_Code__instruction_size", 7 * WORD);
	layout->baseline_kind = NEEDED("CodeKindBaseline");

	layout->optimised_shared = OPTIONAL("DeoptimizationDataWrappedSharedFunctionInfoIndex", 0)

					   ?: NEEDED("DeoptimizationDataSharedFunctionInfoIndex");
	layout->optimised_literals = NEEDED("DeoptimizationDataLiteralArrayIndex");
	layout->optimised_inlinings = NEEDED("DeoptimizationDataInliningPositionsIndex");
}

bool v8_describe(const struct runtime_image *image, const struct target *target,
		 struct v8_engine *ret)
{
	if (!is_known(read_version(image, target)))
		return false;
	struct constants constants = { .image = image, .target = target };
	read_symbols(&constants, ".dynsym");
	if (!constants.bytecode_sizes.st_size)
		read_symbols(&constants, ".symtab");
	bool is_usual = has_usual_shape(&constants);
	find_types(&constants, &ret->layout);
	find_function_fields(&constants, &ret->layout);
	find_code_fields(&constants, &ret->layout);
	map_free(&constants.addresses);
	if (!is_usual || constants.is_incomplete)
		return false;
	v8_copy(target, image->load_bias + constants.bytecode_sizes.st_value,
		constants.bytecode_sizes.st_size, &ret->bytecode_sizes);
	return true;
}
