#include "probe/sites/finder.h"

#include "base/memory.h"
#include "probe/sites/search_path.h"
#include "probe/sites/user_file.h"
#include "probe/types/btf_types.h"

struct finder *finder_create(const struct ember_capture_options *options)
{
	struct finder *finder = NEW(struct finder);
	finder->options = options;
	finder->kernel_types = btf_types_create(options->btf, &finder->pool);
	return finder;
}

void finder_destroy(struct finder *finder)
{
	if (!finder)
		return;
	array_each(file, finder->files)
		user_file_destroy(*file);
	array_free(&finder->files);
	strings_free(&finder->notices);
	btf_types_destroy(finder->kernel_types);
	type_pool_free(&finder->pool);
	free(finder);
}

struct ember_error *finder_settle(struct finder *finder, struct spec *spec)
{
	return spec->site->settle ? spec->site->settle(finder, spec) : NULL;
}

struct ember_error *finder_find(struct finder *finder, const struct spec *spec,
				struct function_pointer_array *ret)
{
	CLEANUP(nearest_deinit) struct nearest nearest = { .wanted = spec->function };
	return spec->site->find(finder, spec, &nearest, ret);
}

struct ember_error *finder_declare(const struct spec *spec, struct function *function)
{
	return spec->site->declare && !function->obstacle ? spec->site->declare(spec, function)
							  : NULL;
}

struct ember_error *finder_prepare(const struct spec *spec, struct function *function)
{
	return spec->site->prepare && !function->obstacle ? spec->site->prepare(spec, function)
							  : NULL;
}

static struct ember_error *open_found(struct finder *finder, const struct found_file *found,
				      struct user_file **ret)
{
	size_t known = finder->files.count;
	TRY(user_file_open(found->path, &finder->pool, &finder->files, ret));
	(*ret)->is_mapped |= found->own_path != NULL;
	if (!found->own_path || finder->files.count == known)
		return NULL;
	struct object *object = (*ret)->object;
	free(object->path);
	object->path = string_copy(found->own_path);
	if (found->is_deleted)
		array_push(
			&finder->notices,
			string_format(
				"%s has been replaced or deleted since process %d mapped it; the old file is probed",
				found->own_path, found->pid));
	return NULL;
}

struct ember_error *finder_search_files(struct finder *finder, const struct spec *spec,
					file_search *search, const char *noun,
					struct nearest *nearest, struct function_pointer_array *ret)
{
	CLEANUP(found_files_free) struct found_file_array files = { 0 };
	TRY(search_path_find(spec->path, finder->options, &files));
	// Of several versions of a file, it is enough that one has a match.
	OWNED(ember_error_destroy) struct ember_error *last = NULL;
	array_each(found, files) {
		struct user_file *file;
		size_t count = ret->count;
		ember_error_destroy(last);
		last = open_found(finder, found, &file) ?: search(finder, file, spec, nearest, ret);
		if (!last && ret->count == count)
			last = site_no_match(spec, nearest, file->object->path, noun, NULL);
		if (last && files.count > 1)
			array_push(&finder->notices,
				   string_format("the file of process %d is left out: %s",
						 found->pid, ember_error_message(last)));
	}
	return ret->count ? NULL : TAKE(last);
}
