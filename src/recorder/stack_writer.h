// Writes stacks into a recording. A sample's addresses go in, and the id of a row comes out. Stacks
// are stored as a tree, so those with the same callers share rows, and a frame that has been seen
// before costs only lookups.
//
// A new frame of a file gets its function's name at once, from the symbol table, so that it
// survives a crash. Lines and inlined calls cost far more, so they wait until the profiled program
// has finished. Frames of the kernel and of generated code are named later too: see kernel_frames.h
// and jit_frames.h.
#pragma once

#include "model/events.h"
#include "object/debuginfod.h"
#include "recorder/pieces.h"
#include "recording/store.h"

struct stack_writer;

// Kernel frames are named even without `with_names`, since no other machine could.
struct stack_writer *stack_writer_create(struct store *store, bool with_names);
void stack_writer_destroy(struct stack_writer *writer);

struct kernel_symbols *stack_writer_kernel(const struct stack_writer *writer);

// Returns the id of the sample's stack, or 0 if it has no frames.
uint32_t stack_writer_add(struct stack_writer *writer, const struct sample *sample);

// The same for the stack of a call, without the frames of its probe.
uint32_t stack_writer_add_call(struct stack_writer *writer, const struct sample *call);

// Returns the id of the frame for an instruction, in the kernel or in the sample's address space.
uint32_t stack_writer_add_address(struct stack_writer *writer, const struct sample *sample,
				  uint64_t address);

void stack_writer_add_kernel_code(struct stack_writer *writer, uint64_t address, uint32_t size,
				  const char *name);

// Writes all that the stacks so far refer to. Call it before each commit.
void stack_writer_flush(struct stack_writer *writer, bool is_last);

// The files that the frames so far are in. The caller frees the array.
struct piece_object_array stack_writer_hold_objects(const struct stack_writer *writer);

// Completes the file without lines or inlined calls, and goes on to an empty one. Keeps up to
// `budget` bytes of the symbols that were used last.
void stack_writer_end_file(struct stack_writer *writer, size_t budget);

// The path of an object whose details are still to be written, or NULL, and how many are left.
const char *stack_writer_next_object(const struct stack_writer *writer, size_t *ret_left);

// Writes the details of that object. `client` may be NULL.
void stack_writer_finish_object(struct stack_writer *writer, struct debuginfod *client);
