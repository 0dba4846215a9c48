#include "recording/symbolize.h"

#include "object/catalogue.h"
#include "object/debug_file.h"
#include "object/open.h"
#include "recording/frame_details.h"
#include "recording/migration.h"
#include "recording/reader.h"

struct stored_object {
	int64_t key; // its id
	char *path, *build_id;
	struct stored_frame_array frames;
};

struct job {
	const struct symbolize_options *options;
	MAP(struct stored_object) objects;
	struct earlier_contents contents;
	size_t done;
	struct catalogue *catalogue;
	struct debuginfod *client;
	struct store *store;
};

static void job_deinit(struct job *job)
{
	map_each(object, job->objects) {
		free(object->path);
		free(object->build_id);
		array_free(&object->frames);
	}
	map_free(&job->objects);
	catalogue_destroy(job->catalogue);
	debuginfod_destroy(job->client);
	store_destroy(job->store);
}

static bool load_object(void *context, const struct query_row *row)
{
	struct job *job = context;
	const char *build_id = row_text(row, 2);
	size_t digits = strlen(build_id);
	if (digits == 1 || build_id[strspn(build_id, "0123456789abcdef")] ||
	    map_has(&job->objects, row_number(row, 0)))
		return false;
	struct stored_object object = { .key = row_number(row, 0),
					.path = string_copy(row_text(row, 1)),
					.build_id = digits ? string_copy(build_id) : NULL };
	map_put(&job->objects, object);
	return true;
}

static bool load_frame(void *context, const struct query_row *row)
{
	struct job *job = context;
	struct stored_object *object = map_find(&job->objects, row_number(row, 1));
	if (object)
		array_push(&object->frames, stored_frame_of_row(row));
	return true;
}

static bool load_string_count(void *context, const struct query_row *row)
{
	((struct job *)context)->contents.string_count = (size_t)row_number(row, 0);
	return true;
}

static bool skip_row(void *context, const struct query_row *row)
{
	(void)context;
	(void)row;
	return true;
}

// An upgrade stores whatever the old tables give, and in a hostile file they may be views without
// end. The reader stops those, so it goes through the same rows first.
static struct ember_error *check_upgrade(struct reader *reader)
{
	const char *table;
	for (size_t i = 0; (table = migration_table(reader_version(reader), i)); i++) {
		OWNED(free) char *sql = string_format("SELECT * FROM %s", table);
		TRY(reader_each(reader, sql, skip_row, NULL));
	}
	return NULL;
}

static struct ember_error *load(const char *path, struct job *job)
{
	OWNED(reader_close) struct reader *reader = NULL;
	TRY(reader_open(path, &reader));
	job->contents.version = reader_version(reader);
	TRY(check_upgrade(reader));
	TRY(reader_each(reader, "SELECT id, path, build_id FROM object WHERE kind = 'user'",
			load_object, job));
	TRY(reader_each(reader, STORED_FRAMES_QUERY, load_frame, job));
	return reader_each(reader, "SELECT max(id) FROM string", load_string_count, job);
}

// Gives the object the file `fd`, which is consumed, if it has the right build ID.
static bool try_file(struct object *object, const char *build_id, int fd)
{
	if (fd < 0 || object->fd >= 0) {
		close_fd(&fd);
		return false;
	}
	object_attach_for_names(object, fd);
	if (!object->problem && object->build_id && strcmp(object->build_id, build_id) == 0)
		return true;
	object_detach(object);
	return false;
}

// Returns where the names will come from, or NULL.
static const char *find_files(const struct job *job, const char *build_id, struct object *object)
{
	if (strcmp(object->path, "[vdso]") == 0) {
		OWNED(object_release)
		struct object *own = object_create(0, OBJECT_VDSO, object->path);
		object_attach_vdso(own);
		try_file(object, build_id, take_fd(&own->fd));
	}
	try_file(object, build_id, open_regular(OWN_ROOT, object->path));

	const char *listed = catalogue_find(job->catalogue, build_id);
	if (listed && (try_file(object, build_id, open_regular(OWN_ROOT, listed)) ||
		       debug_file_accept(object, open_regular(OWN_ROOT, listed), listed)))
		return listed;
	if (object->fd >= 0)
		return object->path;
	if (try_file(object, build_id, debug_file_open_by_id(object, build_id, NULL)))
		return "/usr/lib/debug";
	return try_file(object, build_id, debuginfod_fetch(job->client, build_id)) ? "debuginfod"
										   : NULL;
}

static void symbolize_object(struct job *job, struct stored_object *stored)
{
	OWNED(object_release) struct object *object = object_create(1, OBJECT_FILE, stored->path);
	const char *source = stored->build_id ? find_files(job, stored->build_id, object) : NULL;
	if (source) {
		frame_names_write(job->store, object, stored->frames);
		OWNED(ember_error_destroy)
		struct ember_error *error =
			frame_details_write(job->store, object, stored->frames, job->client);
		STORE(job->store, "UPDATE object SET problem = ? WHERE id = ?",
		      TEXT(error ? ember_error_message(error) : NULL), INTEGER(stored->key));
	}

	struct symbolized result = { .path = stored->path,
				     .has_build_id = stored->build_id,
				     .source = source ? debug_file_path(object) ?: source : NULL,
				     .frames = stored->frames.count };
	array_each(frame, stored->frames)
		result.named += frame->is_named;
	job->options->report(job->options->context, &result);
}

static bool keep_going(void *context)
{
	const struct job *job = context;
	const struct symbolize_options *options = job->options;
	return !options->progress ||
	       options->progress(options->context, job->objects.items[job->done].path, job->done,
				 job->objects.count);
}

struct ember_error *symbolize_recording(const char *path, const struct symbolize_options *options)
{
	CLEANUP(job_deinit) struct job job = { .options = options };
	TRY(load(path, &job));
	TRY(catalogue_create(options->search_paths, &job.catalogue));
	TRY(debuginfod_create(options->user, keep_going, &job, &job.client));
	TRY(store_reopen(path, options->user, job.contents, &job.store));

	for (; job.done < job.objects.count && keep_going(&job); job.done++)
		if (job.objects.items[job.done].frames.count)
			symbolize_object(&job, &job.objects.items[job.done]);
	store_setting(job.store, "symbolized", INTEGER(true));
	return store_close(job.store);
}
