// An object is something that code runs from: an ELF file, the vDSO, or the code that one process
// has generated. It has the file's identity and its executable segments, and is the way to the
// file's bytes for all that read symbols, unwind rules or DWARF. It is shared by counting
// references.
//
// A file that the user has named stays open. One that a recorded process runs must not, since that
// would keep its mount busy. Its object has a source instead, which opens it, or a copy of it, each
// time that something is to be read.
//
// A file that cannot be read is still an object. It has a `problem`, and its frames have no names.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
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

// How much of a file a reader needs. A copy of one may lack the later parts.
enum object_part {
	OBJECT_TABLES, // headers, unwind rules and symbols
	OBJECT_IMAGE, // also the code and data that a process has of it
	OBJECT_WHOLE, // also DWARF
};

// Any copy has this many of a file's first bytes: all of a small one.
static inline uint64_t object_head_size(uint64_t file_size)
{
	return file_size <= (1U << 20) ? file_size : 64U << 10;
}

struct object;

// Opens the file of an object that does not keep it open. The first two operations return a
// descriptor that the caller closes soon, or -1.
struct object_source {
	int (*open)(struct object_source *source, const struct object *object,
		    enum object_part part, const char **ret_problem);
	// These two are for debug files. The root is that of the process that runs the object.
	int (*open_in_its_root)(struct object_source *source, const char *path,
				enum object_part part);
	bool (*may_look_in_own_root)(struct object_source *source, const char *path);
	void (*destroy)(struct object_source *source);
};

struct object {
	uint64_t id; // unique within one capture
	unsigned references, mapping_count; // private to object.c
	struct attached_state *states; // the same
	enum object_kind kind;
	char *path;
	char *problem; // why the file cannot be read, or NULL
	char *remark; // what else its frames lack, or NULL
	struct jit_names *jit_names; // of one process's generated code, or NULL
	struct object_source *source; // or NULL
	int fd; // only without a source

	// Set by object_attach() or object_load().
	uint64_t size;
	int64_t changed_ns; // when it was last seen to have changed in any way
	char *build_id; // in hexadecimal, or NULL
	uint64_t entry_address;
	ARRAY(struct segment) segments;
	uint32_t fingerprint;
	uint16_t machine;
};

// Makes an object that has no file yet.
struct object *object_create(uint64_t id, enum object_kind kind, const char *path);
struct object *object_hold(struct object *object);
void object_release(struct object *object);
DEFINE_OWNED(struct object *, object_release)

// For an address space, which holds the object once for each mapping of it.
void object_hold_mapped(struct object *object);
void object_release_mapped(struct object *object);

// Whether a stack could still come with a frame in it, without the object's being mapped anew. An
// address space lasts as long as its process, or as a stack of that process that waits to be sent.
bool object_is_mapped(const struct object *object);

// Another module can keep what it has learnt about an object with that object, and have it freed
// with it. The module defines one constant of this type, whose address is the key.
struct object_state_type {
	size_t size;
	void (*init)(void *state); // after it is zeroed; or NULL
	void (*deinit)(void *state); // or NULL
};

// The first makes the state if there is none yet, and the second then gives NULL.
void *object_state(struct object *object, const struct object_state_type *type);
void *object_find_state(const struct object *object, const struct object_state_type *type);

// Gives the object its file, taking `fd`. If that is no sound ELF file, sets `problem`.
void object_attach(struct object *object, int fd);

// The same, but a debug file, which has no code, will do.
void object_attach_for_names(struct object *object, int fd);

// Undoes either.
void object_detach(struct object *object);

// For an object that has a source: reads its headers, unless that has been done. Nothing is read of
// a file until an address is found in it, so call this before using any of them.
void object_load(struct object *object);

// Returns a descriptor that the caller closes, or -1. If not even the tables can be had, there is
// then a `problem`.
int object_open_part(struct object *object, enum object_part part);

// Returns how many bytes of the file's code could be read.
size_t object_read(const struct object *object, uint64_t file_offset, void *bytes, size_t size);

// Attaches a copy of this process's vDSO, which all native processes share.
void object_attach_vdso(struct object *object);

struct ember_error *object_open(const char *path, struct object **ret);

void object_set_problem(struct object *object, const char *problem);

// Whether a file, which may be -1, has what the object's had when its headers were read.
bool object_has_contents(const struct object *object, int fd);

// The same for a descriptor of its own file. If that has been rewritten, sets `problem`. Ask after
// reading, so that another program's bytes are never taken for this one's.
bool object_is_intact(struct object *object, int fd);

// Finds the link-time address of a byte of code, through the segment that holds it.
bool object_address(const struct object *object, uint64_t file_offset, uint64_t *ret);
bool object_file_offset(const struct object *object, uint64_t address, uint64_t *ret);

// The file offset at which its code ends.
uint64_t object_code_end(const struct object *object);
