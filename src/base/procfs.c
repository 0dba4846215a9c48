#include "base/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/sysmacros.h>

#include "base/memory.h"

static struct char_array read_bytes(const char *path)
{
	char buffer[16384];
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	OWNED_ARRAY struct char_array bytes = { 0 };
	ssize_t size;
	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		memcpy(array_extend(&bytes, (size_t)size), buffer, (size_t)size);
	array_push(&bytes, '\0');
	if (size < 0)
		array_free(&bytes);
	return TAKE(bytes);
}

char *procfs_read(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return read_bytes(path).items;
}

struct char_array procfs_read_list(pid_t pid, const char *name)
{
	OWNED(free) char *path = string_format("/proc/%d/%s", pid, name);
	return read_bytes(path);
}

uint64_t procfs_perf_limit(const char *name, uint64_t otherwise)
{
	OWNED(free) char *text = procfs_read("/proc/sys/kernel/perf_event_%s", name);
	return text ? strtoull(text, NULL, 10) : otherwise;
}

bool cpu_list_has(const char *list, size_t cpu)
{
	for (char *end; list && *list >= '0' && *list <= '9'; list = *end == ',' ? end + 1 : NULL) {
		unsigned long first = strtoul(list, &end, 10),
			      last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}

char *procfs_link(pid_t pid, const char *name)
{
	char target[PATH_MAX];
	OWNED(free) char *path = string_format("/proc/%d/%s", pid, name);
	ssize_t length = readlink(path, target, sizeof(target));
	return length < 0 ? NULL : string_format("%.*s", (int)length, target);
}

uint64_t procfs_status(pid_t pid, const char *field)
{
	OWNED(free) char *status = procfs_read("/proc/%d/status", pid);
	OWNED(free) char *label = string_format("\n%s:", field);
	const char *line = status ? strstr(status, label) : NULL;
	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static struct pid_array list_numbers(const char *path)
{
	struct pid_array numbers = { 0 };
	OWNED(closedir) DIR *directory = opendir(path);
	if (!directory)
		return (struct pid_array){ 0 };
	for (const struct dirent *entry; (entry = readdir(directory));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
		if (number > 0)
			array_push(&numbers, number);
	}
	return numbers;
}

struct pid_array procfs_processes(void)
{
	return list_numbers("/proc");
}

struct pid_array procfs_threads(pid_t pid)
{
	OWNED(free) char *path = string_format("/proc/%d/task", pid);
	return list_numbers(path);
}

pid_t procfs_live_thread(pid_t pid)
{
	OWNED_ARRAY struct pid_array threads = procfs_threads(pid);
	array_each(tid, threads) {
		OWNED(free) char *program = procfs_link(*tid, "exe");
		if (program)
			return *tid;
	}
	return pid;
}

// A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH".
static bool parse_code_mapping(char *line, struct mapping_report *report)
{
	report->start = strtoull(line, &line, 16);
	report->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < 6 || line[3] != 'x')
		return false;
	report->file_offset = strtoull(line + 5, &line, 16);
	unsigned major = (unsigned)strtoul(line, &line, 16);
	unsigned minor = (unsigned)strtoul(line + 1, &line, 16);
	report->device = makedev(major, minor);
	report->inode = strtoull(line, &line, 10);
	report->path = line + strspn(line, " ");
	return true;
}

void procfs_each_code_mapping(pid_t pid, void (*visit)(void *, const struct mapping_report *),
			      void *context)
{
	OWNED(free) char *maps = procfs_read("/proc/%d/maps", pid);
	struct mapping_report report = { .pid = (uint32_t)pid };
	char *rest = maps;
	for (char *line; (line = strsep(&rest, "\n")) && *line;)
		if (parse_code_mapping(line, &report))
			visit(context, &report);
}
