#include "probe/sites/user_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "probe/types/go_types.h"
#include "unwind/arch.h"

// Since then, Go has passed arguments in registers on both architectures, and set this flag.
static bool is_before_go_1_18(Elf *elf)
{
	enum {
		FLAGS_OFFSET = 15,
		HAS_INLINE_STRINGS = 2
	};
	Elf_Data *info = elf_section_contents(elf_find_section(elf, ".go.buildinfo"));
	return !info || info->d_size <= FLAGS_OFFSET ||
	       !(((const uint8_t *)info->d_buf)[FLAGS_OFFSET] & HAS_INLINE_STRINGS);
}

struct ember_error *user_file_open(const char *path, struct type_pointer_array *pool,
				   struct user_file_pointer_array *files, struct user_file **ret)
{
	struct stat status;
	OWNED(object_release) struct object *object = NULL;
	TRY(object_open(path, &object));
	if (object->machine != arch_elf_machine)
		return error_new(ENOEXEC, "%s is for another kind of processor", path);
	if (fstat(object->fd, &status) < 0)
		return error_errno("cannot identify %s", path);
	array_each(known, *files) {
		*ret = *known;
		if ((*ret)->device == status.st_dev && (*ret)->inode == status.st_ino)
			return NULL;
	}

	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	struct user_file *file = *ret = NEW(struct user_file);
	*file = (struct user_file){ .device = status.st_dev,
				    .inode = status.st_ino,
				    .pool = pool,
				    .is_go = elf_find_section(elf, ".go.buildinfo"),
				    .symbols = symbol_table_create_with_aliases(object) };
	file->code = code_create(object, file->symbols);
	file->callers = callers_create(object, file->symbols, file->code);
	file->is_old_go = file->is_go && is_before_go_1_18(elf);
	file->object = TAKE(object);
	array_push(files, file);
	return NULL;
}

void user_file_destroy(struct user_file *file)
{
	if (!file)
		return;
	dwarf_functions_destroy(file->dwarf);
	go_types_destroy(file->go_types);
	callers_destroy(file->callers);
	code_destroy(file->code);
	symbol_table_destroy(file->symbols);
	object_release(file->object);
	free(file);
}

struct ember_error *user_file_read_dwarf(struct user_file *file)
{
	struct ember_error *error = file->has_read_dwarf
					    ? NULL
					    : dwarf_functions_create(file->object, file->code,
								     file->pool, &file->dwarf);
	file->has_read_dwarf = true;
	return error ? error_wrap(error, "%s", file->object->path) : NULL;
}
