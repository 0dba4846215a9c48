// Writes what tasks did to files.
//
// A build opens the same headers thousands of times. So a path with the state that its file was in
// is stored once, and each access is a row of a few small numbers.
#pragma once

#include "model/events.h"
#include "recording/store.h"

struct stored_file {
	int64_t path_id;
	struct file_state state;
};

// Zeroed, it is ready for a new recording.
struct access_writer {
	MAP(struct { struct stored_file key; }) files; // a row's id is its position plus one
};

void access_writer_add(struct access_writer *writer, struct store *store,
		       const struct file_access *access, uint32_t thread, int64_t origin_ns);
void access_writer_clear(struct access_writer *writer);
