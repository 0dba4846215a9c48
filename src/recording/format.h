// What marks a SQLite database as a recording.
#pragma once

#include <sqlite3.h>

#include "base/error.h"

#define RECORDING_APPLICATION_ID 0x454d4252 // "EMBR"
#define RECORDING_FORMAT_VERSION 2

DEFINE_OWNED(sqlite3 *, sqlite3_close_v2)
DEFINE_OWNED(sqlite3_stmt *, sqlite3_finalize)

// Opens the database at `path`, which is never taken for a URI or for ":memory:". Gives a handle
// even on failure, for its error message.
int database_open(const char *path, int flags, sqlite3 **ret);

// The errno value nearest to the last failure of `database`.
int database_errno(sqlite3 *database);
