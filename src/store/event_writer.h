// Stores the lifecycle of processes and threads.
#pragma once

#include "capture/events.h"
#include "store/store.h"

struct event_writer;

// Times are stored relative to `origin_ns`.
struct event_writer *event_writer_create(struct store *store, int64_t origin_ns);
void event_writer_destroy(struct event_writer *writer);

void event_writer_add(struct event_writer *writer, const struct event *event);

// Writes the processes and threads that have changed. Call it before each commit.
void event_writer_flush(struct event_writer *writer);
