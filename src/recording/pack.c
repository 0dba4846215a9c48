#include "recording/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/gzip.h"
#include "recording/output_file.h"
#include "recording/pack_column.h"

#define PACK_MARK "emberline pack"

// In both of these, the parts are in the order of the file.
struct pack_writer {
	ARRAY(struct byte_array) parts;
	int64_t count;
};

struct pack {
	char *path;
	struct interval *interval;
	struct byte_array bytes;
	ARRAY(struct cursor) parts;
};

struct pack_writer *pack_writer_create(void)
{
	return NEW(struct pack_writer);
}

void pack_writer_destroy(struct pack_writer *writer)
{
	if (!writer)
		return;
	array_each(part, writer->parts)
		array_free(part);
	array_free(&writer->parts);
	free(writer);
}

void pack_writer_add(struct pack_writer *writer, const struct interval *interval)
{
	size_t first = 0;
	array_each(table, interval->tables) {
		while (writer->parts.count <= first + table->columns.count)
			array_push(&writer->parts, (struct byte_array){});
		pack_put_number(&writer->parts.items[first++], (int64_t)table->rows);
		for (size_t i = 0; i < table->columns.count && table->rows; i++)
			pack_column_write(interval, table, i, &writer->parts.items[first + i]);
		first += table->columns.count;
	}
	writer->count++;
}

static void put_text(struct byte_array *bytes, const char *text)
{
	stpcpy((char *)array_extend(bytes, strlen(text) + 1), text);
}

static void put_part(struct byte_array *bytes, const char *name, const struct byte_array *part)
{
	put_text(bytes, name);
	pack_put_number(bytes, (int64_t)part->count);
	if (part->count)
		memcpy(array_extend(bytes, part->count), part->items, part->count);
}

struct ember_error *pack_writer_save(const struct pack_writer *writer,
				     const struct interval *interval, const char *path)
{
	OWNED_ARRAY struct byte_array bytes = { 0 };
	put_text(&bytes, PACK_MARK);
	pack_put_number(&bytes, RECORDING_FORMAT_VERSION);
	pack_put_number(&bytes, writer->count);
	pack_put_number(&bytes, (int64_t)text_pool_count(interval->texts));
	for (size_t i = 0; i < text_pool_count(interval->texts); i++)
		put_text(&bytes, text_pool_text(interval->texts, i));
	const struct byte_array *part = writer->parts.items;
	array_each(table, interval->schema->tables) {
		put_part(&bytes, table->name, part++);
		array_each(column, table->columns)
			put_part(&bytes, column->name, part++);
	}
	if (bytes.count > PACK_SIZE_LIMIT)
		return error_new(EFBIG, "cannot write %s: it would be too large", path);

	OWNED_ARRAY struct byte_array packed = gzip(bytes.items, bytes.count);
	CLEANUP(output_file_deinit) struct output_file file = OUTPUT_FILE_NONE;
	TRY(output_file_init(&file, path));
	return output_file_publish(&file, &(struct contents){ .bytes = packed.items,
							      .size = packed.count,
							      .is_synced = true });
}

static struct ember_error *damaged(const struct pack *pack)
{
	return error_new(EBADMSG, "%s is damaged or truncated; copy it again", pack->path);
}

static struct ember_error *expand_file(struct pack *pack)
{
	struct stat status;
	CLEANUP(close_fd) int fd = open(pack->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno("cannot read %s", pack->path);
	if (!S_ISREG(status.st_mode) || status.st_size > PACK_SIZE_LIMIT)
		return damaged(pack);
	OWNED_ARRAY struct byte_array packed = { 0 };
	size_t size = (size_t)status.st_size;
	array_extend(&packed, size);
	for (size_t done = 0; done < size;) {
		ssize_t got = read(fd, packed.items + done, size - done);
		if (got <= 0)
			return got ? error_errno("cannot read %s", pack->path) : damaged(pack);
		done += (size_t)got;
	}
	return gunzip(packed, PACK_SIZE_LIMIT, &pack->bytes) ? NULL : damaged(pack);
}

static const char *take_text(struct cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	while (cursor_byte(cursor))
		;
	return cursor->failed ? "" : text;
}

static void take_part(struct pack *pack, struct cursor *cursor, const char *name)
{
	cursor->failed |= strcmp(take_text(cursor), name) != 0;
	array_push(&pack->parts, cursor_split(cursor, cursor_sleb128(cursor)));
}

struct ember_error *pack_open(const char *path, size_t count, struct interval *interval,
			      struct pack **ret)
{
	OWNED(pack_close) struct pack *pack = NEW(struct pack);
	*pack = (struct pack){ .path = string_copy(path), .interval = interval };
	TRY(expand_file(pack));
	struct cursor cursor = { pack->bytes.items, pack->bytes.items + pack->bytes.count, false };
	if (strcmp(take_text(&cursor), PACK_MARK) != 0)
		return damaged(pack);
	_Static_assert(RECORDING_FORMAT_VERSION == 2,
		       "packs of version 2 must still be read, by that version's tables");
	if (cursor_sleb128(&cursor) != RECORDING_FORMAT_VERSION)
		return error_new(ENOTSUP, "%s has a later format; upgrade emberline", path);
	cursor.failed |= cursor_sleb128(&cursor) != count;

	text_pool_destroy(TAKE(interval->texts));
	for (uint64_t i = 0, texts = cursor_sleb128(&cursor); i < texts && !cursor.failed; i++) {
		size_t number = text_pool_number(&interval->texts, take_text(&cursor));
		cursor.failed |= number != i;
	}
	array_each(table, interval->schema->tables) {
		take_part(pack, &cursor, table->name);
		array_each(column, table->columns)
			take_part(pack, &cursor, column->name);
	}
	if (cursor.failed)
		return damaged(pack);
	*ret = TAKE(pack);
	return NULL;
}

void pack_close(struct pack *pack)
{
	if (!pack)
		return;
	array_free(&pack->parts);
	array_free(&pack->bytes);
	free(pack->path);
	free(pack);
}

struct ember_error *pack_read(struct pack *pack)
{
	struct cursor *part = pack->parts.items;
	size_t cells_left = INTERVAL_CELL_LIMIT;
	array_each(table, pack->interval->tables) {
		uint64_t rows = cursor_sleb128(part);
		if (part++->failed || rows > cells_left / table->columns.count ||
		    rows > (size_t)(part->end - part->at))
			return damaged(pack);
		cells_left -= rows * table->columns.count;
		interval_table_resize(table, rows);
		for (size_t i = 0; i < table->columns.count; i++, part++) {
			if (rows)
				pack_column_read(pack->interval, table, i, part);
			if (part->failed)
				return damaged(pack);
		}
	}
	return interval_is_sound(pack->interval) ? NULL : damaged(pack);
}
