#include "object/catalogue.h"

#include <fts.h>

#include "base/memory.h"
#include "object/elf.h"
#include "object/open.h"

struct entry {
	const char *key; // a build ID
	char *path;
	unsigned worth;
};

struct catalogue {
	TEXT_MAP(struct entry) files;
};

static void add_file(struct catalogue *catalogue, const char *path)
{
	CLEANUP(close_fd) int fd = open_regular(OWN_ROOT, path);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	OWNED(free) char *build_id = elf ? elf_build_id(elf) : NULL;
	if (!build_id)
		return;

	unsigned worth =
		1 + !!elf_find_section(elf, ".symtab") + 2 * !!elf_find_section(elf, ".debug_info");
	struct entry before = map_entry(&catalogue->files, build_id);
	if (worth > before.worth) {
		free(before.path);
		map_remove(&catalogue->files, build_id);
		struct entry entry = { build_id, string_copy(path), worth };
		map_put(&catalogue->files, entry);
	}
}

struct ember_error *catalogue_create(struct text_array paths, struct catalogue **ret)
{
	OWNED(catalogue_destroy) struct catalogue *catalogue = NEW(struct catalogue);
	array_each(path, paths) {
		FTS *tree = access(*path, R_OK) < 0
				    ? NULL
				    : fts_open((char *[]){ (char *)*path, NULL },
					       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
		if (!tree)
			return error_errno("cannot search %s", *path);
		for (const FTSENT *entry; (entry = fts_read(tree));)
			if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
				add_file(catalogue, entry->fts_path);
		fts_close(tree);
	}
	*ret = TAKE(catalogue);
	return NULL;
}

void catalogue_destroy(struct catalogue *catalogue)
{
	if (!catalogue)
		return;
	map_each(entry, catalogue->files)
		free(entry->path);
	map_free(&catalogue->files);
	free(catalogue);
}

const char *catalogue_find(struct catalogue *catalogue, const char *build_id)
{
	return map_entry(&catalogue->files, build_id).path;
}
