// The names that a JIT compiler has given to the code of one process. It writes them to a perf map
// (/tmp/perf-PID.map) or to a jitdump.
//
// An address may be used again for other code, so the files are read as they grow, and a name is
// looked up by address and by time.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Opens a process's two files. The first two return a descriptor, or -1 with errno set.
struct jit_files {
	int (*open_map)(struct jit_files *files);
	int (*open_dump)(struct jit_files *files); // which is read in place of the map
	void (*destroy)(struct jit_files *files);
};

struct jit_owner {
	struct jit_files *files; // taken over
	uid_t uid;
	int64_t start_ns; // of its program. An older map is another process's.
	int64_t clock_offset_ns; // how far its clock is ahead of ours, in another time namespace
};

struct jit_names;

struct jit_names *jit_names_create(struct jit_owner owner);
void jit_names_destroy(struct jit_names *names);

// What has no name of its own keeps the one that it had in the parent, at the time of the fork.
void jit_names_inherit(struct jit_names *names, struct jit_names *parent, int64_t fork_ns);

// Reads what has been written since the last time.
void jit_names_refresh(struct jit_names *names);

// Does that for the last time, when the program has ended, and lets go of the files.
void jit_names_finish(struct jit_names *names);
bool jit_names_are_finished(const struct jit_names *names);

// The name of the code that was at `address` at that time, or NULL if there is none or it could be
// either of two. Equal names have equal addresses, and last as long as `names`. The answer may
// change, since a jitdump is written late, and Java's map only at the end.
const char *jit_names_find(struct jit_names *names, uint64_t address, int64_t time_ns);

// Why there are no names, or no more of them; or NULL.
const char *jit_names_problem(const struct jit_names *names);

// Whether the process has begun a map or a dump. Looks for one, but does not read it.
bool jit_names_have_file(struct jit_names *names);
