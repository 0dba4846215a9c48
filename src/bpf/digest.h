// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The hash with which the BPF programs identify files, pieces of stack and interpreted functions.
// It is fast, and not cryptographic.
#pragma once

#include "unwind/rule.h"

// Mixes a word into a 64-bit hash. Zeros leave a digest of zero as it is.
SHARED_INLINE uint64_t digest_add(uint64_t digest, uint64_t word)
{
	digest = (digest ^ word) * 0x9e3779b97f4a7c15;
	return digest ^ digest >> 29;
}
