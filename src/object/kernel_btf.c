#include "object/kernel_btf.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/memory.h"

// Reading the kernel's own file takes a system call for each page. Since Linux 6.16 it can be
// mapped.
static struct btf *map_own(void)
{
	struct stat status;
	CLEANUP(close_fd) int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;
	void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	struct btf *btf = btf__new(bytes, (uint32_t)status.st_size);
	munmap(bytes, (size_t)status.st_size);
	return btf;
}

struct ember_error *kernel_btf_read(const char *path, struct btf **ret)
{
	*ret = (path ? NULL : map_own()) ?: btf__parse(path ?: KERNEL_BTF, NULL);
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

struct extraction {
	uint32_t *new_ids; // for each of the kernel's types; 0 if it is left out
	ARRAY(uint32_t) old_ids; // in the new order
};

static void keep(struct extraction *extraction, uint32_t *id)
{
	if (*id && !extraction->new_ids[*id]) {
		array_push(&extraction->old_ids, *id);
		extraction->new_ids[*id] = (uint32_t)extraction->old_ids.count;
	}
	*id = extraction->new_ids[*id];
}

// A relocation never goes through a pointer. Returns false if the type refers to one that is
// missing.
static bool keep_parts(struct extraction *extraction, struct btf_type *type, uint32_t count)
{
	OWNED_ARRAY ARRAY(uint32_t *) parts = { 0 };
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		array_push(&parts, &type->type);
	} else if (btf_is_array(type)) {
		array_push(&parts, &btf_array(type)->type);
		array_push(&parts, &btf_array(type)->index_type);
	}
	for (uint16_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
		array_push(&parts, &btf_members(type)[i].type);
	array_each(part, parts) {
		if (**part >= count)
			return false;
		keep(extraction, *part);
	}
	return true;
}

static const char *root_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	bool is_root = type->name_off &&
		       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
	return is_root ? btf__name_by_offset(btf, type->name_off) : NULL;
}

static void keep_namesakes(struct extraction *extraction, const struct btf *kernel,
			   const struct btf *own)
{
	TEXT_MAP(PAIR(const char *, bool)) names = { 0 };
	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const char *name = root_name(own, id) ?: "", *flavour = strstr(name, "___");
		OWNED(free)
		char *stem = string_format(
			"%.*s", (int)(flavour ? (size_t)(flavour - name) : strlen(name)), name);
		map_set(&names, stem, true);
	}
	for (uint32_t id = 1; id < btf__type_cnt(kernel); id++)
		if (root_name(kernel, id) && map_get(&names, root_name(kernel, id)))
			keep(extraction, &(uint32_t){ id });
	map_free(&names);
}

int kernel_btf_extract(const struct btf *kernel, const struct btf *own)
{
	uint32_t count = btf__type_cnt(kernel), size;
	OWNED(free) uint32_t *new_ids = memory_zeroed(count, sizeof(*new_ids));
	struct extraction extraction = { new_ids, { 0 } };
	keep_namesakes(&extraction, kernel, own);

	OWNED(btf__free) struct btf *small = btf__new_empty();
	bool is_sound = small;
	for (size_t i = 0; is_sound && i < extraction.old_ids.count; i++) {
		int id = btf__add_type(small, kernel,
				       btf__type_by_id(kernel, extraction.old_ids.items[i]));
		is_sound =
			id > 0 &&
			keep_parts(&extraction,
				   (struct btf_type *)btf__type_by_id(small, (uint32_t)id), count);
	}
	array_free(&extraction.old_ids);

	const void *bytes = is_sound ? btf__raw_data(small, &size) : NULL;
	CLEANUP(close_fd) int fd = bytes ? memfd_create("btf", MFD_CLOEXEC) : -1;
	return fd >= 0 && write(fd, bytes, size) == size ? take_fd(&fd) : -1;
}
