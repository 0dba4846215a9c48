#include "capture/probes/total_table.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "skeleton.h"

#define BATCH 256

struct total_entry_array total_table_read(const struct skeleton *skeleton)
{
	struct total_entry_array entries = { 0 };
	struct total_key keys[BATCH];
	struct total totals[BATCH];
	uint64_t position = 0;
	int result = 0;
	for (void *from = NULL; result == 0; from = &position) {
		uint32_t count = BATCH;
		result = bpf_map_lookup_batch(bpf_map__fd(skeleton->maps.totals), from, &position,
					      keys, totals, &count, NULL);
		for (uint32_t i = 0; i < count && (result == 0 || result == -ENOENT); i++)
			array_push(&entries, (struct total_entry){ keys[i], totals[i] });
	}
	return entries;
}

uint32_t total_table_renew(struct skeleton *skeleton)
{
	return ++skeleton->bss->totals_generation;
}

void total_table_remove(const struct skeleton *skeleton, const struct total_key *key)
{
	bpf_map_delete_elem(bpf_map__fd(skeleton->maps.totals), key);
}
