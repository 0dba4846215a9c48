#include "analysis/rerun.h"

#include "analysis/labels.h"
#include "base/memory.h"
#include "base/shell.h"
#include "base/text.h"

// The kernel follows #! up to five times, and each adds an interpreter and perhaps an option.
#define INTERPRETER_WORDS 10

// Such a path meant something only to the process itself, as after fexecve().
static bool is_usable(const char *path)
{
	static const char *const own[] = { "/dev/fd/", "/proc/", "/memfd:" };
	for (size_t i = 0; i < COUNT_OF(own); i++)
		if (strncmp(path, own[i], strlen(own[i])) == 0)
			return false;
	return *path;
}

// Whether the arguments begin with the path of the program, or with that of a script's interpreter.
static bool names_its_program(const char *path, struct string_array arguments)
{
	if (!strchr(arguments.items[0], '/'))
		return false;
	for (size_t i = 0; i < arguments.count && i <= INTERPRETER_WORDS; i++) {
		OWNED(free) char *valid = text_valid(arguments.items[i]);
		if (strcmp(valid, path) == 0)
			return true;
	}
	return false;
}

// What has to stand before the arguments for a shell to find the program.
static char *program_prefix(const char *recorded, struct string_array arguments)
{
	if (!is_usable(recorded) || names_its_program(recorded, arguments))
		return string_copy("");

	// Unlike exec, a shell would search PATH for a bare name, or take it for an option.
	OWNED(free) char *original = text_original(recorded);
	bool needs_dot = !strchr(original, '/') || original[0] == '-';
	OWNED(free) char *path = string_format("%s%s", needs_dot ? "./" : "", original);
	char *name = strrchr(path, '/') + 1;
	if (strcmp(name, arguments.items[0]) == 0) {
		*name = '\0';
		return shell_command(&path, 1, SHELL_PORTABLE);
	}

	// dash cannot choose argv[0], and neither can env before coreutils 9.5.
	OWNED(free) char *word = shell_word(path, SHELL_PORTABLE);
	OWNED(free) char *script = string_format("exec -a \"$0\" %s \"$@\"", word);
	OWNED(free) char *quoted = shell_word(script, SHELL_PORTABLE);
	return string_format("bash -c %s ", quoted);
}

char *process_rerun_prefix(const struct process_tree *tree, uint32_t id)
{
	const struct invocation *invocation = process_invocation(tree, id);
	CLEANUP(strings_free) struct string_array arguments = process_exact_arguments(tree, id);
	OWNED(free) char *program = program_prefix(invocation->path, arguments);
	if (invocation->directory[0] != '/')
		return TAKE(program);
	OWNED(free) char *directory = text_original(invocation->directory);
	OWNED(free) char *word = shell_word(directory, SHELL_PORTABLE);
	return string_format("cd %s && %s", word, program);
}

char *process_rerun_command(const struct process_tree *tree, uint32_t id)
{
	OWNED(free) char *prefix = process_rerun_prefix(tree, id);
	OWNED(free) char *command = process_shell_command(tree, id);
	return string_format("%s%s", prefix, command);
}

// A recording has the exact bytes of arguments, but not those of paths.
static bool is_guessed(const char *path)
{
	OWNED(free) char *original = text_original(path);
	return strcmp(original, path) != 0;
}

static bool has_hidden_secret(const struct process_tree *tree, uint32_t id)
{
	CLEANUP(strings_free) struct string_array arguments = process_arguments(tree, id);
	array_each(argument, arguments)
		if (strstr(*argument, "[redacted]"))
			return true;
	return false;
}

const char *process_rerun_caveat(const struct process_tree *tree, uint32_t id)
{
	const struct invocation *invocation = process_invocation(tree, id);
	if (!*invocation->arguments)
		return "Its arguments were not recorded.";
	if (invocation->is_cut)
		return "The end of its arguments may be missing.";
	if (process_is_forked(&tree->nodes.items[id]))
		return "It was only forked, so this is its parent's command.";
	if (has_hidden_secret(tree, id))
		return "Secrets in its arguments were redacted.";
	if (invocation->directory[0] != '/')
		return "Its directory is not known.";
	if (invocation->is_earlier)
		return "It was already running, and may have changed its arguments or directory.";
	if (!is_usable(invocation->path))
		return "The path of its program is not known.";
	if (is_guessed(invocation->directory) || is_guessed(invocation->path))
		return "A \\x in its directory or path was taken for a byte that is not UTF-8.";
	return NULL;
}
