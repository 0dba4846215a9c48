// SPDX-License-Identifier: MIT OR GPL-2.0-only
#pragma once

#include <linux/bpf.h>

#define MAX_FRAMES 64
#define MAX_SAMPLES 400

struct taken {
	long kernel_id, kernel_size, user_size, located_size;
	struct bpf_stack_build_id located[8];
	__u64 kernel[MAX_FRAMES], user[MAX_FRAMES];
};

struct results {
	__u64 count;
	struct taken taken[MAX_SAMPLES];
};
