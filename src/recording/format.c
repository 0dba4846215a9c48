#include "recording/format.h"

#include <errno.h>

#include "base/memory.h"

#define BUSY_TIMEOUT_MS 2000

int database_open(const char *path, int flags, sqlite3 **ret)
{
	OWNED(free) char *plain = string_format("%s%s", path[0] == '/' ? "" : "./", path);
	int result = sqlite3_open_v2(plain, ret, flags | SQLITE_OPEN_NOMUTEX, NULL);
	if (result == SQLITE_OK)
		sqlite3_busy_timeout(*ret, BUSY_TIMEOUT_MS);
	return result;
}

int database_errno(sqlite3 *database)
{
	return sqlite3_errcode(database) == SQLITE_FULL ? ENOSPC : sqlite3_system_errno(database) ?: EIO;
}
