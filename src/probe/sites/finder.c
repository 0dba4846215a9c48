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

struct ember_error *finder_find(struct finder *finder, struct spec *spec,
				struct function_pointer_array *ret)
{
	if (spec->site->settle)
		TRY(spec->site->settle(finder, spec));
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

struct ember_error *finder_search_files(struct finder *finder, const struct spec *spec,
					file_search *search, const char *noun,
					struct nearest *nearest, struct function_pointer_array *ret)
{
	OWNED(free) char *path = NULL;
	struct user_file *file;
	TRY(search_path_find(spec->path, finder->options->pids, finder->options->pid_count, &path));
	TRY(user_file_open(path, &finder->pool, &finder->files, &file));
	TRY(search(finder, file, spec, nearest, ret));
	return ret->count ? NULL : site_no_match(spec, nearest, path, noun, NULL);
}
