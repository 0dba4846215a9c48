// usdt:PATH[PROVIDER:NAME] is a place that a program's author has marked for tracers. It is found
// in the file's notes (object/usdt_notes.h), which give each argument a size and a sign, and no
// more of a type. All the sites of one name make one function; bpf/usdt.h says how they share its
// plan.
#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "object/usdt_notes.h"
#include "object/variables.h"
#include "probe/code/operand.h"
#include "probe/sites/finder.h"
#include "probe/spec/parser.h"
#include "probe/types/convention.h"

static struct ember_error *parse(struct parser *parser, struct spec *spec)
{
	size_t length;
	TRY(site_parse_path(parser, spec, "[PROVIDER:NAME], as in usdt:python3[python:gc__start]",
			    &length));
	spec->function = parser_take_text(parser, length);
	if (!spec->function)
		return parser_expected(parser, "the name of a probe");
	return parser_take(parser, "]") ? NULL : parser_expected(parser, "]");
}

// The provider may be left out. DTrace and many manuals write a dash for two underscores.
static char *whole_pattern(const char *given)
{
	char *pattern = string_copy(strchr(given, ':') ? "" : "*:");
	for (bool is_in_set = false; *given; given++) {
		is_in_set = *given == '[' || (is_in_set && *given != ']');
		if (*given == '-' && !is_in_set)
			string_append(&pattern, "__");
		else if (*given != ' ')
			string_append(&pattern, "%c", *given);
	}
	return pattern;
}

// One probe of a file, while its notes are gathered.
struct gathered {
	const char *key; // the function's symbol
	struct function *function;
	ARRAY(struct usdt_argument_array) sites; // in the order of the function's marks
};

struct search {
	struct user_file *file;
	Elf *elf;
	bool sees_no_start; // the breakpoints go only into processes that have loaded the file
	TEXT_MAP(struct gathered) probes;
	TEXT_MAP(PAIR(const char *, uint64_t))
	variables; // their addresses, or 0 for those not found
	MAP(PAIR(uint64_t, struct function *)) by_position;
};

static bool find_variable(void *context, const char *name, uint64_t *ret)
{
	struct search *search = context;
	if (!map_has(&search->variables, name))
		map_set(&search->variables, name,
			variable_find(search->file->object, name, ret) ? *ret : 0);
	return (*ret = map_get(&search->variables, name));
}

static const char *locate_semaphore(const struct search *search, uint64_t address, uint64_t *ret)
{
	enum semaphore_place place = usdt_semaphore_locate(search->elf, address, ret);
	if (place == SEMAPHORE_NOT_IN_FILE)
		return "has a semaphore outside the file's writable data, where the kernel cannot set it";
	if (place == SEMAPHORE_MAPPED_TWICE && !search->sees_no_start)
		return "has its semaphore in a page that is mapped twice, so the kernel would set the wrong copy as the file is loaded (use -p PID --no-children once it is, or link with -z separate-loadable-segments)";
	return NULL;
}

static void add_site(struct search *search, struct gathered *probe, const struct usdt_note *note)
{
	struct function *function = probe->function;
	const struct object *object = search->file->object;
	struct mark mark = { 0 };
	uint8_t code[8];
	// The linker may have dropped the code of a note, or merged it with that of another.
	if (!object_file_offset(object, note->address, &mark.position) || !note->address ||
	    map_get(&search->by_position, mark.position) == function)
		return;
	map_set(&search->by_position, mark.position, function);
	// A breakpoint in the middle of an instruction would change what the program does.
	if (!arch_is_nop(code, object_read(object, mark.position, code, sizeof(code))))
		function->obstacle = "has a note that does not lead to a nop";
	if (note->semaphore && !function->obstacle)
		function->obstacle = locate_semaphore(search, note->semaphore, &mark.semaphore);
	array_push(&function->marks, mark);
	array_push(&probe->sites,
		   operands_read(note->arguments, &(struct operand_context){
							  note->address, find_variable, search }));
}

static struct type *type_of(struct type_pointer_array *pool, const struct usdt_argument *argument)
{
	uint32_t size = argument->size;
	if (argument->is_float && (size == sizeof(float) || size == sizeof(double)))
		return type_new(pool, TYPE_FLOAT, size,
				string_copy(size == sizeof(float) ? "float" : "double"));
	bool is_integer =
		!argument->is_float && (usdt_argument_is_word(argument) ||
					(size == sizeof(__int128) && argument->is_signed));
	struct type *type = type_new(pool, TYPE_INTEGER, is_integer ? size : 1,
				     string_format("%sint%u_t", argument->is_signed ? "" : "u",
						   is_integer ? 8 * size : 8));
	type->is_signed = argument->is_signed;
	return is_integer ? type : type_array(pool, type, size);
}

// How much the sign of a site's integer matters, where it is widened to 64 bits. No type holds both
// a negative number and the largest unsigned ones. A constant has the least say in that, because
// its type is rarely the one that its author had in mind.
enum say {
	SAY_NONE,
	SAY_OF_SMALL_UNSIGNED,
	SAY_OF_NEGATIVE_CONSTANT,
	SAY_OF_HUGE_CONSTANT,
	SAY_OF_SIGNED,
	SAY_OF_WIDE_UNSIGNED,
};

static enum say say_in_sign(const struct usdt_argument *argument)
{
	const struct operand *operand = &argument->operand;
	bool is_constant = operand->base == NO_REGISTER && !operand->is_in_memory;
	if (is_constant && operand->number >= 0)
		return SAY_NONE;
	if (argument->is_signed)
		return is_constant ? SAY_OF_NEGATIVE_CONSTANT : SAY_OF_SIGNED;
	if (argument->size < sizeof(uint64_t))
		return SAY_OF_SMALL_UNSIGNED;
	return is_constant ? SAY_OF_HUGE_CONSTANT : SAY_OF_WIDE_UNSIGNED;
}

// Sites may disagree, as when one passes the constant 0 for a size_t. Integers are then widened to
// 64 bits. Returns false for any other difference.
static bool agree(struct usdt_argument *common, const struct usdt_argument *other)
{
	if (common->size == other->size && common->is_signed == other->is_signed &&
	    common->is_float == other->is_float)
		return true;
	if (common->is_float || other->is_float || !usdt_argument_is_word(common) ||
	    !usdt_argument_is_word(other))
		return false;
	common->size = sizeof(uint64_t);
	return true;
}

// Adds the next parameter, and its operand at each site. Returns false if no site has one.
static bool add_parameter(const struct gathered *probe, struct type_pointer_array *pool)
{
	struct function *function = probe->function;
	size_t number = function->parameters.count, readable = 0;
	struct usdt_argument common = { 0 };
	enum say most_say = SAY_NONE;
	const char *gap = NULL;
	for (size_t i = 0; i < probe->sites.count; i++) {
		if (number >= probe->sites.items[i].count)
			continue;
		const struct usdt_argument *argument = &probe->sites.items[i].items[number];
		common = common.size ? common : *argument;
		gap = gap ?: argument->gap;
		if (!agree(&common, argument) || argument->gap)
			continue;
		function->marks.items[i].operands[number] = argument->operand;
		readable++;
		if (say_in_sign(argument) > most_say) {
			most_say = say_in_sign(argument);
			common.is_signed = argument->is_signed;
		}
	}
	if (!common.size)
		return false;

	struct parameter parameter = { .name = string_format("arg%zu", number),
				       .type = type_of(pool, &common) };
	parameter.place.is_reference = readable && !usdt_argument_is_word(&common);
	if (readable)
		convention_add_register(
			&parameter.place, (unsigned)number, 0,
			common.size < WORD && usdt_argument_is_word(&common) ? common.size : WORD);
	else
		parameter.place.gap = gap ?: "differs in type from site to site";
	if (readable && readable < probe->sites.count)
		function->remark =
			"has an argument that cannot be read at some of its sites, and is unknown there";
	array_push(&function->parameters, parameter);
	return true;
}

static void finish(struct gathered *probe, struct type_pointer_array *pool)
{
	struct function *function = probe->function;
	while (add_parameter(probe, pool))
		;
	if (!function->marks.count)
		function->obstacle = "is only in code that the linker has dropped";
	site_complete_point(function, pool);
	array_each(arguments, probe->sites)
		array_free(arguments);
	array_free(&probe->sites);
}

static struct ember_error *find_in_file(struct finder *finder, struct user_file *file,
					const struct spec *spec, struct nearest *nearest,
					struct function_pointer_array *ret)
{
	OWNED(elf_end) Elf *elf = elf_open(file->object->fd);
	OWNED_ARRAY struct usdt_note_array notes = usdt_notes_read(elf);
	OWNED(free) char *pattern = whole_pattern(spec->function);
	struct search search = { file, elf,
				 .sees_no_start = finder->options->no_children && file->is_mapped };
	if (!notes.count)
		return error_new(
			ENOENT,
			"%s has no USDT probes; it may have been built without them, but uprobe: needs none",
			file->object->path);
	array_each(note, notes) {
		OWNED(free) char *name = string_format("%s:%s", note->provider, note->name);
		if (!pattern_matches(pattern, name) && strcmp(spec->function, name) != 0) {
			nearest_consider(nearest, strchr(spec->function, ':') ? name : note->name);
			continue;
		}
		struct gathered *probe = map_obtain(&search.probes, name);
		if (!probe->function) {
			probe->function = function_create(
				&usdt_site, name, string_format("usdt:%s[%s]", spec->path, name));
			probe->function->file = file;
			array_push(ret, probe->function);
		}
		add_site(&search, probe, note);
	}
	map_each(probe, search.probes)
		finish(probe, &finder->pool);
	map_free(&search.probes);
	map_free(&search.variables);
	map_free(&search.by_position);
	return NULL;
}

static struct ember_error *find(struct finder *finder, const struct spec *spec,
				struct nearest *nearest, struct function_pointer_array *ret)
{
	return finder_search_files(finder, spec, find_in_file, "USDT probe", nearest, ret);
}

static bool is_same_site(const struct function *a, const struct function *b)
{
	return a->file == b->file && strcmp(a->symbol, b->symbol) == 0;
}

const struct site_ops usdt_site = {
	.kind = SITE_USDT,
	.word = "usdt",
	.parse = parse,
	.wildcard_for = site_wildcard_for_path,
	.find = find,
	.is_same_site = is_same_site,
	.is_point = true,
};
