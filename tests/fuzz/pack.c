// The input is one of the agent's packs, before compression. If it can be read, a period is cut
// from it and merged, and an interval is made a recording again, as for delivery.
#include "recording/pack.h"

#include <glob.h>

#include "base/gzip.h"
#include "fuzz.h"
#include "in_place.h"
#include "recording/folder.h"
#include "recording/folder_reader.h"

#define INTERVAL_COUNT 3
#define PACK "20260101T000000Z-000001-000003.pack"

int LLVMFuzzerInitialize(int *argc, char ***argv);

static void write_seed(const char *path, char *const recordings[INTERVAL_COUNT])
{
	OWNED(interval_destroy) struct interval *interval = interval_create();
	OWNED(pack_writer_destroy) struct pack_writer *writer = pack_writer_create();
	for (int i = 0; i < INTERVAL_COUNT; i++) {
		assert(!interval_load(interval, recordings[i]));
		pack_writer_add(writer, interval);
	}
	assert(!pack_writer_save(writer, interval, PACK));

	CLEANUP(close_fd) int fd = open(PACK, O_RDONLY);
	OWNED_ARRAY struct byte_array packed = { 0 }, plain = { 0 };
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	assert(pread(fd, array_extend(&packed, size), size, 0) == (ssize_t)size);
	assert(gunzip(packed, PACK_SIZE_LIMIT, &plain));
	write_file(path, (struct cursor){ plain.items, plain.items + plain.count, false });
}

// Only the product can write a pack, so the first inputs are made here and not by make-seeds.
int LLVMFuzzerInitialize(int *argc __attribute__((unused)), char ***argv __attribute__((unused)))
{
	CLEANUP(globfree) glob_t found;
	assert(!glob(SOURCE_ROOT "tests/fixtures/version-1/folder/*.ember", 0, NULL, &found));
	assert(found.gl_pathc == INTERVAL_COUNT);
	write_seed("pack/agent", found.gl_pathv);
	write_seed("pack/varied", (char *[]){ "varied.ember", "version-2.ember", "varied.ember" });
	return 0;
}

// Gives the time from the middle of the first interval to the middle of the last.
static bool read_period(struct period *ret)
{
	OWNED(interval_destroy) struct interval *interval = interval_create();
	OWNED(pack_close) struct pack *pack = NULL;
	OWNED(ember_error_destroy)
	struct ember_error *error = pack_open(PACK, INTERVAL_COUNT, interval, &pack);
	for (int i = 0; i < INTERVAL_COUNT && !error && !(error = pack_read(pack)); i++)
		*(i ? &ret->until_ns : &ret->since_ns) =
			interval_start_ns(interval) + interval_duration_ns(interval) / 2;
	return !error;
}

FUZZ_TARGET
{
	OWNED_ARRAY struct byte_array packed = gzip(input.at, size_of(input));
	write_file(PACK, (struct cursor){ packed.items, packed.items + packed.count, false });
	struct period period = { 0 };
	if (!read_period(&period))
		return;

	struct interval_file file;
	interval_file_parse(PACK, &file);
	OWNED(reader_close) struct reader *merged = NULL;
	OWNED(reader_close) struct reader *single = NULL;
	ember_error_destroy(recording_open(PACK, period, &merged));
	ember_error_destroy(folder_open_interval(".", file, 2, &single));
	if (merged)
		free(recording_describe_period(merged));
}
