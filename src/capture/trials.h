// Loads and attaches the smallest program of each kind. These return 0 or a negative errno value.
#pragma once

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>

int trial_raw_tracepoint(void);
int trial_kprobe(void);
int trial_uprobe(void);
int trial_fentry(void);

// Opens a sampling event on this thread, and attaches a program to it.
int trial_event(struct perf_event_attr attributes);
int trial_cookies(void);
int trial_sleeping_uprobe(void);
int trial_uprobe_set(bool is_bound);
