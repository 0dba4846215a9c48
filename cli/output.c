#include "output.h"

#include <fcntl.h>
#include <string.h>

#include "base/user.h"

const char *sudo_user(void)
{
	const char *uid = getenv("SUDO_UID");
	return geteuid() == 0 && uid && *uid ? uid : NULL;
}

struct ember_error *output_open(const char *path, const char *user_name, mode_t mode, FILE **ret)
{
	if (!path || strcmp(path, "-") == 0) {
		*ret = stdout;
		return NULL;
	}

	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(user_name, &user));
	WITH_RIGHTS_OF(user);
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
	*ret = fd < 0 ? NULL : fdopen(fd, "w");
	return *ret ? NULL : error_errno("cannot write %s", path);
}

struct ember_error *output_close(FILE *out, const char *path)
{
	bool failed = ferror(out);
	failed |= (out == stdout ? fflush(out) : fclose(out)) != 0;
	return failed ? error_errno("cannot write %s", out == stdout ? "the output" : path) : NULL;
}
