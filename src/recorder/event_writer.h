// Writes processes, threads and their execs into a recording, from a capture's events. Changes to a
// process or thread are kept in memory until it ends or the next flush.
//
// The agent spreads one capture over a series of files. A task that is carried over is written to a
// later file only once it does something there, with its ancestors and its last exec.
#pragma once

#include "base/array.h"
#include "model/events.h"
#include "model/redactor.h"
#include "recording/store.h"

struct event_writer;

// What is remembered of each process's last exec, for later files.
enum exec_memory {
	EXECS_FORGOTTEN,
	EXECS_BRIEF, // without environments and very long arguments
	EXECS_WHOLE, // and a forked process has its parent's, in case it outlives that
};

// `redactor` may be NULL.
struct event_writer *event_writer_create(struct store *store, struct redactor *redactor,
					 enum exec_memory memory);
void event_writer_destroy(struct event_writer *writer);

// Begins a file, whose times are relative to `origin_ns`.
void event_writer_begin(struct event_writer *writer, int64_t origin_ns);

void event_writer_add(struct event_writer *writer, const struct event *event);

// The id of the thread's row; 0 for the idle task.
uint32_t event_writer_thread(struct event_writer *writer, const struct thread *thread);

// The same for a thread that woke another and has gone since; 0 unless it is in this file.
uint32_t event_writer_gone_waker(const struct event_writer *writer, uint64_t thread_id);

// Writes the processes and threads that have changed. Call it before each commit.
void event_writer_flush(struct event_writer *writer);

// The cgroups that the file names so far.
struct text_array event_writer_cgroups(const struct event_writer *writer);
