// The flight recorder: keeps only the latest stretch of a capture, and writes that at the end.
//
// The capture is cut into pieces, as the agent cuts it into intervals. Each is a small recording
// that stands alone, and they are all in memory. The oldest is dropped once the others cover the
// stretch, so what is kept does not grow with time, and nothing touches the disk until the end.
//
//   dropped  │  kept                            │ after │
//   ·· ·· ·· │ ▪▪ ▪▪ ▪▪ ▪▪ ▪▪ ▪▪ ▪▪ ▪▪ ▪▪ ▪▪ ▪▪ ▲ ▪▪ ▪▪ │
//                                            trigger
//
// At the end, the pieces are merged. Only whole ones are used, so counters and costs are exact, and
// the recording begins up to a piece sooner than was asked. Each piece holds on to the files that
// its frames are in, which then give their source lines as they do for any recording.
#pragma once

#include "capture/capture.h"
#include "recorder/writer.h"

struct flight;

// Checks that `path` can be written. `user` and `trigger` must outlive the flight.
struct ember_error *flight_create(const char *path, const struct user *user,
				  const struct ember_capture_options *options,
				  struct trigger *trigger, struct flight **ret);
void flight_destroy(struct flight *flight);

// Where the recording will go.
struct store *flight_store(const struct flight *flight);

// Ends the writer's piece if that is due, and drops those that are no longer wanted. Call it after
// each poll of the capture.
struct ember_error *flight_advance(struct flight *flight, struct capture *capture,
				   struct writer *writer);

// Whether the memory is used up by what has come since the trigger, so that it is time to end.
bool flight_is_full(const struct flight *flight);

// Ends the last piece, once the capture has stopped at `end_ns`.
struct ember_error *flight_stop(struct flight *flight, struct capture *capture,
				struct writer *writer, int64_t end_ns);

// Of the pieces that are kept.
struct cpu_counters_array flight_counters(const struct flight *flight);

// After flight_stop(): writes the recording, and closes it. `command` may be NULL.
struct ember_error *flight_write(struct flight *flight, const char *command,
				 ember_progress_callback *progress, void *context);
