// An object is something that code runs from: usually an ELF file, held open from the moment it is
// seen, since it may be deleted or replaced at any time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "object/elf.h"
#include "object/jit_names.h"

// Code must lie within this much of the start of its file.
#define CODE_OFFSET_LIMIT (1ULL << 32)

enum object_kind {
	OBJECT_FILE,
	OBJECT_VDSO,
	OBJECT_ANONYMOUS, // code generated at run time
};

// An executable segment. Addresses are the ones that the file was linked for.
struct segment {
	uint64_t file_offset;
	uint64_t address;
	uint64_t size;
};

struct object {
	uint64_t id; // unique within one capture
	unsigned references;
	enum object_kind kind;
	char *path;
	char *problem; // why the file cannot be read, or NULL
	struct jit_names *jit_names; // of one process's generated code, or NULL
	int root; // where its debug files are looked for, before our own root

	// Set by object_attach().
	int fd;
	uint64_t size;
	int64_t changed_ns; // when it was last seen to have changed in any way
	char *build_id; // in hexadecimal, or NULL
	uint64_t entry_address;
	struct segment *segments; // array
	uint32_t fingerprint;
	uint16_t machine;

	// Set by interpreters_number().
	bool interpreter_searched;
	uint32_t interpreter_number;

	// Set by debug_file_find().
	bool debug_searched;
	int debug_fd;
	char *debug_path;
};

// Makes an object that has no file yet.
struct object *object_create(uint64_t id, enum object_kind kind, const char *path);
struct object *object_hold(struct object *object);
void object_release(struct object *object);
DEFINE_OWNED(struct object *, object_release)

// Gives the object its file, taking `fd`. If that is no sound ELF file, sets `problem`.
void object_attach(struct object *object, int fd);

// The same, but a debug file, which has no code, will do.
void object_attach_for_names(struct object *object, int fd);

// Undoes either.
void object_detach(struct object *object);

// Attaches a copy of this process's vDSO, which all native processes share.
void object_attach_vdso(struct object *object);

struct ember_error *object_open(const char *path, struct object **ret);

void object_set_problem(struct object *object, const char *problem);

// Whether the file still holds what was mapped. If it has been rewritten, sets `problem`. Ask after
// reading, so that another program's bytes are never taken for this one's.
bool object_is_intact(struct object *object);

// Finds the link-time address of a byte of code, through the segment that holds it.
bool object_address(const struct object *object, uint64_t file_offset, uint64_t *ret);
bool object_file_offset(const struct object *object, uint64_t address, uint64_t *ret);

// The file offset at which its code ends.
uint64_t object_code_end(const struct object *object);
