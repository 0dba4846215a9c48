// Reads BTF, the kernel's description of its own types. The loader needs it to fit the BPF programs
// to this kernel's structures, and probes need it for the types of their values.
#pragma once

#include <bpf/btf.h>

#include "base/error.h"

#define KERNEL_BTF_FOLDER "/sys/kernel/btf"
#define KERNEL_BTF KERNEL_BTF_FOLDER "/vmlinux"

DEFINE_OWNED(struct btf *, btf__free)

// `path` is what --btf gave, or NULL for the kernel's own.
struct ember_error *kernel_btf_read(const char *path, struct btf **ret);

// Returns a descriptor of a BTF file with only those of the kernel's types that have a name of one
// in `own`, and what they contain; or -1. libbpf searches all of a file for each type that it
// relocates.
int kernel_btf_extract(const struct btf *kernel, const struct btf *own);
