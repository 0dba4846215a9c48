#include "object/kernel_btf.h"

#include <errno.h>

struct ember_error *kernel_btf_read(const char *path, struct btf **ret)
{
	*ret = btf__parse(path ?: KERNEL_BTF, NULL);
	if (*ret)
		return NULL;
	if (path)
		return error_new(
			EINVAL,
			"cannot read type information from %s; give a BTF file, or a vmlinux that has one",
			path);
	return error_new(ENOENT,
			 "cannot find the kernel's type information at " KERNEL_BTF
			 "; use a kernel built with CONFIG_DEBUG_INFO_BTF, or give --btf FILE");
}
