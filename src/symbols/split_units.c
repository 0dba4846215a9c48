#include "symbols/split_units.h"

#include <dwarf.h>

#include "base/memory.h"
#include "object/debug_file.h"
#include "symbols/split_file.h"
#include "symbols/split_link.h"

// libdw maps each unit's file, and by default a process can have only 65,530 mappings.
#define UNIT_LIMIT 30000

struct split_units {
	const struct object *object;
	const struct user *user;
	MAP(PAIR(void *, struct split_link)) links; // by the skeleton's entry; empty if not found
	bool has_sought_package;
	struct split_file *package; // or NULL
	uint64_t room; // the bytes that further units may take
	char *missing;
};

struct split_units *split_units_create(const struct object *object, const struct user *user)
{
	struct split_units *units = NEW(struct split_units);
	*units = (struct split_units){ .object = object, .user = user, .room = SECTION_SIZE_LIMIT };
	return units;
}

void split_units_destroy(struct split_units *units)
{
	if (!units)
		return;
	map_each(entry, units->links)
		split_link_deinit(&entry->value);
	map_free(&units->links);
	split_file_destroy(units->package);
	free(units->missing);
	free(units);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static const char *dwo_name(Dwarf_Die *root)
{
	return text_of(root, DW_AT_dwo_name) ?: text_of(root, DW_AT_GNU_dwo_name);
}

// libdw's type of the unit will not do: in DWARF 4, it takes a skeleton with children for a split
// unit.
bool split_unit_is_skeleton(Dwarf_Die *root)
{
	return dwo_name(root);
}

static struct split_file *read_at(const struct split_units *units, enum debug_root root,
				  const char *path)
{
	CLEANUP(close_fd)
	int fd = debug_file_open_unchecked(units->object, root, path, units->user);
	return split_file_read(fd);
}

static struct split_file *find_package(const struct split_units *units)
{
	const char *neighbours[] = { units->object->path, debug_file_path(units->object) };
	for (size_t i = 0; i < COUNT_OF(neighbours) && neighbours[i]; i++) {
		OWNED(free) char *path = debug_package_path(neighbours[i]);
		for (enum debug_root root = 0; root < DEBUG_ROOT_COUNT; root++) {
			OWNED(split_file_destroy)
			struct split_file *file = read_at(units, root, path);
			if (file && split_file_is_package(file))
				return TAKE(file);
		}
	}
	return NULL;
}

static struct split_link link_to(struct split_units *units, Dwarf_Die *skeleton,
				 const struct split_file *file)
{
	uint64_t id = 0;
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	CLEANUP(close_fd) int fd = file ? split_file_extract(file, id, &units->room) : -1;
	return split_link_make(skeleton, fd);
}

// Looks where the compiler wrote the file, and then beside the program, in case both were moved.
static struct split_link find_dwo(struct split_units *units, Dwarf_Die *skeleton)
{
	const char *name = dwo_name(skeleton), *folder = text_of(skeleton, DW_AT_comp_dir);
	OWNED(free)
	char *written = name[0] == '/' || !folder ? string_copy(name)
						  : string_format("%s/%s", folder, name);
	const char *names[] = { written, name, basename(name) };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (i && strcmp(names[i], names[i - 1]) == 0)
			continue;
		OWNED(free) char *path = debug_shared_path(units->object->path, names[i]);
		for (enum debug_root root = 0; root < DEBUG_ROOT_COUNT; root++) {
			OWNED(split_file_destroy)
			struct split_file *file = read_at(units, root, path);
			struct split_link link = link_to(units, skeleton, file);
			if (link.root.addr)
				return link;
		}
	}
	if (!units->missing)
		units->missing = TAKE(written);
	return (struct split_link){ 0 };
}

Dwarf_Die split_units_resolve(struct split_units *units, Dwarf_Die *root)
{
	if (split_unit_is_skeleton(root) && !map_has(&units->links, root->addr) &&
	    units->links.count < UNIT_LIMIT) {
		if (!units->has_sought_package)
			units->package = find_package(units);
		units->has_sought_package = true;
		struct split_link link = link_to(units, root, units->package);
		if (!link.root.addr)
			link = find_dwo(units, root);
		map_set(&units->links, root->addr, link);
	}
	Dwarf_Die split = map_get(&units->links, root->addr).root;
	return split.addr ? split : *root;
}

const char *split_units_missing(const struct split_units *units)
{
	return units->missing;
}

bool split_units_lack_types(const struct split_units *units)
{
	return split_file_has_types_apart(units->package);
}
