// Reads the next piece of a job's file for the fetcher. A burst opens the file, reads up to
// BURST_SIZE and closes it, so that it is open for as short a time as possible. While it is open,
// nothing is done that could wait for another thread or for memory.
#pragma once

#include "capture/files/spool.h"

#define BURST_SIZE MIB

struct burst {
	struct byte_range
		range; // what was read, which is nothing if the disk has yet to deliver it
	bool has_delayed_flush; // see job_file_give_back()
};

// Reads into a buffer of BURST_SIZE, and makes the file's `copy` if it has none. Only with
// `may_block` does it wait for the disk. Returns 0 or an errno, as job_file_borrow() does.
int burst_read(const struct file_finder *finder, struct spooled_file *file, bool may_block,
	       void *buffer, struct burst *ret);
