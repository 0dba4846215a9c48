// The options that narrow a recording.
#pragma once

#include "analysis/selection.h"
#include "options.h"

#define METRIC_HELP \
	"what to count: an event, off-cpu, wakers, calls, call-time or call:ITEM (the first event)"

// clang-format off
#define PERIOD_OPTIONS(period) \
	{ 0, "since", "WHEN", parse_moment, &(period).since_ns, "read the agent's folder from this time, such as 03:10, '2026-01-31 03:10' or 15m" }, \
	{ 0, "until", "WHEN", parse_moment, &(period).until_ns, "read the agent's folder up to this time" }

#define NARROWING_OPTIONS(selection) \
	PERIOD_OPTIONS((selection).period), \
	{ 0, "metric", "METRIC", parse_string, &(selection).metric, METRIC_HELP }, \
	{ 0, "process", "ID", parse_id, &(selection).process_id, "only this process, which report shows as #ID" }, \
	{ 0, "subtree", "ID", parse_id, &(selection).subtree_id, "only this process and its descendants" }, \
	{ 'p', "pid", "PID[,PID]...", parse_pids, &(selection).pids, "only processes with these PIDs" }, \
	{ 0, "program", "NAME", parse_string, &(selection).program, "only this program" }, \
	{ 0, "thread", "THREAD", parse_string, &(selection).thread, "only these threads: a TID, a pattern such as 'worker-*', main or busy" }, \
	{ 0, "from", "TIME", parse_time, &(selection).from_ns, "only from this long after the start, such as 1.5s" }, \
	{ 0, "to", "TIME", parse_duration, &(selection).to_ns, "only up to this long after the start" }
// clang-format on
