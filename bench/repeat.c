// Fills a folder with packs, by going round the recordings of another: repeat FROM TO COUNT
// Each of the COUNT intervals is dated where the one before ends, and so its processes are new.
#include <stdio.h>

#include "recording/folder.h"
#include "recording/pack.h"

static struct ember_error *write_pack(const char *from, struct interval_file_array files,
				      const char *to, struct interval_file pack, int64_t *now_ns)
{
	OWNED(interval_destroy) struct interval *interval = interval_create();
	OWNED(pack_writer_destroy) struct pack_writer *writer = pack_writer_create();
	for (uint64_t number = pack.number; number < interval_file_end(pack); number++) {
		OWNED(free)
		char *path = interval_file_path(from, files.items[(number - 1) % files.count]);
		TRY(interval_load(interval, path));
		*interval_find_setting(interval, "start_unix_ns") = *now_ns;
		*interval_find_setting(interval, "start_monotonic_ns") = *now_ns;
		*now_ns += interval_duration_ns(interval);
		pack_writer_add(writer, interval);
	}
	OWNED(free) char *path = interval_file_path(to, pack);
	return pack_writer_save(writer, interval, path);
}

static struct ember_error *repeat(const char *from, const char *to, int64_t count)
{
	OWNED_ARRAY struct interval_file_array files = { 0 };
	TRY(folder_list(from, &files, NULL));
	int64_t now_ns = clock_ns(CLOCK_REALTIME);
	for (int64_t done = 0; done < count && files.count; done += PACK_COUNT_LIMIT) {
		struct interval_file pack = { .number = (uint64_t)done + 1,
					      .start_unix_ns = now_ns / SECOND * SECOND,
					      .packed = (uint64_t)clamp(count - done, 1,
									PACK_COUNT_LIMIT) };
		TRY(write_pack(from, files, to, pack, &now_ns));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	OWNED(ember_error_destroy)
	struct ember_error *error = repeat(argv[1], argv[2], strtol(argv[3], NULL, 10));
	if (error)
		fprintf(stderr, "%s\n", ember_error_message(error));
	return error != NULL;
}
