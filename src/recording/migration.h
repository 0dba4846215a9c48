// Brings a recording of an earlier format version up to the current one.
//
// A migration says how to work out each table that has changed, as a query on the old tables. That
// one description is used in two ways. A reader puts the queries in temporary views, which hide the
// file's own tables of the same names, so the file is neither copied nor changed and may be
// read-only. `symbolize`, which is about to write, stores their results in place of the old tables.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Both give SQL, which the caller frees, or NULL if the version is the current one.

// Makes a connection see the current format.
char *migration_for_reading(int64_t version);

// Changes the file. It must run within a transaction, so that the file is never half of each.
char *migration_for_writing(int64_t version);

// Names each table that the migration fills, as `index` counts from 0, and then gives NULL.
const char *migration_table(int64_t version, size_t index);
