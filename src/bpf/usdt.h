// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How the BPF program finds the arguments of a USDT probe.
//
// A probe that was inlined has several sites, and the compiler has put the arguments somewhere else
// at each. So a site has an operand for each argument. The program works those out first, and puts
// argument N where a plan looks for register N. One plan then serves all the sites.
#pragma once

#include "bpf/records.h"

// As many as <sys/sdt.h> can write.
#define USDT_ARGUMENT_LIMIT 12
#define USDT_SITE_LIMIT 65535
#define NO_REGISTER 0xff

// It stands for number + base + (index << scale), or for the memory at that address.
struct operand {
	int64_t number;
	uint8_t base, index; // registers, or NO_REGISTER
	uint8_t scale;
	uint8_t index_bits; // how many of the index's count: 32 or 64
	bool is_index_signed;
	bool is_thread_local; // the thread pointer is added too
	bool is_in_memory;
	uint8_t shift; // the value begins at this bit, as in %ah
	uint8_t size; // in bytes, or 0 if the argument cannot be read at this site
	bool is_signed;
};

// The cookie of a site's breakpoint has its number in the map of these, which counts from 1.
struct usdt_site {
	uint32_t probe; // the first
	uint32_t operand_count;
	struct operand operands[USDT_ARGUMENT_LIMIT];
};
