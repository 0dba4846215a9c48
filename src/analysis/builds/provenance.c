#include "analysis/builds/provenance.h"

#include <errno.h>

#include "base/memory.h"
#include "base/path.h"

#define SYMLINK_DEPTH_LIMIT 8

// The number of the path that is `name`, as seen from here or from where the command ran.
static uint32_t find_exactly(const struct step_files *files, const char *name)
{
	// The file itself may be a symbolic link.
	OWNED(free) char *folder = string_format("%.*s.", (int)(basename(name) - name), name);
	OWNED(free) char *real = realpath(folder, NULL);
	if (real)
		string_append(&real, "/%s", basename(name));
	uint32_t found = 0;
	for (uint32_t path = 1; path < files->log.paths.count; path++) {
		const char *text = files->log.paths.items[path];
		if (real && strcmp(text, real) == 0 && files->history.paths[path].maker)
			return path;
		if (strcmp(text, name) == 0 || strcmp(path_from(files->directory, text), name) == 0)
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

struct symlink {
	const char *path;
	char *text;
};

static bool note_symlink_text(void *context, const struct query_row *row)
{
	struct symlink *link = context;
	if (strcmp(row_text(row, 0), link->path) == 0) {
		free(link->text);
		link->text = string_copy(row_text(row, 1));
	}
	return true;
}

// Moves on from a symbolic link, such as libz.so, for as long as the build made what it leads to.
static struct ember_error *follow_symlinks(struct reader *reader, const struct step_files *files,
					   uint32_t *path)
{
	const char *const *texts = files->log.paths.items;
	for (int depth = 0; depth < SYMLINK_DEPTH_LIMIT; depth++) {
		uint32_t made_at =
			files->history.files.items[files->history.paths[*path].file].symlink_path;
		if (!made_at)
			break;
		struct symlink link = { .path = texts[made_at] };
		struct ember_error *error = reader_each(
			reader,
			"SELECT path, from_path FROM file_accesses WHERE kind = 'symlink' ORDER BY time_ns",
			note_symlink_text, &link);
		OWNED(free) char *text = link.text;
		if (error || !text)
			return error;
		const char *own = texts[*path], *slash = strrchr(own, '/') ?: own;
		OWNED(free) char *folder = string_format("%.*s", (int)(slash - own), own);
		OWNED(free) char *name = path_join(folder, text);
		uint32_t target = find_exactly(files, name);
		if (!files->history.paths[target].maker)
			break;
		*path = target;
	}
	return NULL;
}

static struct u32_array find_earlier_makers(const struct step_files *files, uint32_t path)
{
	struct step_input_array edited = files->of_step[files->history.paths[path].maker].edited;
	struct u32_array makers = { 0 };
	for (size_t i = edited.count; i-- > 0;)
		if (edited.items[i].path == path &&
		    files->steps.all.items[edited.items[i].maker].role == ROLE_STEP)
			array_push(&makers, edited.items[i].maker);
	return makers;
}

// What was read by the steps that made and then edited a file, other than that file.
static struct step_input_array find_inputs(const struct step_files *files, uint32_t path)
{
	OWNED_ARRAY struct u32_array makers = find_earlier_makers(files, path);
	array_push(&makers, files->history.paths[path].maker);
	struct step_input_array inputs = { 0 };
	MAP(struct { uint32_t key; }) seen = { 0 };
	map_obtain(&seen, path);
	array_each(maker, makers)
		array_each(input, files->of_step[*maker].inputs)
			if (map_intern(&seen, input->path) > inputs.count)
				array_push(&inputs, *input);
	map_free(&seen);
	return inputs;
}

// An output to explain.
struct inquiry {
	uint32_t path;
	uint32_t later_version; // the old one of the file that it went into, or 0
};

struct inquirer {
	const struct step_files *files;
	struct provenance *answer;
	ARRAY(struct inquiry) queue;
	// By their last parts, the paths that were only looked at; 0 if there are several.
	TEXT_MAP(PAIR(const char *, uint32_t)) spellings;
};

// An open file has its real path, but a lookup has the one that was written, perhaps with links in
// it.
static void find_spellings(struct inquirer *inquirer)
{
	const struct step_files *files = inquirer->files;
	for (uint32_t path = 1; path < files->log.paths.count; path++) {
		const struct path_history *history = &files->history.paths[path];
		const char *name = basename(files->log.paths.items[path]);
		if (history->found_version && !history->maker && !history->read_version) {
			uint32_t only = map_has(&inquirer->spellings, name) ? 0 : path;
			map_set(&inquirer->spellings, name, only);
		}
	}
}

// The old output, or if nothing looked at that, the oldest other of the same step.
static uint32_t find_old_version(struct inquirer *inquirer, uint32_t path)
{
	const struct step_files *files = inquirer->files;
	const struct path_history *paths = files->history.paths;
	const struct file_version *versions = files->log.versions.items;
	uint32_t version = paths[path].found_version;
	array_each(other, ARRAY_IF(!version, files->of_step[paths[path].maker].outputs)) {
		uint32_t found = paths[*other].found_version;
		if (found && (!version || versions[found].mtime_ns < versions[version].mtime_ns))
			version = found;
	}
	return version
		       ?: paths[map_get(&inquirer->spellings,
					basename(files->log.paths.items[path]))]
				  .found_version;
}

// Adds what set off the step that made a file, and queues the inputs that the build remade.
static void explain(struct inquirer *inquirer, struct inquiry inquiry)
{
	const struct step_files *files = inquirer->files;
	struct provenance *provenance = inquirer->answer;
	uint32_t path = inquiry.path;
	const struct path_history *history = &files->history.paths[path];
	// A file that is only a stage on the way to another is as old as that one.
	uint32_t old = !history->file && inquiry.later_version ? inquiry.later_version
		       : history->was_missing ? 0 : find_old_version(inquirer, path) ?: inquiry.later_version;
	if (!old) {
		array_push(&provenance->causes,
			   (struct cause){ .kind = history->was_missing ? CAUSE_MISSING
									: CAUSE_UNKNOWN,
					   .path = path });
		return;
	}

	int64_t old_ns = files->log.versions.items[old].mtime_ns;
	bool is_explained = false;
	OWNED_ARRAY struct step_input_array inputs = find_inputs(files, path);
	array_each(input, inputs) {
		int64_t mtime_ns = step_files_version(files, input->path).mtime_ns;
		// What a tool writes for a step, such as a file of arguments, comes after its
		// decision.
		if (((mtime_ns || !input->maker) && mtime_ns <= old_ns) ||
		    (input->maker && files->steps.all.items[input->maker].role != ROLE_STEP))
			continue;
		is_explained = true;
		if (provenance->leads_to[input->path] || input->path == provenance->path)
			continue;
		provenance->leads_to[input->path] = path;
		const char *text = files->log.paths.items[input->path];
		if (input->maker && files->history.paths[input->path].maker)
			array_push(&inquirer->queue, (struct inquiry){ input->path, old });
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

struct ember_error *provenance_find(struct reader *reader, const struct step_files *files,
				    const char *name, struct provenance *ret)
{
	TRY(find_output(files, name, &ret->path));
	uint32_t asked = ret->path;
	TRY(follow_symlinks(reader, files, &ret->path));
	ret->symlink = asked == ret->path ? 0 : asked;
	ret->maker = files->history.paths[ret->path].maker;
	ret->earlier_makers = find_earlier_makers(files, ret->path);
	ret->inputs = find_inputs(files, ret->path);
	ret->leads_to = memory_zeroed(files->log.paths.count, sizeof(*ret->leads_to));

	OWNED(free) bool *is_explained = memory_zeroed(files->steps.all.count, sizeof(bool));
	struct inquirer inquirer = { .files = files, .answer = ret };
	find_spellings(&inquirer);
	array_push(&inquirer.queue, (struct inquiry){ .path = ret->path });
	for (size_t i = 0; i < inquirer.queue.count; i++) {
		uint32_t maker = files->history.paths[inquirer.queue.items[i].path].maker;
		if (!is_explained[maker])
			explain(&inquirer, inquirer.queue.items[i]);
		is_explained[maker] = true;
	}
	array_free(&inquirer.queue);
	map_free(&inquirer.spellings);
	array_sort(&ret->causes, likeliest_first);
	return NULL;
}

void provenance_deinit(struct provenance *provenance)
{
	array_free(&provenance->earlier_makers);
	array_free(&provenance->inputs);
	array_free(&provenance->causes);
	free(provenance->leads_to);
}
