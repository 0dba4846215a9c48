// syscall:NAME is a system call, given by its name, a glob or its number. Without tracefs a kernel
// does not name its system calls, so they come from syscalls.txt, which is built in.
#include <ctype.h>
#include <string.h>

#include "base/embed.h"
#include "base/memory.h"
#include "probe/code/arch.h"
#include "probe/constants.h"
#include "probe/sites/finder.h"
#include "probe/socket_address.h"
#include "probe/spec/parser.h"
#include "probe/types/btf_types.h"
#include "probe/types/convention.h"

EMBED(syscall_table, "src/probe/sites/syscalls.txt");

// The commonest types are known here, which spares most traces the reading of BTF.
static struct ember_error *find_type(struct finder *finder, const char *name, struct type **ret)
{
	static const struct {
		const char *name;
		uint8_t size;
		bool is_signed;
	} integers[] = {
		{ "char", 1, true },	      { "unsigned char", 1, false },
		{ "umode_t", 2, false },      { "int", 4, true },
		{ "unsigned int", 4, false }, { "pid_t", 4, true },
		{ "long", 8, true },	      { "unsigned long", 8, false },
		{ "size_t", 8, false },	      { "loff_t", 8, true },
		{ "off_t", 8, true },	      { "key_serial_t", 4, true },
		{ "mqd_t", 4, true },	      { "qid_t", 4, false },
		{ "rwf_t", 4, true },	      { "aio_context_t", 8, false },
		{ "key_t", 4, true },	      { "timer_t", 4, true },
	};
	for (size_t i = 0; i < COUNT_OF(integers); i++) {
		if (strcmp(name, integers[i].name) == 0) {
			*ret = type_new(&finder->pool, TYPE_INTEGER, integers[i].size,
					string_copy(name));
			(*ret)->is_signed = integers[i].is_signed;
			(*ret)->is_character = i == 0;
			return NULL;
		}
	}
	if (strcmp(name, "void") == 0) {
		*ret = type_void(&finder->pool);
		return NULL;
	}
	TRY(btf_types_load(finder->kernel_types));
	*ret = btf_types_find(finder->kernel_types, name);
	return NULL;
}

static char usual_format(const char *name, const struct type *type)
{
	static const char *const in_hexadecimal[] = { "*flag*", "*flg",	  "*mask", "prot",
						      "addr",	"*_addr", "start", "brk",
						      "newsp",	"tls",	  "arg",   "cmd" };
	for (size_t i = 0; i < COUNT_OF(in_hexadecimal) && type->kind == TYPE_INTEGER; i++)
		if (pattern_matches(in_hexadecimal[i], name))
			return 'x';
	if (strcmp(type->name, "umode_t") == 0)
		return 'o';
	return pattern_matches("*dfd", name) ? 'f' : '\0';
}

// Reads "const char *buf[count]", and leaves the name in brackets for later.
static struct ember_error *declare_parameter(struct finder *finder, char *text,
					     struct parameter *ret, const char **ret_count)
{
	char *rest = text;
	strsep(&rest, "[");
	*ret_count = strsep(&rest, "]");

	char *stars = strchr(text, '*'),
	     *name = (stars ? strrchr(text, '*') : strrchr(text, ' ')) + 1;
	ret->name = string_copy(name);
	size_t depth = stars ? (size_t)(name - stars) : 0;
	(stars ?: name)[-1] = '\0';

	bool is_const = strncmp(text, "const ", strlen("const ")) == 0;
	TRY(find_type(finder, text + (is_const ? strlen("const ") : 0), &ret->type));
	if (is_const)
		ret->type = type_const(&finder->pool, ret->type);
	while (depth--)
		ret->type = type_pointer(&finder->pool, ret->type);
	ret->is_output = ret->type->kind == TYPE_POINTER && !is_const;
	ret->format = usual_format(ret->name, ret->type);
	return NULL;
}

// `text` is what follows the opening parenthesis.
static struct ember_error *declare(struct finder *finder, char *text, struct function *function)
{
	const char *counts[SYSCALL_ARGUMENTS] = { 0 };
	char *list = strsep(&text, ")");
	for (char *each; *list && (each = strsep(&list, ","));) {
		array_push(&function->parameters, (struct parameter){});
		TRY(declare_parameter(finder, each + (*each == ' '),
				      &array_last(&function->parameters),
				      &counts[function->parameters.count - 1]));
		if (!list)
			break;
	}
	for (size_t i = 0; i < function->parameters.count; i++) {
		struct parameter *parameter = &function->parameters.items[i];
		parameter->is_counted = counts[i];
		parameter->constants = constants_of(function->symbol, parameter->name);
		parameter->is_sized_address = type_points_to_socket_address(parameter->type);
		for (unsigned j = 0; counts[i] && j < function->parameters.count; j++)
			if (strcmp(counts[i], function->parameters.items[j].name) == 0)
				parameter->counted_by = j;
	}

	bool returns = !strstr(text, "never");
	function->is_typed = true;
	function->no_return = returns ? NULL : "does not return";
	function->result.type = returns ? type_long(&finder->pool) : type_void(&finder->pool);
	function->result.format = strstr(text, "address") ? 'x' : 0;
	return NULL;
}

static void place(struct function *function, struct type_pointer_array *pool)
{
	function_complete(function, pool);
	if (function->parameters.count > SYSCALL_ARGUMENTS)
		array_resize(&function->parameters, SYSCALL_ARGUMENTS);
	for (size_t i = 0; i < function->parameters.count; i++)
		convention_add_register(&function->parameters.items[i].place,
					arch_conventions.syscall_registers[i], 0,
					function->parameters.items[i].type->size);
	convention_add_register(&function->result.place, REGISTER_RESULT, 0, sizeof(long));
}

static struct function *add_call(const char *name, const char *number,
				 struct function_pointer_array *functions)
{
	struct function *function =
		function_create(&syscall_site, name, string_format("syscall:%s", name));
	function->position = strtoull(number, NULL, 10);
	array_push(functions, function);
	return function;
}

static struct ember_error *parse(struct parser *parser, struct spec *spec)
{
	return parser_take_function(parser, spec, "the name of a system call");
}

static struct ember_error *find(struct finder *finder, const struct spec *spec,
				struct nearest *nearest, struct function_pointer_array *ret)
{
	const char *pattern = spec->function;
	OWNED(free) char *table = string_copy(syscall_table);
	char *rest = table;
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		const char *numbers[] = { strsep(&line, " "), strsep(&line, " ") };
		const char *number = numbers[arch_conventions.syscall_column],
			   *name = strsep(&line, "(");
		if (numbers[0][0] == '#' || !isdigit((unsigned char)*number))
			continue;
		if (!pattern_matches(pattern, name) && strcmp(pattern, number) != 0) {
			nearest_consider(nearest, name);
			continue;
		}
		struct function *function = add_call(name, number, ret);
		TRY(declare(finder, line, function));
		place(function, &finder->pool);
	}

	// One that is newer than the table can be given by its number.
	bool is_number = !pattern[strspn(pattern, "0123456789")];
	if (!ret->count && is_number && strtoull(pattern, NULL, 10) < SYSCALL_NUMBER_LIMIT)
		place(add_call(pattern, pattern, ret), &finder->pool);
	return ret->count ? NULL : site_no_match(spec, nearest, "the kernel", "system call", NULL);
}

static bool is_same_site(const struct function *a, const struct function *b)
{
	return a->position == b->position;
}

const struct site_ops syscall_site = {
	.kind = SITE_SYSCALL,
	.word = "syscall",
	.parse = parse,
	.wildcard_for = site_wildcard_for_name,
	.find = find,
	.is_same_site = is_same_site,
	.is_listed_by_default = true,
	.returns_errno = true,
	.shows_untyped_arguments = true,
	.always_sees_return = true,
};
