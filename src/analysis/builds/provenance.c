#include "analysis/builds/provenance.h"

#include <errno.h>

#include "base/memory.h"

// The number of the path that is `name`, as seen from here or from where the command ran.
static uint32_t find_exactly(const struct step_files *files, const char *name)
{
	OWNED(free) char *real = realpath(name, NULL);
	uint32_t found = 0;
	for (uint32_t path = 1; path < files->log.paths.count; path++) {
		const char *text = files->log.paths.items[path];
		if (strcmp(text, name) == 0 || strcmp(path_from(files->directory, text), name) == 0)
			return path;
		if (real && strcmp(text, real) == 0)
			found = path;
	}
	return found;
}

static bool ends_in(const char *path, const char *name)
{
	size_t length = strlen(path), wanted = strlen(name);
	return length > wanted && path[length - wanted - 1] == '/' &&
	       strcmp(path + length - wanted, name) == 0;
}

static struct ember_error *find_output(const struct step_files *files, const char *name,
				       uint32_t *ret)
{
	while (strncmp(name, "./", 2) == 0)
		name += 2;
	const char *const *texts = files->log.paths.items;
	uint32_t exact = *ret = find_exactly(files, name);
	if (files->history.paths[exact].maker)
		return NULL;

	// A tool may have looked in vain for that very path, and have made it elsewhere.
	bool is_known = files->history.paths[exact].read_version ||
			files->history.paths[exact].found_version;
	*ret = 0;
	for (uint32_t path = 1; !is_known && path < files->log.paths.count; path++) {
		if (!files->history.paths[path].maker || !ends_in(texts[path], name))
			continue;
		if (*ret)
			return error_new(EINVAL, "%s could be %s or %s; give more of its path",
					 name, texts[*ret], texts[path]);
		*ret = path;
	}
	if (*ret)
		return NULL;
	return error_new(
		ENOENT, "%s %s%s",
		is_known ? "this build used, but did not make," : "nothing in this build made",
		name, files->is_uncertain ? ", unless it was in the events that were lost" : "");
}

// The time of the old output, or if nothing looked at that, of the oldest other of the same step.
static bool find_old_time(const struct step_files *files, uint32_t path, int64_t *ret)
{
	const struct path_history *paths = files->history.paths;
	uint32_t version = paths[path].found_version;
	const struct file_version *versions = files->log.versions.items;
	array_each(other, ARRAY_IF(!version, files->of_step[paths[path].maker].outputs)) {
		uint32_t found = paths[*other].found_version;
		if (found && (!version || versions[found].mtime_ns < versions[version].mtime_ns))
			version = found;
	}
	*ret = versions[version].mtime_ns;
	return version;
}

// Adds what set off the step that made `path`, and queues the inputs that the build remade.
static void explain(const struct step_files *files, uint32_t path, struct provenance *provenance,
		    struct u32_array *queue)
{
	const struct path_history *history = &files->history.paths[path];
	int64_t old_ns;
	if (history->was_missing || !find_old_time(files, path, &old_ns)) {
		array_push(&provenance->causes,
			   (struct cause){ .kind = history->was_missing ? CAUSE_MISSING
									: CAUSE_UNKNOWN,
					   .path = path });
		return;
	}

	bool is_explained = false;
	array_each(input, files->of_step[history->maker].inputs) {
		int64_t mtime_ns = step_files_version(files, input->path).mtime_ns;
		// What a tool writes for a step, such as a file of arguments, comes after its
		// decision.
		if (mtime_ns <= old_ns ||
		    (input->maker && files->steps.all.items[input->maker].role != ROLE_STEP))
			continue;
		is_explained = true;
		if (provenance->leads_to[input->path] || input->path == provenance->path)
			continue;
		provenance->leads_to[input->path] = path;
		const char *text = files->log.paths.items[input->path];
		if (input->maker && files->history.paths[input->path].maker)
			array_push(queue, input->path);
		else
			array_push(&provenance->causes,
				   (struct cause){ CAUSE_CHANGED, input->path,
						   path_is_of_system(files->directory, text),
						   mtime_ns });
	}
	if (!is_explained)
		array_push(&provenance->causes,
			   (struct cause){ .kind = CAUSE_OTHER, .path = path });
}

static int likeliest_first(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;
	return COMPARE(a->is_of_system, b->is_of_system) ?: COMPARE(a->kind, b->kind) ?: COMPARE(b->mtime_ns, a->mtime_ns) ?: COMPARE(a->path, b->path);
}

struct ember_error *provenance_find(const struct step_files *files, const char *name,
				    struct provenance *ret)
{
	TRY(find_output(files, name, &ret->path));
	ret->maker = files->history.paths[ret->path].maker;
	ret->leads_to = memory_zeroed(files->log.paths.count, sizeof(*ret->leads_to));

	OWNED(free) bool *is_explained = memory_zeroed(files->steps.all.count, sizeof(bool));
	OWNED_ARRAY struct u32_array queue = { 0 };
	array_push(&queue, ret->path);
	for (size_t i = 0; i < queue.count; i++) {
		uint32_t maker = files->history.paths[queue.items[i]].maker;
		if (!is_explained[maker])
			explain(files, queue.items[i], ret, &queue);
		is_explained[maker] = true;
	}
	array_sort(&ret->causes, likeliest_first);
	return NULL;
}

void provenance_deinit(struct provenance *provenance)
{
	array_free(&provenance->causes);
	free(provenance->leads_to);
}
