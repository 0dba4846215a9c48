#include "probe/finder.h"

#include "base/memory.h"
#include "probe/kernel_functions.h"
#include "probe/search_path.h"
#include "probe/syscalls.h"
#include "probe/user_file.h"

struct finder {
	const struct ember_capture_options *options;
	struct type **pool;
	struct btf_types *kernel_types;
	struct user_file **files; // array
};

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
	arrfree(finder->files);
	btf_types_destroy(finder->kernel_types);
	type_pool_free(&finder->pool);
	free(finder);
}

struct ember_error *finder_find(struct finder *finder, const struct spec *spec,
				struct function ***ret)
{
	CLEANUP(nearest_deinit) struct nearest nearest = { .wanted = spec->function };
	OWNED(free) char *path = NULL;
	if (spec->kind == SITE_USER) {
		struct user_file *file;
		TRY(search_path_find(spec->path, finder->options->pids, finder->options->pid_count,
				     &path));
		TRY(user_file_open(path, &finder->pool, &finder->files, &file));
		TRY(user_file_find(file, spec, &nearest, ret));
	} else {
		TRY((spec->kind == SITE_SYSCALL ? syscalls_find : kernel_functions_find)(
			spec->function, finder->kernel_types, &finder->pool, &nearest, ret));
	}
	if (*ret)
		return NULL;

	OWNED(free) char *question = nearest_question(&nearest);
	return spec_error(
		spec->text, spec->function_column, "%s has no %s %s%s%s", path ?: "the kernel",
		spec->kind == SITE_SYSCALL ? "system call" : "function", spec->function,
		question || spec->kind == SITE_KERNEL ? "; " : "",
		question
			?: spec->kind == SITE_KERNEL
			   ? "it may have been inlined, or be in a module that is not loaded"
			   : "");
}

struct ember_error *finder_declare(const struct spec *spec, struct function *function)
{
	return function->file && !function->obstacle ? user_file_declare(function, spec->offset)
						     : NULL;
}

struct ember_error *finder_prepare(const struct spec *spec, struct function *function)
{
	if (!function->file || function->obstacle)
		return NULL;
	struct code *code = function->file->code;
	struct ember_error *error = code_locate(code, function, spec->offset);
	if (error) {
		OWNED(ember_error_destroy) struct ember_error *cause = error;
		return spec_error(spec->text, spec->function_column, "%s",
				  ember_error_message(cause));
	}
	TRY(finder_declare(spec, function));
	if (function->may_drop_result && function->result.place.count &&
	    !callers_need_result(function->file->callers, function))
		function->result.place = (struct place){
			.gap = "is not seen to be used by any caller, so it may have been optimised out"
		};
	return NULL;
}
