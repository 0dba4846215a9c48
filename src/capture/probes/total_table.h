// User space's side of the kernel's table of totals by key. bpf/totals.h says what is in it.
#pragma once

#include "base/array.h"
#include "bpf/totals.h"

struct skeleton;

struct total_entry {
	struct total_key key;
	struct total total;
};
DEFINE_ARRAY(total_entry_array, struct total_entry);

// Returns every entry as it is now. The caller frees the array.
struct total_entry_array total_table_read(const struct skeleton *skeleton);

// Has further calls go to new entries. Returns the generation of those.
uint32_t total_table_renew(struct skeleton *skeleton);

// A program may be about to add to an entry, so only one of a generation that ended a while ago may
// be removed.
void total_table_remove(const struct skeleton *skeleton, const struct total_key *key);
