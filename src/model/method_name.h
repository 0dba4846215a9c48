// Shortens the name of a method so that the method itself is the last part to go.
//
// Such a name is `com.example.Cart.total`, or from a perf map `long com.example.Cart.total(int)`.
// Its types go first, and then its leading parts: `…example.Cart.total`, `…Cart.total`, `total`.
// Methods of Go and Python look alike, and fare the same. web/viewer/format.js has the same rules.
#pragma once

#include <stddef.h>

// The name without its types, or NULL if it is not a method's. The caller frees it.
char *method_name_bare(const char *name);

// The longest form that `measure` finds to fit in `width`, or else the shortest. Any other kind of
// name is left as it is. The caller frees the result.
char *method_name_fit(const char *name, size_t width, size_t (*measure)(const char *text));
