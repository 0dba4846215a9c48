#include "capture/tasks/exec.h"

#include "base/memory.h"
#include "base/procfs.h"

void exec_storage_deinit(struct exec_storage *storage)
{
	free(storage->path);
	free(storage->directory);
	array_free(&storage->arguments);
	array_free(&storage->environment);
}

// Drops the strings of an exec whose record was lost.
static void begin_exec(struct thread *thread, uint64_t time_ns)
{
	if (thread->strings_ns != time_ns) {
		array_free(&thread->arguments);
		array_free(&thread->environment);
	}
	thread->strings_ns = time_ns;
}

void exec_add_strings(struct thread *thread, const struct strings_record *record, size_t size)
{
	begin_exec(thread, record->header.time_ns);
	struct char_array *strings =
		record->is_environment ? &thread->environment : &thread->arguments;
	size -= offsetof(struct strings_record, bytes);
	memcpy(array_extend(strings, size), record->bytes, size);
}

// `bytes` gets a NUL after a string that was cut short.
static struct string_list finish_strings(struct char_array *bytes, size_t expected_size)
{
	bool is_cut = bytes->count < expected_size;
	if (bytes->count && array_last(bytes))
		array_push(bytes, '\0');
	return (struct string_list){ bytes->items ?: "", bytes->count, is_cut };
}

char *path_from_components(const char *components, const char *end, bool is_cut)
{
	size_t size = (size_t)(end - components);
	char *directory = memory_resize(NULL, size + sizeof(".../"));
	char *out = stpcpy(directory, is_cut ? "..." : size ? "" : "/") + size;
	*out = '\0';
	// Each name gives up its NUL for a slash, and goes in front of the one before it.
	for (size_t length; components < end; components += length + 1) {
		length = strnlen(components, (size_t)(end - components) - 1);
		out -= length + 1;
		*out = '/';
		memcpy(out + 1, components, length);
	}
	return directory;
}

struct exec exec_from_record(const struct exec_record *record, size_t size, struct thread *thread,
			     const struct settings *settings, struct exec_storage *storage)
{
	struct exec exec = { .path = record->paths, .uid = record->uid, .error = record->error };
	if (exec.error)
		return exec;

	exec.directory = storage->directory =
		path_from_components(record->paths + strlen(record->paths) + 1,
				     (const char *)record + size, record->directory_cut);

	begin_exec(thread, record->header.time_ns);
	storage->arguments = TAKE(thread->arguments);
	storage->environment = TAKE(thread->environment);
	if (settings->with_arguments)
		exec.arguments = finish_strings(&storage->arguments, record->arguments_size);
	if (settings->with_environment)
		exec.environment = finish_strings(&storage->environment, record->environment_size);
	return exec;
}

static struct string_list read_strings(pid_t pid, const char *name, struct char_array *storage)
{
	*storage = procfs_read_list(pid, name);
	if (!storage->count)
		return (struct string_list){ 0 };
	(void)array_pop(storage);
	return finish_strings(storage, 0);
}

bool exec_from_procfs(pid_t pid, const struct settings *settings, struct exec_storage *storage,
		      struct exec *ret)
{
	storage->path = procfs_link(pid, "exe");
	if (!storage->path)
		return false;
	storage->directory = procfs_link(pid, "cwd");

	*ret = (struct exec){ .path = storage->path,
			      .directory = storage->directory,
			      .uid = (uint32_t)procfs_status(pid, "Uid"),
			      .is_earlier = true };
	if (settings->with_arguments)
		ret->arguments = read_strings(pid, "cmdline", &storage->arguments);
	if (settings->with_environment)
		ret->environment = read_strings(pid, "environ", &storage->environment);
	return true;
}

char *exec_program_name(const char *path, const char *task_name)
{
	const char *file_name = basename(path);
	return string_copy(strncmp(file_name, task_name, TASK_NAME_SIZE - 1) == 0 ? file_name
										  : task_name);
}

struct string_array string_list_split(struct string_list list)
{
	struct string_array strings = { 0 };
	for (size_t offset = 0; offset < list.size; offset += strlen(list.bytes + offset) + 1)
		array_push(&strings, (char *)list.bytes + offset);
	return strings;
}
