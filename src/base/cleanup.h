// Ownership by scope, with the compiler's cleanup attribute. A variable declared with OWNED() or
// CLEANUP() is released on every way out of its block, so an early return leaks nothing. TAKE()
// passes the value on instead:
//
//   OWNED(free) char *name = string_copy(text);
//   TRY(check(name)); // frees `name` if it returns
//   *ret = TAKE(name);
//
// Every destructor used here accepts NULL or a zeroed value.
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Calls `function(&variable)` when the variable goes out of scope.
#define CLEANUP(function) __attribute__((cleanup(function), unused))

// Calls `destructor(pointer)` when the pointer goes out of scope, unless it is NULL.
#define OWNED(destructor) CLEANUP(destructor##_at)
#define DEFINE_OWNED(type, destructor)                    \
	static inline void destructor##_at(type *pointer) \
	{                                                 \
		if (*pointer)                             \
			destructor(*pointer);             \
	}

// Moves a pointer or a container out of a variable that would otherwise release it.
#define TAKE(variable)                                  \
	({                                              \
		__auto_type taken_from = &(variable);   \
		__auto_type taken = *taken_from;        \
		*taken_from = (__typeof__(taken)){ 0 }; \
		taken;                                  \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(take_fd(fd));
}

static inline void free_at(void *pointer)
{
	free(*(void **)pointer);
}

DEFINE_OWNED(FILE *, fclose)
DEFINE_OWNED(DIR *, closedir)
