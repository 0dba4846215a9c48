// Writes the stream of a capture to a recording.
#pragma once

#include "base/array.h"
#include "base/user.h"
#include "model/counters.h"
#include "model/events.h"
#include "probe/probes.h"

struct writer;

// `user` may be NULL, and must outlive the writer. Without a `path`, it writes a series of files
// through writer_cut(), and is never committed or finished.
struct ember_error *writer_create(const char *path, const struct user *user,
				  const struct ember_capture_options *options, struct writer **ret);
void writer_destroy(struct writer *writer);

struct capture_sink writer_sink(struct writer *writer);
struct store *writer_store(const struct writer *writer);

// Starts the recording's clock, unless an event already has, and notes what is being recorded.
// `probes` is NULL without any.
void writer_begin(struct writer *writer, const struct ember_capture_options *options,
		  struct source_array sources, const struct probes *probes, int64_t start_ns);
void writer_note_command(struct writer *writer, char *const argv[]);

// Gives frames the names that they still lack. That may read files, and so add to the counters.
void writer_name_frames(struct writer *writer);

// After that, saves everything so far, with each CPU's counters, as a recording that
// ends at `now_ns`.
struct ember_error *writer_commit(struct writer *writer, struct cpu_counters_array counters,
				  int64_t now_ns);

// After the last commit: adds the details of frames, and closes the file.
struct ember_error *writer_finish(struct writer *writer, ember_progress_callback *progress,
				  void *context);

// The cgroups that the file names so far, and a way to say more of one.
struct text_array writer_cgroups(struct writer *writer);
void writer_add_label(struct writer *writer, const char *cgroup, const char *name,
		      const char *value);

// Saves what has come since writer_begin(), which is to be called next, whether or not that works.
// Keeps up to `symbol_budget` bytes of symbols for later files.
struct ember_error *writer_cut(struct writer *writer, const char *path,
			       struct cpu_counters_array counters, int64_t now_ns,
			       size_t symbol_budget);
