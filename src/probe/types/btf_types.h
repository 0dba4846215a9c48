// Makes types, and the parameters of kernel functions, from the BTF of the kernel and its modules.
// BTF is the kernel's compact type information. It is several megabytes, so it is read only if a
// spec needs it.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "probe/function.h"

struct btf_types;

// Reads nothing yet. `path` may be NULL for the kernel's own; it and `pool` must outlive the
// result.
struct btf_types *btf_types_create(const char *path, struct type_pointer_array *pool);
void btf_types_destroy(struct btf_types *types);

// Must succeed before the others are used.
struct ember_error *btf_types_load(struct btf_types *types);

// Finds "struct stat", "union bpf_attr" or a typedef. One that is missing is opaque.
struct type *btf_types_find(struct btf_types *types, const char *name);

// Gives a function of the kernel or of its module the parameters and result of `name`, if known.
void btf_types_declare(struct btf_types *types, const char *name, struct function *function);

// Visits the tracepoints of the kernel itself, or those of its modules.
typedef void tracepoint_visitor(void *context, const char *name, const char *module);
void btf_types_each_tracepoint(struct btf_types *types, bool of_modules, tracepoint_visitor *visit,
			       void *context);

// Gives a tracepoint its parameters. They have no names unless the kernel tells them.
void btf_types_declare_tracepoint(struct btf_types *types, struct function *function);
