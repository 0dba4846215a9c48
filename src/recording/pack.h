// A pack holds successive intervals in one file, with every row and cell that their recordings had.
//
// An idle interval's recording is nearly all schema, and a busy one repeats the names of the one
// before. A pack has each text once, and keeps each column's cells together, across its intervals,
// so that like is compressed with like. The file is one gzip stream, whose checksum finds damage.
// Its numbers are in signed LEB128, and its texts end with NUL.
//
//   PACK_MARK
//   the recordings' format version, and the number of intervals
//   the number of texts, and each text
//   for each table: its name, and a part with its number of rows in each interval
//     for each of its columns: its name, and a part with its cells (pack_column.h)
//
// A part is its size and then its bytes.
#pragma once

#include "recording/interval.h"

// No pack expands to more than this.
#define PACK_SIZE_LIMIT (1 << 29)

struct pack_writer;

struct pack_writer *pack_writer_create(void);
void pack_writer_destroy(struct pack_writer *writer);
DEFINE_OWNED(struct pack_writer *, pack_writer_destroy)

// Every call must be given the same `interval`, loaded anew, since they share its texts.
void pack_writer_add(struct pack_writer *writer, const struct interval *interval);

// The file appears at `path` only once it is whole and on the disk.
struct ember_error *pack_writer_save(const struct pack_writer *writer,
				     const struct interval *interval, const char *path);

struct pack;

// Replaces the texts of `interval`, which must outlive the pack and is where its rows will go.
// `count` is how many intervals it must have.
struct ember_error *pack_open(const char *path, size_t count, struct interval *interval,
			      struct pack **ret);
void pack_close(struct pack *pack);
DEFINE_OWNED(struct pack *, pack_close)

// Reads the next interval.
struct ember_error *pack_read(struct pack *pack);
