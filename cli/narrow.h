// The options that narrow a recording.
#pragma once

#include "analysis/selection.h"
#include "options.h"

// clang-format off
#define NARROWING_OPTIONS(selection) \
	{ 0, "process", "ID", parse_id, &(selection).process_id, "only this process, which report shows as #ID" }, \
	{ 0, "subtree", "ID", parse_id, &(selection).subtree_id, "only this process and its descendants" }, \
	{ 'p', "pid", "PID[,PID]...", parse_pids, &(selection).pids, "only processes with these PIDs" }, \
	{ 0, "program", "NAME", parse_string, &(selection).program, "only this program" }, \
	{ 0, "from", "TIME", parse_time, &(selection).from_ns, "only from this long after the start, such as 1.5s" }, \
	{ 0, "to", "TIME", parse_duration, &(selection).to_ns, "only up to this long after the start" }
// clang-format on
