// The files that recorded code runs from, by the kernel's ids for them (bpf/file_records.h), and
// the object that stands for each. No file is kept open: see job_file.h for how they are read.
#pragma once

#include "bpf/file_records.h"
#include "capture/loader/programs.h"
#include "model/events.h"

struct files;

// With `wants_lines`, objects will be asked for their DWARF after the capture has gone.
struct ember_error *files_create(struct programs *programs, bool wants_lines, struct files **ret);
void files_destroy(struct files *files);

// Says, for the objects that outlive the capture, that no process of the job is left.
void files_note_end_of_job(struct files *files);

void files_describe(struct files *files, const struct file_record *record, size_t size);

// The object in a mapping that a thread has just been seen to have, or NULL for generated code.
struct object *files_find_mapped(struct files *files, const struct thread *thread,
				 const struct code_range *range);

// Makes the object for a process's generated code. `parent` is that of the process that it is a
// copy of, or NULL.
struct object *files_create_generated_code(struct files *files, const struct process *process,
					   const struct object *parent);

// The object of a file id, for a table that the kernel will keep. Returns NULL if the id is
// unknown, or if the file could not be read but a later try may succeed.
struct object *files_find_for_good(struct files *files, uint64_t id);

// Forgets files that have gone unused, if there are many. Call it about once a second.
void files_trim(struct files *files);

void files_read_counters(const struct files *files, struct cpu_counters *counters);
