// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The language runtimes, and the two ways in which they add to a stack.
//
// An interpreter keeps its frames in its own memory. After the native walk, BPF reads them and
// sends them with their names (script.h).
//
// Generated code has its frames on the native stack, but no unwind table. Its runtime takes those
// steps of the walk itself, with what user space learnt when it attached to the process. Each step
// can leave a small note, such as "this is the method at 0x7f31…", and user space reads the names
// from the process's memory. A note has a check, so that memory which has been reused since is not
// taken for the same thing (frame_step.h).
#pragma once

#include "bpf/records.h"

// X(constant, name). Each has a folder in src/runtime. The BPF program there defines NAME_begin()
// and NAME_read() for an interpreter, and NAME_step() if it generates code.
#define RUNTIMES(X)                 \
	X(RUNTIME_HOTSPOT, hotspot) \
	X(RUNTIME_V8, v8)           \
	X(RUNTIME_PYTHON, python)   \
	X(RUNTIME_RUBY, ruby)       \
	X(RUNTIME_PHP, php)

#define INTERPRETERS(X)           \
	X(RUNTIME_PYTHON, python) \
	X(RUNTIME_RUBY, ruby)     \
	X(RUNTIME_PHP, php)

#define CODE_GENERATORS(X)          \
	X(RUNTIME_HOTSPOT, hotspot) \
	X(RUNTIME_V8, v8)           \
	X(RUNTIME_PYTHON, python)   \
	X(RUNTIME_RUBY, ruby)       \
	X(RUNTIME_PHP, php)

enum runtime_kind {
	RUNTIME_UNKNOWN_VERSION,
#define X(constant, name) constant,
	RUNTIMES(X)
#undef X
	// The number of kinds.
	RUNTIME_KIND_COUNT,
};

// One stack can have this many interpreters, and a process this many runtimes that generate code.
#define RUNTIME_SLOTS 2

// A runtime tells BPF where it keeps things in a structure of its own, of at most this size.
#define LAYOUT_WORDS 24
#define ASSERT_IS_LAYOUT(type) \
	_Static_assert(sizeof(type) <= LAYOUT_WORDS * sizeof(uint64_t), "the layout is too large")

// What BPF knows of a runtime that generates code in one process.
struct attachment {
	uint64_t kind; // enum runtime_kind
	uint64_t own[LAYOUT_WORDS];
};

// Attachments are numbered. Until user space has looked at a process, its walks through generated
// code are handed over.
#define ATTACHMENT_UNKNOWN 0
#define ATTACHMENT_NONE 1
#define ATTACHMENT_LIMIT 1024

struct frame_note {
	uint16_t depth; // of the user frame that it is about
	uint8_t runtime; // enum runtime_kind
	// The rest is the runtime's own. Equal notes of one process must mean the same frames.
	uint8_t kind; // 0 for no note
	uint32_t check;
	uint64_t subject, position;
};

// The kind of a note whose frame has taken the place of an interpreter's loop: see script.h.
#define NOTE_OF_LOOP 0xff

struct frame_notes_record {
	struct record_header header;
	uint64_t count;
	struct frame_note notes[WALK_MAX_DEPTH]; // leaf first; the record ends with them
};
