#include "analysis/builds/file_history.h"

#include "base/memory.h"

// Two steps may make one file in turn. Any number may edit a target, as strip does, by reading it
// first.
#define SHARED_WRITERS 3

static struct file_life *file_of(struct file_history *history, const struct logged_access *access)
{
	struct path_history *path = &history->paths[access->path];
	uint32_t *number = access->inode ? &history->inode_files[access->inode] : &path->file;
	// An empty file with a known inode, at a path that did not lead to it, has only reused
	// that.
	bool is_created = access->kind == ACCESS_WRITE && access->was_empty && *number &&
			  *number != path->file;
	if (!*number || is_created) {
		*number = (uint32_t)history->files.count;
		array_push(&history->files, (struct file_life){});
	}
	path->file = *number;
	return &history->files.items[*number];
}

static void note_read(struct file_history *history, const struct logged_access *access,
		      uint32_t step)
{
	struct file_life *file = file_of(history, access);
	file->reader = step;
	struct path_history *path = &history->paths[access->path];
	const struct file_read *last = &history->reads.items[path->last_read];
	path->read_version = access->version;
	if (file->writer == step || (last->step == step && last->writer == file->writer))
		return;
	array_push(&history->reads, (struct file_read){ step, path->last_read, path->file,
							file->writer, file->placed_ns });
	path->last_read = (uint32_t)history->reads.count - 1;
}

// Notes the steps that read what was at a path, which `step` is now replacing.
static void note_replacement(struct file_history *history, uint32_t number, uint32_t step)
{
	struct path_history *path = &history->paths[number];
	for (uint32_t at = path->last_read; at > path->last_checked;
	     at = history->reads.items[at].earlier) {
		uint32_t reader = history->reads.items[at].step;
		if (reader != step)
			array_push(&history->overwrites,
				   (struct overwrite){ { reader, step, number }, path->file });
	}
	if (path->missed_by && path->missed_by != step)
		array_push(&history->overwrites,
			   (struct overwrite){ { path->missed_by, step, number }, path->file });
	path->missed_by = 0;
	path->last_checked = path->last_read;
	path->maker = history->files.items[path->file].writer ?: step;
}

static void note_write(struct file_history *history, const struct logged_access *access,
		       uint32_t step)
{
	struct file_life *file = file_of(history, access);
	const struct step *steps = history->steps->all.items;
	// Go adds to the archive that its compiler wrote, which is still that step's work.
	if (steps[step].role == ROLE_TOOL && file->writer && !access->was_empty)
		return;
	// A script or a tool often opens a file only to hand it to a step.
	if (file->writer != step && steps[step].role == ROLE_STEP) {
		const struct step *before = &steps[file->writer];
		bool overlaps = file->writer && before->role == ROLE_STEP &&
				before->end_ns > steps[step].start_ns;
		bool is_edit = file->reader == step &&
			       steps[step].target == history->log->paths.items[access->path];
		file->writer_count += !is_edit;
		file->is_shared |= file->writer_count >= SHARED_WRITERS || overlaps;
	}
	file->writer = step;
	file->placed_ns = 0;
	note_replacement(history, access->path, step);
}

static void note_new_name(struct file_history *history, const struct logged_access *access,
			  uint32_t step)
{
	// A step needs the file that it moves, as much as one that it reads.
	if (history->steps->all.items[step].role == ROLE_STEP && access->from_path)
		note_read(history,
			  &(struct logged_access){ .path = access->from_path, .kind = ACCESS_READ },
			  step);
	uint32_t number = history->paths[access->from_path].file;
	history->paths[access->path].file = number;
	if (access->kind == ACCESS_RENAME)
		history->paths[access->from_path].file = 0;
	struct file_life *file = file_of(history, access);
	// A tool that links an output into place has not made it, but a step that does so has.
	if (history->steps->all.items[step].role == ROLE_STEP &&
	    (access->kind == ACCESS_RENAME || file->writer == step)) {
		file->writer = step;
		file->placed_ns = access->time_ns;
	}
	note_replacement(history, access->path, step);
}

// Readers open the file that it leads to, so it links no steps.
static void note_symlink(struct file_history *history, const struct logged_access *access,
			 uint32_t step)
{
	history->paths[access->path].file = 0;
	struct file_life *file = file_of(history, access);
	file->writer = history->paths[access->path].maker = step;
	file->symlink_path = access->path;
}

// The first look counts, unless another tool later finds nothing: a script may have cleaned up
// between them. Cargo removes an old output itself.
static void note_lookup(struct file_history *history, const struct logged_access *access,
			uint32_t step)
{
	struct path_history *path = &history->paths[access->path];
	if (access->kind == ACCESS_MISSING && history->steps->all.items[step].has_failed)
		path->missed_by = step;
	bool is_cleaned = access->kind == ACCESS_MISSING && step != path->first_seeker &&
			  history->steps->all.items[step].role != ROLE_STEP;
	if (path->maker || ((path->found_version || path->was_missing) && !is_cleaned))
		return;
	path->first_seeker = step;
	path->was_missing = access->kind == ACCESS_MISSING;
	path->found_version = path->was_missing ? 0 : access->version;
}

static void follow(struct file_history *history, const struct logged_access *access)
{
	uint32_t step = history->steps->of_process.items[access->process];
	if (!step)
		return;
	if (access->kind == ACCESS_READ || access->kind == ACCESS_EXEC)
		note_read(history, access, step);
	else if (access->kind == ACCESS_WRITE)
		note_write(history, access, step);
	else if (access->kind == ACCESS_RENAME || access->kind == ACCESS_LINK)
		note_new_name(history, access, step);
	else if (access->kind == ACCESS_DELETE)
		history->paths[access->path].file = 0;
	else if (access->kind == ACCESS_SYMLINK)
		note_symlink(history, access, step);
	else
		note_lookup(history, access, step);
}

struct file_history file_history_find(const struct steps *steps, const struct access_log *log)
{
	struct file_history history = {
		.steps = steps,
		.log = log,
		.inode_files = memory_zeroed(log->inode_count, sizeof(uint32_t)),
		.paths = memory_zeroed(log->paths.count, sizeof(struct path_history)),
	};
	array_push(&history.files, (struct file_life){});
	array_push(&history.reads, (struct file_read){});
	array_each(access, log->all)
		follow(&history, access);
	return history;
}

void file_history_deinit(struct file_history *history)
{
	array_free(&history->files);
	array_free(&history->reads);
	array_free(&history->overwrites);
	free(history->inode_files);
	free(history->paths);
}

bool path_is_in_cache(const char *path)
{
	return strstr(path, "/__pycache__/") || strstr(path, "/.ccache/") ||
	       strstr(path, "/ccache/") || strstr(path, "/sccache/") ||
	       strstr(path, "/go/telemetry/");
}
