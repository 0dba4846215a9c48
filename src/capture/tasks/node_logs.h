// Removes the logs that Node leaves because of --jit.
//
// With --perf-basic-prof, V8 also opens an isolate-ADDRESS-PID-v8.log in the working directory, for
// the main thread and for each worker. NODE_OPTIONS accepts none of the flags that prevent it. So
// these files are unlinked as soon as they are noticed, and Node writes on to them unseen. A log
// that the process's own arguments ask for, as --prof does, is kept.
#pragma once

#include "base/user.h"
#include "model/events.h"

struct node_logs;

// Files are removed with the rights of `user`, who may be NULL and must outlive this. A log in our
// own working directory wakes `epoll_fd`.
struct node_logs *node_logs_create(const struct user *user, int epoll_fd);
// Looks for logs a last time.
void node_logs_destroy(struct node_logs *logs);

void node_logs_note(struct node_logs *logs, const struct event *event);

// Call this after the events so far have been noted.
void node_logs_sweep(struct node_logs *logs);
