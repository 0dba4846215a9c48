// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Is put in front of the programs of probes and execs for a second build of them, which serves the
// captures that take no stacks.
//
// A setting keeps the verifier from following a call, but libbpf still links in all that the call
// could reach, and the kernel makes several passes over that before it drops it. The unwinder is
// three quarters of a probe's program, so here its calls are taken out while compiling.
#pragma once

#include "bpf/tracer.h"

#define call_send_stack(lane, now) ((void)0)
#define mappings_note_branches(lane, entries, size, limit) ((void)0)
#define mappings_finish(lane) true
#define file_describe(place, task, vma, is_urgent) ((void)(place), (void)(vma))
