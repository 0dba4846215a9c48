// Reads the kernel's type information.
#pragma once

#include <bpf/btf.h>

#include "base/error.h"

#define KERNEL_BTF_FOLDER "/sys/kernel/btf"
#define KERNEL_BTF KERNEL_BTF_FOLDER "/vmlinux"

DEFINE_OWNED(struct btf *, btf__free)

// `path` is what --btf gave, or NULL for the kernel's own.
struct ember_error *kernel_btf_read(const char *path, struct btf **ret);
