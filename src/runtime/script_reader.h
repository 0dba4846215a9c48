// Reads an interpreter's frames from user space, with the same code as BPF does (bpf/script.h). The
// thread must stay blocked meanwhile, which the caller checks afterwards.
#pragma once

#include "runtime/script_codes.h"
#include "runtime/target.h"

struct script_request {
	const struct target *target;
	const struct runtime_layout *layout;
	uint16_t interpreter; // the number of that layout
	uint8_t slot;
	uint64_t load_bias, thread_pointer;
	const struct record_header *header; // of the sample
	struct script_codes *codes; // is told of each function
};

// Returns whether the stack could be read to its end.
bool script_reader_read(const struct script_request *request, struct script_stack_record *ret);
