// Turns a capture's threads and lifecycle events into their public structures.
#pragma once

#include "model/events.h"

// The result points into the thread and its process.
struct ember_task live_task(const struct thread *thread);

// Calls the `event` callback, unless the event is of a kind that the program has not asked for.
void live_event_deliver(const struct event *event, const struct ember_callbacks *callbacks);
