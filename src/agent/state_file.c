#include "agent/state_file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/memory.h"

#define NUMBER_LIMIT 8

struct ember_error *state_file_open(const char *folder, const char *name, int *ret_fd)
{
	OWNED(free) char *path = string_format("%s/%s.state", folder, name);
	*ret_fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	return *ret_fd < 0 ? error_errno("cannot write %s", path) : NULL;
}

bool state_file_read(int fd, uint64_t *numbers, size_t count)
{
	char text[32 * NUMBER_LIMIT] = "", *rest = text;
	uint64_t found[NUMBER_LIMIT];
	if (pread(fd, text, sizeof(text) - 1, 0) < 0)
		return false;
	for (size_t i = 0; i < count; i++) {
		const char *start = rest;
		found[i] = strtoull(start, &rest, 10);
		if (rest == start || found[i] >> 52)
			return false;
	}
	memcpy(numbers, found, count * sizeof(*numbers));
	return true;
}

bool state_file_write(int fd, const uint64_t *numbers, size_t count)
{
	OWNED(free) char *text = string_copy("");
	for (size_t i = 0; i < count; i++)
		string_append(&text, "%20" PRIu64 "%c", numbers[i], i + 1 < count ? ' ' : '\n');
	return pwrite(fd, text, strlen(text), 0) > 0;
}
