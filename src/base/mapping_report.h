#pragma once

#include <stdint.h>

// What the kernel says of an executable mapping, in a perf record or in /proc.
struct mapping_report {
	uint32_t pid;
	int64_t time_ns;
	uint64_t start, end, file_offset;
	uint64_t device, inode;
	uint64_t generation; // 0 if unknown
	const char *path; // as the process sees it
};
