// Puts a stack together from the kernel's records of it, and passes it to the sink as a sample.
//
// The BPF program can unwind only through files whose tables are loaded. When it meets one that is
// not, it hands the walk over. Say that a new program is sampled in libc's read(), called from its
// own main(). The program has libc's table but not the new one's, so it sends:
//
//   RECORD_STACK_PIECE   each 4 KiB of the stack above main()'s frame
//   RECORD_MAPPINGS      where the words of those pieces point, and where read() is
//   RECORD_COLD_SAMPLE   the frames so far, read() and main(), and the registers in main()
//
// The assembler builds the table, finishes the walk from the pieces, and gives the table to the
// kernel. So the first sample of a program is as whole as the thousandth, and only costs more.
// Later ones come as a RECORD_SAMPLE, with all of their frames.
#pragma once

#include "base/array.h"
#include "capture/loader/programs.h"
#include "capture/tasks/processes.h"

struct stack_assembler;

// `counters` has an item for each possible CPU.
struct stack_assembler *
stack_assembler_create(struct programs *programs, struct processes *processes, struct files *files,
		       const struct capture_sink *sink, struct cpu_counters_array counters,
		       const struct settings *settings, struct source_array sources);
void stack_assembler_destroy(struct stack_assembler *assembler);

// Takes a stack, or a record that comes ahead of one.
void stack_assembler_handle(struct stack_assembler *assembler, const struct record_header *header,
			    size_t size);

// Looks for an interpreter in a process that was already running, so that even its first stack has
// interpreted frames. Its mappings must have been sent.
void stack_assembler_meet(struct stack_assembler *assembler, const struct process *process);

// Does a little work that may spare the kernel a handover. Returns false if there is none.
bool stack_assembler_work_ahead(struct stack_assembler *assembler);

// Lets go of what was needed only for a while. Call it about once a second.
void stack_assembler_trim(struct stack_assembler *assembler);
