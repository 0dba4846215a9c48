#include "capture/tasks/exec.h"

#include "base/memory.h"
#include "base/procfs.h"

void exec_storage_deinit(struct exec_storage *storage)
{
	free(storage->path);
	free(storage->directory);
	arrfree(storage->arguments);
	arrfree(storage->environment);
}

// Drops the strings of an exec whose record was lost.
static void begin_exec(struct thread *thread, uint64_t time_ns)
{
	if (thread->strings_ns != time_ns) {
		arrfree(thread->arguments);
		arrfree(thread->environment);
	}
	thread->strings_ns = time_ns;
}

void exec_add_strings(struct thread *thread, const struct strings_record *record, size_t size)
{
	begin_exec(thread, record->header.time_ns);
	char **strings = record->is_environment ? &thread->environment : &thread->arguments;
	size -= offsetof(struct strings_record, bytes);
	memcpy(arraddnptr(*strings, size), record->bytes, size);
}

// `bytes` is an array, which gets a NUL after a string that was cut short.
static struct string_list finish_strings(char **bytes, size_t expected_size)
{
	bool is_cut = arrlenu(*bytes) < expected_size;
	if (arrlen(*bytes) && arrlast(*bytes))
		arrput(*bytes, '\0');
	return (struct string_list){ *bytes ?: "", arrlenu(*bytes), is_cut };
}

char *path_from_components(const char *components, const char *end, bool is_cut)
{
	OWNED_ARRAY char **names = string_list_split(
		(struct string_list){ .bytes = components, .size = (size_t)(end - components) });
	char *directory = memory_zeroed((size_t)(end - components) + sizeof(".../"), 1);
	char *out = stpcpy(directory, is_cut ? "..." : names ? "" : "/");
	while (arrlen(names))
		out = stpcpy(stpcpy(out, "/"), arrpop(names));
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

static struct string_list read_strings(pid_t pid, const char *name, char **storage)
{
	*storage = procfs_read("/proc/%d/%s", pid, name);
	if (!*storage)
		return (struct string_list){ 0 };
	(void)arrpop(*storage);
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

char **string_list_split(struct string_list list)
{
	char **strings = NULL;
	for (size_t offset = 0; offset < list.size; offset += strlen(list.bytes + offset) + 1)
		arrput(strings, (char *)list.bytes + offset);
	return strings;
}
