// Finds the functions that a spec stands for, by asking its kind of site.
//
// The finder owns what is read on the way: the kernel's BTF, the open files, and all types. So
// several specs share that work, and the functions point into it.
#pragma once

#include "probe/sites/site.h"
#include "probe/sites/user_file.h"

// What the kinds of site have read so far. Only they look inside.
struct finder {
	const struct ember_capture_options *options;
	struct type_pointer_array pool;
	struct btf_types *kernel_types;
	struct user_file_pointer_array files;
	struct string_array notices; // on how specs were understood
};

// The options say where BTF is, and whose libraries are meant. They must outlive the finder.
struct finder *finder_create(const struct ember_capture_options *options);
void finder_destroy(struct finder *finder);
DEFINE_OWNED(struct finder *, finder_destroy)

// Call this on a spec that has just been parsed. It may change what is taken for its items.
struct ember_error *finder_settle(struct finder *finder, struct spec *spec);

// Fills an array, or fails if nothing matches. The functions must not outlive the finder.
struct ember_error *finder_find(struct finder *finder, const struct spec *spec,
				struct function_pointer_array *ret);

// Gives one of those its parameters and result. The second also finds where it can be probed.
struct ember_error *finder_declare(const struct spec *spec, struct function *function);
struct ember_error *finder_prepare(const struct spec *spec, struct function *function);

// A `find` for one file. Unlike that, it need not fail if nothing matches.
typedef struct ember_error *file_search(struct finder *finder, struct user_file *file,
					const struct spec *spec, struct nearest *nearest,
					struct function_pointer_array *ret);

// The `find` of a kind whose specs have a PATH: searches each file that the path stands for. `noun`
// is what the kind calls its functions.
struct ember_error *finder_search_files(struct finder *finder, const struct spec *spec,
					file_search *search, const char *noun,
					struct nearest *nearest,
					struct function_pointer_array *ret);
