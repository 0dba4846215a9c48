#include "capture/stacks/managed_frames.h"

#include "base/memory.h"
#include "bpf/script_records.h"

// With inlined calls, a stack can have more frames than its walk took steps.
#define WOVEN_LIMIT (WALK_MAX_DEPTH + SCRIPT_MAX_DEPTH + 1)

void managed_frames_insert(struct managed_frames *managed, uint32_t depth, int where)
{
	const struct insertion *last =
		managed->insertions.count ? &array_last(&managed->insertions) : NULL;
	uint32_t first = last ? last->first + last->count : 0;
	array_push(
		&managed->insertions,
		(struct insertion){ depth, where, first, (uint32_t)managed->frames.count - first });
}

static int innermost_first(const void *left, const void *right)
{
	const struct insertion *a = left, *b = right;
	return COMPARE(a->depth, b->depth) ?: COMPARE(a->where, b->where) ?: COMPARE(a->first, b->first);
}

void managed_frames_weave(struct managed_frames *managed, struct sample *sample)
{
	struct u64_array *woven = &managed->woven;
	uint32_t native = 0;
	array_clear(woven);
	array_sort(&managed->insertions, innermost_first);
	array_each(insertion, managed->insertions) {
		uint32_t before = insertion->depth + (insertion->where == INSERT_AS_CALLERS);
		while (native < before && native < sample->user_depth)
			array_push(woven, sample->user_frames[native++]);
		native += insertion->where == INSERT_IN_ITS_PLACE;
		for (uint32_t i = 0; i < insertion->count; i++)
			array_push(woven, managed->frames.items[insertion->first + i]);
	}
	if (managed->insertions.count) {
		while (native < sample->user_depth && !managed->is_cut)
			array_push(woven, sample->user_frames[native++]);
		sample->user_frames = woven->items;
		sample->user_depth = (uint32_t)clamp((int64_t)woven->count, 0, WOVEN_LIMIT);
	}
	if (managed->is_cut || woven->count > WOVEN_LIMIT)
		sample->outcome = WALK_DEPTH_LIMIT;
	array_clear(&managed->frames);
	array_clear(&managed->insertions);
	array_clear(&managed->loops);
	managed->is_cut = false;
}

void managed_frames_deinit(struct managed_frames *managed)
{
	array_free(&managed->frames);
	array_free(&managed->woven);
	array_free(&managed->loops);
	array_free(&managed->insertions);
}
