// Finds out what the kernel supports by trying: each test loads and attaches the smallest program
// of its kind, and takes it out again. They return 0 or a negative errno value.
#pragma once

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>

int feature_test_raw_tracepoint(void);
int feature_test_tracepoint(const char *name);
int feature_test_kprobe(void);
int feature_test_uprobe(void);
int feature_test_fentry(void);

// Opens a sampling event on this thread, and attaches a program to it.
int feature_test_event(struct perf_event_attr attributes);
int feature_test_cookies(void);
int feature_test_sleeping_uprobe(void);
int feature_test_uprobe_multi(bool is_bound);
