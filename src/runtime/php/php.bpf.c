// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bpf/script.h"

__noinline int php_begin(uint32_t lane)
{
	return !script_get(lane);
}

__noinline int php_read(uint32_t lane)
{
	return script_get(lane) ? SCRIPT_ENDED : SCRIPT_UNREADABLE;
}
