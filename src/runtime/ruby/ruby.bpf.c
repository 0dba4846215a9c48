// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bpf/script.h"

__noinline int ruby_begin(uint32_t lane)
{
	return !script_get(lane);
}

__noinline int ruby_read(uint32_t lane)
{
	return script_get(lane) ? SCRIPT_ENDED : SCRIPT_UNREADABLE;
}

__noinline int ruby_step(uint32_t lane, uint32_t number)
{
	OPAQUE(lane);
	OPAQUE(number);
	return false;
}
