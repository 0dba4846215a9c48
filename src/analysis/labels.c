#include "analysis/labels.h"

#include <ctype.h>

#include "base/ending.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/shell.h"
#include "base/text.h"
#include "model/redactor.h"

#define SCRIPT_PREVIEW 48
#define OPERAND_LIMIT 2
#define BUILD_SCRIPT_CRATE "build_script_"
#define SHELLS " sh bash dash zsh ksh ash "

// Whether `word` is one of the words of `list`, each of which has a space on both sides.
static bool is_among(const char *word, const char *list)
{
	size_t length = strlen(word);
	for (const char *found = list; length && (found = strstr(found + 1, word));)
		if (found[-1] == ' ' && found[length] == ' ')
			return true;
	return false;
}

static const char *file_name(const char *path)
{
	enum {
		SHORT_PATH = 16
	};
	bool is_kept_whole = !*basename(path) || (path[0] == '/' && strlen(path) <= SHORT_PATH);
	return is_kept_whole ? path : basename(path);
}

// gcc and clang pass code between their stages in files such as /tmp/ccGx31aB.s.
static bool is_temporary(const char *path)
{
	const char *name = basename(path);
	return path[0] == '/' && strncmp(name, "cc", 2) == 0 && strcspn(name, ".") == 8;
}

static bool is_source(const char *path)
{
	const char *dot = strrchr(file_name(path), '.');
	return dot && !is_temporary(path) &&
	       is_among(
		       dot + 1,
		       " c cc cpp cxx C m mm s S asm rs go java kt scala swift zig f f90 F90 hs ml cu py "
		       "js mjs ts rb pl sh y l proto tex ");
}

static bool takes_value(const char *option)
{
	return is_among(
		option,
		" -o -MF -MT -MQ -I -L -D -U -x -z -m -include -isystem -iquote -imultiarch -dumpdir "
		"-dumpbase -dumpbase-ext -main-file-name -plugin -dynamic-linker -soname -rpath -j -f -C "
		"-cp -classpath --class-path --module-path --add-opens --add-exports --add-modules ");
}

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

struct arguments {
	char *const *items;
	size_t count;
};

static const char *value_of(struct arguments arguments, const char *option)
{
	for (size_t i = 0; i + 1 < arguments.count; i++)
		if (strcmp(option, arguments.items[i] ?: "") == 0)
			return arguments.items[i + 1];
	return NULL;
}

// Returns the arguments that are neither options nor the values of known ones.
static struct text_array operands_of(struct arguments arguments)
{
	struct text_array operands = { 0 };
	for (size_t i = 0; i < arguments.count; i++) {
		const char *item = arguments.items[i];
		// A number after a short option is taken for its value, as in pytest -n 2.
		bool has_number = item[0] == '-' && strlen(item) == 2 && i + 2 < arguments.count &&
				  is_number(arguments.items[i + 1]);
		if (item[0] == '-')
			i += takes_value(item) || has_number;
		else if (*item && !is_temporary(item) && !strchr(item, '='))
			array_push(&operands, item);
	}
	return operands;
}

// The text of `sh -c SCRIPT`, with its runs of white space closed up.
static char *script_preview(const char *script)
{
	char *preview = memory_zeroed(SCRIPT_PREVIEW + 4 + sizeof("..."), 1);
	size_t length = 0;
	for (; *script && (length < SCRIPT_PREVIEW ||
			   ((*script & 0xc0) == 0x80 && length < SCRIPT_PREVIEW + 3));
	     script++) {
		bool is_space =
			isspace((unsigned char)*script) || (script[0] == '\\' && script[1] == '\n');
		if (!is_space)
			preview[length++] = *script;
		else if (length && preview[length - 1] != ' ')
			preview[length++] = ' ';
	}
	stpcpy(preview + length, *script ? "..." : "");
	return preview;
}

// Cargo gives every build script one name, and keeps each in a folder such as
// target/debug/build/serde-1f0c9a2b3d4e5f60. Returns the package, or NULL.
static char *cargo_package(const char *folder)
{
	enum {
		HASH_DIGITS = 16
	};
	const char *name = basename(folder), *dash = strrchr(name, '-');
	if (!dash || dash == name || strspn(dash + 1, "0123456789abcdef") != HASH_DIGITS ||
	    dash[1 + HASH_DIGITS])
		return NULL;
	return string_format("%.*s", (int)(dash - name), name);
}

static char *subject_by_operands(const char *program, struct arguments arguments);

// A build tool gives a shell one long command, whose beginning says nothing of the file that it
// makes. Returns the label of the first command in the script that has an -o, or NULL.
static char *label_inside_script(const char *script)
{
	OWNED(free) char *copy = string_copy(script);
	OWNED_ARRAY struct string_array words = { 0 };
	for (char *word, *rest = copy; (word = strsep(&rest, " \t\n"));) {
		bool ends_command = is_among(word, " && || ; | ");
		if (*word && !ends_command)
			array_push(&words, word);
		if ((!ends_command && rest) || !words.count)
			continue;
		const char *program = basename(words.items[0]);
		struct arguments arguments = { words.items + 1, words.count - 1 };
		// Anything else may be quoted text or the shell's own syntax, which is not parsed.
		if (words.items[0][0] == '/' && value_of(arguments, "-o")) {
			OWNED(free) char *subject = subject_by_operands(program, arguments);
			return string_format("%s %s", program, subject ?: "");
		}
		array_clear(&words);
	}
	return NULL;
}

// For programs that name their work with an option.
static char *subject_by_option(const char *program, struct arguments arguments)
{
	const char *value = value_of(arguments, "--crate-name");
	if (value && strncmp(value, BUILD_SCRIPT_CRATE, strlen(BUILD_SCRIPT_CRATE)) == 0) {
		OWNED(free) char *package = cargo_package(value_of(arguments, "--out-dir") ?: "");
		if (package)
			return string_format("%s (build script)", package);
	}
	if (value || (strcmp(program, "compile") == 0 && (value = value_of(arguments, "-p"))))
		return string_copy(value);
	if (strncmp(program, "python", 6) == 0 && (value = value_of(arguments, "-m")))
		return string_format("-m %s", value);

	bool runs_scripts = is_among(program, SHELLS) || strncmp(program, "python", 6) == 0;
	for (size_t i = 0; runs_scripts && i + 1 < arguments.count && arguments.items[i][0] == '-';
	     i++) {
		if (arguments.items[i][1] != '-' && strchr(arguments.items[i], 'c')) {
			const char *script = arguments.items[i + 1];
			OWNED(free)
			char *inside = strlen(script) > SCRIPT_PREVIEW ? label_inside_script(script)
								       : NULL;
			if (inside)
				return string_format("(%s)", inside);
			OWNED(free) char *preview = script_preview(script);
			return string_format("%s '%s'", arguments.items[i], preview);
		}
	}
	return NULL;
}

static char *subject_by_operands(const char *program, struct arguments arguments)
{
	OWNED_ARRAY struct text_array operands = operands_of(arguments);
	const char *source = NULL, *output = value_of(arguments, "-o");
	size_t sources = 0;
	array_each(operand, operands)
		if (is_source(*operand) && !sources++)
			source = *operand;

	// These take a verb, which says more than their output does.
	bool has_verb = is_among(program, " go cargo npm git docker ") && operands.count;
	if (output && !is_temporary(output) && sources != 1 && !has_verb)
		return string_copy(file_name(output));
	if (source)
		return string_format("%s%s", file_name(source), sources > 1 ? " ..." : "");

	if (is_among(program, " ld collect2 ld.bfd ld.gold ld.lld mold ") && operands.count)
		return string_copy("a.out");

	const char *directory =
		is_among(program, " make gmake ninja ") ? value_of(arguments, "-C") : NULL;
	char *subject = directory ? string_format("-C %s", directory) : NULL;
	for (size_t i = 0; i < operands.count && i < OPERAND_LIMIT; i++) {
		OWNED(free) char *preview = script_preview(file_name(operands.items[i]));
		string_append(&subject, "%s%s", subject ? " " : "", preview);
	}
	for (size_t i = 0;
	     !operands.count && !directory && i < arguments.count && i < OPERAND_LIMIT; i++) {
		OWNED(free) char *preview = script_preview(arguments.items[i]);
		string_append(&subject, "%s%s", subject ? " " : "", preview);
	}
	return subject;
}

char *label_from_arguments(const char *program, const char *path, char *const *items, size_t count)
{
	// A script's own arguments follow its interpreter's, and its path.
	size_t first = 1;
	for (size_t i = 1; i < count && i <= 2; i++)
		if (strcmp(items[i], path) == 0)
			first = i + 1;
	if (strncmp(program, "build-script-", strlen("build-script-")) == 0 &&
	    basename(path) > path) {
		OWNED(free)
		char *folder = string_format("%.*s", (int)(basename(path) - path - 1), path);
		OWNED(free) char *package = cargo_package(folder);
		if (package)
			return string_format("%s %s", program, package);
	}
	if (!items || first >= count)
		return string_copy(program);

	struct arguments arguments = { items + first, count - first };
	OWNED(free)
	char *subject =
		subject_by_option(program, arguments) ?: subject_by_operands(program, arguments);
	return subject ? string_format("%s %s", program, subject) : string_copy(program);
}

// Gives an array of strings that the result owns.
static json_t *parse_arguments(const struct process_tree *tree, uint32_t invocation,
			       struct string_array *ret)
{
	const char *text = tree->invocations.items[invocation].arguments;
	OWNED(free) char *redacted = tree->redactor ? redact_json(tree->redactor, text) : NULL;
	json_t *array = json_loads(redacted ?: text, 0, NULL);
	for (size_t i = 0; i < json_array_size(array); i++)
		array_push(ret, (char *)(json_string_value(json_array_get(array, i)) ?: ""));
	return array;
}

bool process_is_shell(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	OWNED_ARRAY struct string_array arguments = { 0 };
	OWNED(json_decref)
	json_t *owner = parse_arguments(tree, process->invocation, &arguments);
	// A script has its own name, and its interpreter as the first argument.
	return is_among(process->name, SHELLS) ||
	       (arguments.count && is_among(basename(arguments.items[0]), SHELLS));
}

static bool is_interpreter(const char *name)
{
	return strncmp(name, "python", 6) == 0 || is_among(name, " java node perl php ruby ");
}

bool process_is_interpreter(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	OWNED_ARRAY struct string_array arguments = { 0 };
	OWNED(json_decref) json_t *owner = parse_arguments(tree, process->invocation, &arguments);
	return is_interpreter(process->name) ||
	       (arguments.count && is_interpreter(basename(arguments.items[0])));
}

uint32_t process_given_jobs(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	const char *const options[] = { strcmp(process->name, "go") == 0 ? "-p" : "-j", "--jobs",
					"--parallel" };
	const char *text = tree->invocations.items[process->invocation].arguments;
	if (!strstr(text, "-j") && !strstr(text, "-p"))
		return 0;
	OWNED_ARRAY struct string_array arguments = { 0 };
	OWNED(json_decref) json_t *owner = parse_arguments(tree, process->invocation, &arguments);
	uint32_t jobs = 0;
	for (size_t i = 1; i < arguments.count; i++) {
		const char *next = i + 1 < arguments.count ? arguments.items[i + 1] : "";
		for (size_t k = 0; k < COUNT_OF(options); k++) {
			size_t length = strlen(options[k]);
			if (strncmp(arguments.items[i], options[k], length) != 0)
				continue;
			const char *rest = arguments.items[i] + length;
			const char *value = *rest ? rest + (*rest == '=') : next;
			if (is_number(value))
				jobs = (uint32_t)clamp(strtol(value, NULL, 10), 1, UINT16_MAX);
		}
	}
	return jobs;
}

char *process_title(const struct process_tree *tree, uint32_t id)
{
	const char *whole = tree->nodes.items[id].title;
	if (!*whole)
		return NULL;
	char *title = tree->redactor ? redact_line(tree->redactor, whole) : string_copy(whole);
	// PostgreSQL puts a connection's latest command after the client, "[local]" or
	// "HOST(PORT)".
	char *client_end = strncmp(title, "postgres: ", strlen("postgres: ")) == 0
				   ? strpbrk(title, "])")
				   : NULL;
	if (client_end)
		client_end[1] = '\0';
	return title;
}

char *process_label(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	if (*process->title && (process_is_forked(process) || process->began_earlier)) {
		char *title = process_title(tree, id);
		if (process_is_forked(process) &&
		    process->title == tree->nodes.items[process->parent].title)
			string_append(&title, " (forked)");
		return title;
	}
	const struct invocation *invocation = &tree->invocations.items[process->invocation];
	OWNED_ARRAY struct string_array arguments = { 0 };
	OWNED(json_decref) json_t *owner = parse_arguments(tree, process->invocation, &arguments);
	char *label = label_from_arguments(process->name, invocation->path, arguments.items,
					   arguments.count);
	if (process_is_forked(process))
		string_append(&label, " (forked)");
	return label;
}

char *process_command(const struct process_tree *tree, uint32_t id)
{
	return process_command_at(tree, id, INT64_MAX);
}

char *process_command_at(const struct process_tree *tree, uint32_t id, int64_t time_ns)
{
	const struct process_node *process = &tree->nodes.items[id];
	bool is_earlier = time_ns < process->exec_ns && process->earlier_invocation;
	OWNED_ARRAY struct string_array arguments = { 0 };
	OWNED_ARRAY ARRAY(char) line = { 0 };
	OWNED(json_decref)
	json_t *owner = parse_arguments(
		tree, is_earlier ? process->earlier_invocation : process->invocation, &arguments);
	if (!arguments.count)
		return string_copy(process->name);
	array_each(argument, arguments) {
		size_t length = strlen(*argument);
		*(char *)mempcpy(array_extend(&line, length + 1), *argument, length) = ' ';
	}
	array_last(&line) = '\0';
	return string_copy(line.items);
}

struct string_array process_arguments(const struct process_tree *tree, uint32_t id)
{
	OWNED_ARRAY struct string_array arguments = { 0 };
	OWNED(json_decref)
	json_t *owner = parse_arguments(tree, tree->nodes.items[id].invocation, &arguments);
	return redact_arguments(NULL, arguments.items, arguments.count);
}

// Decodes the digits at `*hex` up to those of a NUL, and moves past that.
static char *take_hex_string(const char **hex)
{
	struct char_array bytes = { 0 };
	do {
		char digits[3] = "";
		size_t length = strnlen(*hex, 2);
		memcpy(digits, *hex, length);
		*hex += length;
		array_push(&bytes, (char)strtoul(digits, NULL, 16));
	} while (array_last(&bytes));
	return bytes.items;
}

struct string_array process_exact_arguments(const struct process_tree *tree, uint32_t id)
{
	struct string_array arguments = process_arguments(tree, id);
	const char *hex = process_invocation(tree, id)->argument_bytes;
	for (size_t i = 0; *hex && i < arguments.count; i++) {
		OWNED(free) char *bytes = take_hex_string(&hex);
		OWNED(free) char *valid = text_valid(bytes);
		// They differ if a secret has been hidden.
		if (strcmp(valid, arguments.items[i]) == 0)
			SWAP(arguments.items[i], bytes);
	}
	if (!arguments.count)
		array_push(&arguments, string_copy(tree->nodes.items[id].name));
	return arguments;
}

char *process_shell_command(const struct process_tree *tree, uint32_t id)
{
	CLEANUP(strings_free) struct string_array words = process_exact_arguments(tree, id);
	return shell_command(words.items, words.count, SHELL_PORTABLE);
}

char *process_shell_line(const struct process_tree *tree, uint32_t id)
{
	CLEANUP(strings_free) struct string_array words = process_exact_arguments(tree, id);
	return shell_command(words.items, words.count, SHELL_ONE_LINE);
}

char *process_ending(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	const struct failed_exec *failed_exec = process_failed_exec(tree, id);
	if (failed_exec)
		return string_format("cannot exec %s: %s", failed_exec->path, failed_exec->error);
	if (process->still_running)
		return string_copy("still running");
	return describe_ending(process->exit_code, process->signal, process->core_dumped,
			       process->oom_killed);
}
