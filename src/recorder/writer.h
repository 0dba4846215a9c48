// The recorder: a sink that writes a capture's events, samples, waits and calls into a recording.
//
// It works in one of two ways. For `record`, it writes one file, commits from time to time so that
// a crash loses little, and adds source lines in writer_finish(). For the agent, it builds each
// interval in a temporary database, and writer_cut() saves that as a file of its own. The flight
// recorder does the same, but takes the database with writer_cut_piece().
#pragma once

#include "base/array.h"
#include "base/user.h"
#include "model/counters.h"
#include "model/events.h"
#include "probe/probes.h"
#include "recorder/pieces.h"

struct writer;

// `user` may be NULL, and must outlive the writer. Without a `path`, it writes a series of files
// through writer_cut(), and is never committed or finished.
struct ember_error *writer_create(const char *path, const struct user *user,
				  const struct ember_capture_options *options, struct writer **ret);
void writer_destroy(struct writer *writer);

struct capture_sink writer_sink(struct writer *writer);
struct store *writer_store(const struct writer *writer);

// Has each call and exit shown to a trigger, which must outlive the writer.
void writer_set_trigger(struct writer *writer, struct trigger *trigger);

// Starts the recording's clock, unless an event already has, and notes what is being recorded.
// `probes` is NULL without any.
void writer_begin(struct writer *writer, const struct ember_capture_options *options,
		  struct source_array sources, const struct probes *probes, int64_t start_ns);
void writer_note_command(struct writer *writer, char *const argv[]);
// The last that was noted, as it is stored; or NULL.
const char *writer_command(const struct writer *writer);
// When the recording's clock started.
int64_t writer_origin_ns(const struct writer *writer);

// Gives frames the names that they still lack. That may read files, and so add to the counters.
void writer_name_frames(struct writer *writer);

// Saves everything so far, with each CPU's counters, as a recording that ends at `now_ns`. Call
// writer_name_frames() first.
struct ember_error *writer_commit(struct writer *writer, struct cpu_counters_array counters,
				  int64_t now_ns);

// After the last commit: adds the details of frames, and closes the file.
struct ember_error *writer_finish(struct writer *writer, ember_progress_callback *progress,
				  void *context);

// The cgroups that the file names so far. writer_add_label() attaches a label to one of them.
struct text_array writer_cgroups(struct writer *writer);
void writer_add_label(struct writer *writer, const char *cgroup, const char *name,
		      const char *value);

// Saves everything since writer_begin() to `path`. Call writer_begin() again afterwards, even if
// this fails. Keeps up to `symbol_budget` bytes of symbols for later files.
struct ember_error *writer_cut(struct writer *writer, const char *path,
			       struct cpu_counters_array counters, int64_t now_ns,
			       size_t symbol_budget);

// The same for a piece that has its end, and gets its image and its objects.
struct ember_error *writer_cut_piece(struct writer *writer, struct kept_piece *piece);

// Sets the counters of any recording.
void writer_store_counters(struct store *store, struct cpu_counters_array counters);
