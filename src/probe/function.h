// Something that can be probed: a system call, a kernel function or a function in a file. Its kind
// of site fills it in, and plans are made from it without regard to that kind.
//
// It says what the function is called with, in which registers or memory each value is (its place),
// and where its code begins and ends. The reasons why something cannot be done are phrases that
// complete "it …", so that a message can put a name in front.
#pragma once

#include "base/array.h"
#include "bpf/plan.h"
#include "bpf/usdt.h"
#include "object/object.h"
#include "probe/types/type.h"

// A function of unknown type, or a variadic one, is taken to have this many arguments.
#define ARGUMENT_LIMIT 32

struct piece {
	uint32_t offset, size; // in the value, in bytes
	enum {
		PIECE_VALUE, // the register plus the number
		PIECE_MEMORY, // at that address
		PIECE_CONSTANT, // the number
	} kind;
	uint8_t reg;
	int64_t number;
};

#define PIECE_LIMIT 16

// Where a value is. What no piece covers cannot be read.
struct place {
	struct piece pieces[PIECE_LIMIT]; // in order
	unsigned count;
	bool is_reference; // the pieces hold the value's address
	bool is_home; // a stack slot for the whole function, which its prologue may not have filled
		      // yet
	bool is_known_at_entry; // of a result's address
	const char *gap; // why some of it cannot be read, completing "it …"
};

#define GAP_FLOAT "is in a floating-point register, which BPF cannot read"
#define GAP_ELSEWHERE "is not kept anywhere that can be read at this instruction"
#define GAP_REMOVED "has been optimised out"

static inline void place_add(struct place *place, struct piece piece)
{
	if (place->count < PIECE_LIMIT)
		place->pieces[place->count++] = piece;
}

struct parameter {
	char *name; // or NULL
	struct type *type;
	struct place place;
	// Of a system call.
	bool is_output; // what it points to is read at the return
	bool is_counted; // it points to bytes, as many as another value says
	unsigned counted_by; // that parameter's number; of an output, the result may say fewer
	char format; // for people: 'x', 'o' for octal, 'f' for a descriptor that may be AT_FDCWD,
		     // or 0
	const struct constant *constants; // the names of its flags or values, or NULL
	bool is_sized_address; // of a socket: the next parameter is its size, or points to that
};

// One of the sites of a USDT probe.
struct mark {
	uint64_t position, semaphore; // offsets in the file; the second may be 0
	struct operand operands[USDT_ARGUMENT_LIMIT];
};

DEFINE_ARRAY(function_pointer_array, struct function *);

struct function {
	const struct site_ops *site;
	char *name; // as a spec would spell it
	char *symbol;
	ARRAY(struct parameter) parameters; // those that are declared, then perhaps integers
	size_t declared_count;
	struct parameter result; // of an opaque type if there is none
	bool is_typed, is_variadic;
	const char *obstacle; // why it cannot be probed, completing "it …"; or NULL
	const char *no_return; // why its return cannot be seen, completing "it …"; or NULL
	const char *remark; // something that a user should know, completing the same; or NULL

	// A system call's number, a kernel address, or an offset in the file.
	uint64_t position;
	char *module; // of the kernel, or NULL
	struct user_file *file;
	uint64_t address, size; // of a user function's code, as it was linked
	bool is_go; // it follows Go's convention, and runs on a goroutine's stack
	bool is_local; // its compiler could see every call
	bool may_drop_result; // its compiler may have left out a result that no caller reads

	// See code/code.h and code/callers.h. The first four arrays hold offsets in the file.
	struct u64_array returns, return_sites;
	struct u64_array loop_jumps,
		loop_exits; // jumps to its first instruction, and what follows them
	ARRAY(uint64_t) jumps_to; // the addresses of other functions
	uint64_t stub_address; // in its own file's PLT, or 0
	bool may_escape; // it may return from somewhere else than `returns`

	ARRAY(struct mark) marks; // a USDT probe has these in place of a `position`
};

struct function *function_create(const struct site_ops *site, const char *symbol, char *name);
void function_destroy(struct function *function);
void functions_free(struct function_pointer_array *functions);

// Ends the declaration. Adds integers after the parameters if the function may have more, and gives
// an untyped one its result.
void function_complete(struct function *function, struct type_pointer_array *pool);

// Makes the parameters and the result unreadable.
void function_lose_places(struct function *function, const char *gap);

// "(int fd, const char *path) -> long", which the caller frees.
char *function_signature(const struct function *function);

// The length of a symbol without its version, or a suffix such as ".isra.0" that a compiler gave
// it.
size_t symbol_stem_length(const char *symbol);

// Whether that suffix marks a copy with other parameters than the source's.
bool symbol_is_altered(const char *symbol);

// Whether a name or glob stands for a function, which is also known as `name`. It does for
// optimised copies and other versions too, but not for a part that was split off.
bool function_is_named(const char *pattern, const char *symbol, const char *name);
