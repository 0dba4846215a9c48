// PHP 8.1 to 8.5. The offsets are those of its headers, on any 64-bit machine.
#include "base/memory.h"
#include "runtime/php/step.h"
#include "runtime/runtime.h"
#include "unwind/cfi.h"

// The interpreter that holds all its handlers in execute_ex() is far larger than this. The others
// call compiled code, in frames that are not known.
#define HYBRID_LOOP_MINIMUM 4096

// A build names its binary interface in a text like these, which extensions must match. Thread-safe
// and debug builds have other endings.
// clang-format off
static const struct version {
	const char *interface;
	struct php_layout layout;
} versions[] = {
	{ "API20210902,NTS", { 488, 68, 72, 144, 152 } },
	{ "API20220829,NTS", { 488, 80, 88, 152, 160 } },
	{ "API20230831,NTS", { 488, 76, 80, 144, 152 } },
	{ "API20240924,NTS", { 488, 96, 104, 168, 176 } },
	{ "API20250925,NTS", { 512, 96, 104, 168, 176 } },
};
// clang-format on

static bool recognise(Elf *elf)
{
	return elf_defines(elf, "zend_execute_ex");
}

// Gives a zeroed symbol if that table does not define it.
static GElf_Sym find_symbol(Elf *elf, const char *table, const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = elf_find_section(elf, table);
	Elf_Data *symbols = gelf_getshdr(section, &header) ? elf_section_contents(section) : NULL;
	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
		if (symbol.st_shndx != SHN_UNDEF &&
		    strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name) == 0)
			return symbol;
	return (GElf_Sym){ 0 };
}

static const struct version *find_version(Elf *elf)
{
	const Elf_Data *texts = elf_section_contents(elf_find_section(elf, ".rodata"));
	const char *at = texts ? texts->d_buf : NULL, *end = at ? at + texts->d_size : NULL;
	for (; at && (at = memmem(at, (size_t)(end - at), "API20", strlen("API20"))); at++)
		for (const struct version *each = versions; each < versions + COUNT_OF(versions);
		     each++)
			if (strlen(each->interface) < (size_t)(end - at) &&
			    memcmp(at, each->interface, strlen(each->interface) + 1) == 0)
				return each;
	return NULL;
}

static void describe(Elf *elf, struct runtime_layout *ret)
{
	uint64_t globals = elf_dynamic_address(elf, "executor_globals");
	GElf_Sym loops[] = { find_symbol(elf, ".dynsym", "execute_ex"),
			     find_symbol(elf, ".symtab", "execute_ex.cold") };
	const struct version *version = globals && loops[0].st_size ? find_version(elf) : NULL;
	if (!version)
		return;

	struct php_layout layout = version->layout;
	layout.current_frame += globals;
	ret->kind = RUNTIME_PHP;
	memcpy(ret->own, &layout, sizeof(layout));
	for (size_t i = 0; i < COUNT_OF(loops); i++) {
		ret->loops[i].start = loops[i].st_value;
		ret->loops[i].size = loops[i].st_size;
	}
}

static int find_line(const uint8_t *lines, size_t size, int first_line, uint32_t position)
{
	(void)lines;
	(void)size;
	return position <= INT32_MAX && (int)position >= first_line ? (int)position : 0;
}

static char *label(const char *name, const char *file)
{
	if (strcmp(name, PHP_MAIN) == 0)
		return string_format(PHP_MAIN " %s", basename(file));

	// Before 8.4 a closure's name repeats its class's namespace. Since then it has its class's
	// name, and that of its function or file, inside its braces.
	const char *method = strstr(name, "::"), *closure = strstr(name, "{closure");
	if (!method || !closure || closure < method)
		return string_copy(name);
	return strcmp(closure, "{closure}") == 0
		       ? string_format("%.*s::{closure}", (int)(method - name), name)
		       : string_copy(closure);
}

// What is known of execute_ex() in one file, with link-time addresses.
struct loop_search {
	bool is_done;
	struct php_jit_layout layout;
};

static const struct object_state_type loop_search_type = { .size = sizeof(struct loop_search) };

// Keeps the rule of the largest frame, which is that of the function's body.
static void keep_largest(void *context, uint64_t address, const struct unwind_rule *rule)
{
	(void)address;
	struct unwind_rule *kept = context;
	bool is_plain = rule->kind == RULE_STEP && !rule->cfa_loaded && !rule->cfa_scale;
	if (is_plain && kept->cfa_base != REGISTER_FP && rule->cfa_base == REGISTER_SP &&
	    rule->cfa_offset > kept->cfa_offset)
		*kept = *rule;
	// With a frame pointer, registers are pushed after it has been set.
	if (is_plain && rule->cfa_base == REGISTER_FP)
		*kept = *rule;
}

static struct php_jit_layout find_loop(const struct runtime_image *image)
{
	struct php_jit_layout layout = { 0 };
	GElf_Sym loop = find_symbol(image->elf, ".dynsym", "execute_ex");
	GElf_Shdr text;
	if (loop.st_size < HYBRID_LOOP_MINIMUM ||
	    !gelf_getshdr(elf_find_section(image->elf, ".text"), &text))
		return layout;
	OWNED(cfi_destroy) struct cfi *cfi = cfi_create(image->object);
	cfi_rows(cfi, loop.st_value, loop.st_value + HYBRID_LOOP_MINIMUM,
		 &(struct row_sink){ .add = keep_largest, .context = &layout.loop_rule });
	layout.code_start = text.sh_addr;
	layout.code_size = layout.loop_rule.kind == RULE_STEP ? text.sh_size : 0;
	return layout;
}

// The steps need nothing that differs between versions, and check what they find.
static enum attach_result attach(const struct runtime_image *image, const struct target *target,
				 void *ret_layout, void **ret_state)
{
	(void)target;
	(void)ret_state;
	if (!PHP_KNOWS_GENERATED_CODE)
		return ATTACH_NOT_NEEDED;
	struct loop_search *search = object_state(image->object, &loop_search_type);
	if (!search->is_done)
		*search = (struct loop_search){ true, find_loop(image) };
	struct php_jit_layout layout = search->layout;
	layout.code_start += image->load_bias;
	memcpy(ret_layout, &layout, sizeof(layout));
	return ATTACH_DONE;
}

static bool step(const void *layout, const struct target *target,
		 const struct unwind_registers *callee, struct frame_step *frame)
{
	return php_take_step(layout, target, callee, frame);
}

// A compiled script's frame is hidden, since the interpreter's chain names it.
static bool name_frames(void *state, const struct target *target, const struct frame_note *note,
			struct noted_frames *ret)
{
	(void)state;
	(void)target;
	if (note->kind == PHP_NOTE_OF_PATTERN)
		array_push(&ret->all, (struct script_frame){ "[regular expression]", "", 0 });
	return true;
}

const struct runtime php_runtime = {
	.name = "PHP",
	.versions = "8.1 to 8.5 without thread safety",
	.recognise = recognise,
	.describe = describe,
	.find_line = find_line,
	.label = label,
	.attach = attach,
	.step = step,
	.name_frames = name_frames,
};
