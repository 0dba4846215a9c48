// The lines of source that --embed-source puts into the page.
//
// A recording may name any file as a source. So the page gets only the lines that stacks pass
// through and their neighbours, of regular files, read with the rights of whoever asked.
#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text_pool.h"
#include "base/user.h"
#include "export/page_columns.h"
#include "export/page_data.h"
#include "object/open.h"

#define CONTEXT_LINES 2
#define LINE_LENGTH_LIMIT 300
#define FILE_SIZE_LIMIT (32 << 20)

static void add_lines(FILE *file, const struct page_place *wanted, const struct page_place *end,
		      json_t *lines)
{
	OWNED(free) char *text = NULL;
	size_t room = 0;
	for (uint32_t number = 1; wanted < end && getline(&text, &room, file) > 0; number++) {
		if (number + CONTEXT_LINES < wanted->line)
			continue;
		char key[16];
		snprintf(key, sizeof(key), "%" PRIu32, number);
		size_t length = strcspn(text, "\r\n");
		text[length < LINE_LENGTH_LIMIT ? length : LINE_LENGTH_LIMIT] = '\0';
		json_object_set_new(lines, key, json_text(text));
		while (wanted < end && wanted->line + CONTEXT_LINES <= number)
			wanted++;
	}
}

// Gives the lines by their numbers, or else why it cannot.
static json_t *read_source(const char *path, int64_t recorded_unix_ns,
			   const struct page_place *wanted, const struct page_place *end)
{
	CLEANUP(close_fd) int fd = open_regular(OWN_ROOT, path);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0)
		return json_sprintf("it cannot be read: %s", strerror(errno));
	// Files of /proc have no size, and may have no end.
	if (!status.st_size || status.st_size > FILE_SIZE_LIMIT)
		return json_sprintf("it is empty, or larger than %d MiB", FILE_SIZE_LIMIT >> 20);
	if (status.st_mtim.tv_sec > recorded_unix_ns / SECOND)
		return json_string("it has changed since the recording was made");
	OWNED(fclose) FILE *file = fdopen(fd, "r");
	if (!file)
		return json_sprintf("it cannot be read: %s", strerror(errno));
	take_fd(&fd);
	json_t *lines = json_object();
	add_lines(file, wanted, end, lines);
	return lines;
}

static int by_file_and_line(const void *left, const void *right)
{
	const struct page_place *a = left, *b = right;
	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

struct ember_error *page_write_source(struct page_data *page, FILE *out)
{
	const struct export_input *input = page->input;
	if (!input->embeds_source)
		return NULL;
	OWNED_ARRAY ARRAY(struct page_place) places = { 0 };
	map_each(place, page->stacks.places)
		if (place->key.line)
			array_push(&places, place->key);
	array_sort(&places, by_file_and_line);

	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(input->source_user, &user));
	WITH_RIGHTS_OF(user);
	int64_t end_unix_ns = clamp(input->profile->start_unix_ns, 0, INT64_MAX / 2) +
			      clamp(input->profile->duration_ns, 0, ROW_NUMBER_LIMIT);
	OWNED(json_decref) json_t *files = json_object();
	for (size_t first = 0, end = 0; first < places.count; first = end) {
		uint32_t file = places.items[first].file;
		while (end < places.count && places.items[end].file == file)
			end++;
		char key[16];
		snprintf(key, sizeof(key), "%" PRIu32, file);
		json_object_set_new(files, key,
				    read_source(text_pool_text(page->stacks.files, file),
						end_unix_ns, places.items + first,
						places.items + end));
	}
	fputs("\"source\":", out);
	json_dumpf(files, out, JSON_COMPACT);
	fputc(',', out);
	return NULL;
}
