// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bpf/script.h"

__noinline int v8_step(uint32_t lane, uint32_t number)
{
	OPAQUE(lane);
	OPAQUE(number);
	return false;
}
