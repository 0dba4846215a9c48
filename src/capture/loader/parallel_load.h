// Has the kernel verify the BPF programs on several CPUs at once.
//
// Verifying is most of the time that a capture takes to start, and libbpf loads an object's
// programs one after another. So the skeleton is loaded with its maps but without most of its
// programs. Those come from further copies of the object, which use the skeleton's maps and have a
// thread each. The skeleton is then pointed at the copies' programs, so that its users see no
// difference.
#pragma once

#include <bpf/libbpf.h>

#include "base/array.h"

DEFINE_ARRAY(bpf_object_array, struct bpf_object *);
DEFINE_ARRAY(bpf_program_array, struct bpf_program *);

// Loads a skeleton that was opened with `options`. Each of the `slow` programs gets a thread to
// itself. The copies must be closed after the skeleton is destroyed, even if this fails. Returns 0
// or a negative errno.
int parallel_load(struct bpf_object_skeleton *skeleton, const struct bpf_object_open_opts *options,
		  struct bpf_program_array slow, struct bpf_object_array *copies);
void parallel_load_close(struct bpf_object_array *copies);
