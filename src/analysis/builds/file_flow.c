#include "analysis/builds/file_flow.h"

#include "base/memory.h"

// Two steps may make one file in turn, as a linker and strip do.
#define SHARED_WRITERS 3

// The life of one file. The kernel gives a deleted file's inode to a new one, which is another.
struct file {
	uint32_t writer; // the latest step to write it, or 0
	uint32_t writer_count;
	bool is_shared;
	int64_t placed_ns; // when it was renamed or linked into place after that write, or 0
};

// A read of a path, which links to the one before it.
struct read {
	uint32_t step, earlier;
	uint32_t file, writer; // as they were at the time
	int64_t placed_ns;
};

struct path {
	uint32_t file; // that it last led to
	uint32_t last_read;
	uint32_t last_checked; // reads up to this one have been compared with a write
	bool was_written;
};

struct overwrite {
	struct conflict conflict;
	uint32_t file;
};

struct follower {
	const struct steps *steps;
	const struct access_log *log;
	ARRAY(struct file) files; // item 0 stands for none, here and in `reads`
	ARRAY(struct read) reads;
	ARRAY(struct overwrite) overwrites;
	uint32_t *inode_files;
	struct path *paths;
};

static struct file *file_of(struct follower *follower, const struct logged_access *access)
{
	struct path *path = &follower->paths[access->path];
	uint32_t *number = access->inode ? &follower->inode_files[access->inode] : &path->file;
	bool is_created = access->kind == ACCESS_WRITE && access->was_empty && *number &&
			  *number != path->file;
	if (!*number || is_created) {
		*number = (uint32_t)follower->files.count;
		array_push(&follower->files, (struct file){});
	}
	path->file = *number;
	return &follower->files.items[*number];
}

static void note_read(struct follower *follower, const struct logged_access *access, uint32_t step)
{
	const struct file *file = file_of(follower, access);
	struct path *path = &follower->paths[access->path];
	const struct read *last = &follower->reads.items[path->last_read];
	if (file->writer == step || (last->step == step && last->writer == file->writer))
		return;
	array_push(&follower->reads, (struct read){ step, path->last_read, path->file, file->writer,
						    file->placed_ns });
	path->last_read = (uint32_t)follower->reads.count - 1;
}

// Notes the steps that read what was at a path, which `step` is now replacing.
static void note_replacement(struct follower *follower, uint32_t number, uint32_t step)
{
	struct path *path = &follower->paths[number];
	for (uint32_t at = path->last_read; at > path->last_checked;
	     at = follower->reads.items[at].earlier) {
		uint32_t reader = follower->reads.items[at].step;
		if (reader != step)
			array_push(&follower->overwrites,
				   (struct overwrite){ { reader, step, number }, path->file });
	}
	path->last_checked = path->last_read;
	path->was_written = true;
}

static void note_write(struct follower *follower, const struct logged_access *access, uint32_t step)
{
	struct file *file = file_of(follower, access);
	const struct step *steps = follower->steps->all.items;
	// Go adds to the archive that its compiler wrote, which is still that step's work.
	if (steps[step].role == ROLE_TOOL && file->writer && !access->was_empty)
		return;
	// A script or a tool often opens a file only to hand it to a step.
	if (file->writer != step && steps[step].role == ROLE_STEP) {
		const struct step *before = &steps[file->writer];
		bool overlaps = file->writer && before->role == ROLE_STEP &&
				before->end_ns > steps[step].start_ns;
		file->is_shared |= ++file->writer_count >= SHARED_WRITERS || overlaps;
	}
	file->writer = step;
	file->placed_ns = 0;
	note_replacement(follower, access->path, step);
}

static void note_new_name(struct follower *follower, const struct logged_access *access,
			  uint32_t step)
{
	uint32_t number = follower->paths[access->from_path].file;
	follower->paths[access->path].file = number;
	if (access->kind == ACCESS_RENAME)
		follower->paths[access->from_path].file = 0;
	struct file *file = file_of(follower, access);
	// A tool that links an output into place has not made it, but a step that does so has.
	if (follower->steps->all.items[step].role == ROLE_STEP &&
	    (access->kind == ACCESS_RENAME || file->writer == step)) {
		file->writer = step;
		file->placed_ns = access->time_ns;
	}
	note_replacement(follower, access->path, step);
}

static void follow(struct follower *follower, const struct logged_access *access)
{
	uint32_t step = follower->steps->of_process.items[access->process];
	if (!step)
		return;
	if (access->kind == ACCESS_READ || access->kind == ACCESS_EXEC)
		note_read(follower, access, step);
	else if (access->kind == ACCESS_WRITE)
		note_write(follower, access, step);
	else if (access->kind == ACCESS_RENAME || access->kind == ACCESS_LINK)
		note_new_name(follower, access, step);
	else if (access->kind == ACCESS_DELETE)
		follower->paths[access->path].file = 0;
}

// Whichever step comes first fills these, and any other could have.
static bool is_in_cache(const char *path)
{
	return strstr(path, "/__pycache__/") || strstr(path, "/.ccache/") ||
	       strstr(path, "/ccache/") || strstr(path, "/sccache/");
}

static void add_conflict(const struct follower *follower, struct file_flow *flow,
			 struct conflict conflict)
{
	const struct step *steps = follower->steps->all.items;
	if (steps[conflict.reader].is_job && steps[conflict.writer].is_job &&
	    flow->conflicts.count < CONFLICT_LIMIT)
		array_push(&flow->conflicts, conflict);
}

DEFINE_MAP(
	pair_set, struct { uint64_t key; });

static void judge_read(const struct follower *follower, const struct read *read, uint32_t path,
		       struct pair_set *linked, struct file_flow *flow)
{
	const struct step *writer = &follower->steps->all.items[read->writer],
			  *reader = &follower->steps->all.items[read->step];
	bool is_early = writer->end_ns > reader->start_ns;
	// Cargo starts a crate once another has renamed its metadata into place.
	bool was_placed = read->placed_ns > writer->start_ns && read->placed_ns <= reader->start_ns;
	if (is_early && !read->placed_ns)
		add_conflict(follower, flow, (struct conflict){ read->step, read->writer, path });
	if (is_early && !was_placed)
		return;
	size_t known = linked->count,
	       position = map_intern(linked, (uint64_t)read->writer << 32 | read->step);
	struct dependency dependency = { read->writer, read->step, path,
					 is_early ? read->placed_ns : 0 };
	if (position == known)
		array_push(&flow->dependencies, dependency);
	else if (is_early && dependency.early_ns > flow->dependencies.items[position].early_ns)
		flow->dependencies.items[position] = dependency;
}

static void judge_reads(const struct follower *follower, struct file_flow *flow)
{
	struct pair_set linked = { 0 };
	OWNED(free)
	uint32_t *last_input = memory_zeroed(follower->steps->all.count, sizeof(uint32_t));
	for (uint32_t path = 1; path < follower->log->paths.count; path++) {
		uint32_t at = follower->paths[path].last_read;
		if (!at || is_in_cache(follower->log->paths.items[path]))
			continue;
		for (; at; at = follower->reads.items[at].earlier) {
			const struct read *read = &follower->reads.items[at];
			if (read->writer && !follower->files.items[read->file].is_shared)
				judge_read(follower, read, path, &linked, flow);
			if (read->writer || follower->paths[path].was_written ||
			    last_input[read->step] == path ||
			    follower->steps->all.items[read->step].role != ROLE_STEP)
				continue;
			last_input[read->step] = path;
			array_push(&flow->inputs, (struct input_read){ path, read->step });
		}
	}
	map_free(&linked);
}

struct file_flow file_flow_find(const struct steps *steps, const struct access_log *log)
{
	struct follower follower = { .steps = steps,
				     .log = log,
				     .inode_files =
					     memory_zeroed(log->inode_count, sizeof(uint32_t)),
				     .paths =
					     memory_zeroed(log->paths.count, sizeof(struct path)) };
	array_push(&follower.files, (struct file){});
	array_push(&follower.reads, (struct read){});
	array_each(access, log->all)
		follow(&follower, access);

	struct file_flow flow = { 0 };
	judge_reads(&follower, &flow);
	array_each(overwrite, follower.overwrites)
		if (!follower.files.items[overwrite->file].is_shared &&
		    !is_in_cache(log->paths.items[overwrite->conflict.path]))
			add_conflict(&follower, &flow, overwrite->conflict);

	array_free(&follower.files);
	array_free(&follower.reads);
	array_free(&follower.overwrites);
	free(follower.inode_files);
	free(follower.paths);
	return flow;
}

void file_flow_deinit(struct file_flow *flow)
{
	array_free(&flow->dependencies);
	array_free(&flow->conflicts);
	array_free(&flow->inputs);
}
