#include "base/path.h"

#include "base/memory.h"

char *path_join(const char *directory, const char *given)
{
	char *path = memory_resize(NULL, strlen(directory) + strlen(given) + sizeof("//"));
	char *end = stpcpy(path, given[0] == '/' || strcmp(directory, "/") == 0 ? "" : directory);
	bool is_real = true;
	for (size_t length; *given; given += length + (given[length] == '/')) {
		length = strcspn(given, "/");
		if (!length || (length == 1 && given[0] == '.'))
			continue;
		char *last_slash = is_real ? memrchr(path, '/', (size_t)(end - path)) : NULL;
		if (length == 2 && strncmp(given, "..", 2) == 0 && (last_slash || end == path)) {
			end = last_slash ?: path;
			continue;
		}
		is_real = false;
		*end++ = '/';
		end = mempcpy(end, given, length);
	}
	stpcpy(end, end == path ? "/" : "");
	return path;
}
