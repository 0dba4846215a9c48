// Turns the kernel's record of what a task did to a file into the model's `struct file_access`.
#pragma once

#include "model/events.h"

// Calls the sink once, or for a file that was opened to be both read and written, twice. Returns
// how many times that was.
unsigned accesses_deliver(const struct access_record *record, const struct thread *thread,
			  const struct capture_sink *sink);
