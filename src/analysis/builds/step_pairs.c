#include "analysis/builds/step_pairs.h"

#include "analysis/labels.h"
#include "base/memory.h"

// From the surest to the least sure.
enum key_kind {
	BY_OUTPUT, // as seen from where the command ran
	BY_OUTPUT_NEAR_STEP,
	BY_COMMAND,
	BY_LABEL,
	KEY_KIND_COUNT,
};

static struct string_array keys_of(const struct step_files *build, uint32_t number,
				   enum key_kind kind)
{
	const struct step *step = &build->steps.all.items[number];
	struct string_array keys = { 0 };
	const char *directory = kind == BY_OUTPUT ? build->directory
						  : process_directory(build->tree, step->process);
	if (kind == BY_COMMAND)
		array_push(&keys, process_command(build->tree, step->process));
	else if (kind == BY_LABEL)
		array_push(&keys, step_label(build->tree, step));
	else
		array_each(path, build->of_step[number].outputs)
			array_push(&keys, string_copy(path_from(directory,
								build->log.paths.items[*path])));
	return keys;
}

// The old steps that have one key, in the order in which they ran.
struct candidates {
	const char *key;
	struct u32_array steps;
	size_t next;
};

static void match(struct step_files *const builds[SIDE_COUNT], enum key_kind kind,
		  uint32_t *const partners[SIDE_COUNT])
{
	TEXT_MAP(struct candidates) by_key = { 0 };
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t step = COMMAND_STEP; step < builds[side]->steps.all.count; step++) {
			if (partners[side][step] ||
			    builds[side]->steps.all.items[step].role != ROLE_STEP)
				continue;
			CLEANUP(strings_free)
			struct string_array keys = keys_of(builds[side], step, kind);
			array_each(key, keys) {
				struct candidates *found = map_obtain(&by_key, *key);
				if (side == SIDE_OLD)
					array_push(&found->steps, step);
				while (side == SIDE_NEW && !partners[SIDE_NEW][step] &&
				       found->next < found->steps.count) {
					uint32_t old = found->steps.items[found->next++];
					if (!partners[SIDE_OLD][old]) {
						partners[SIDE_OLD][old] = step;
						partners[SIDE_NEW][step] = old;
					}
				}
			}
		}
	}
	map_each(entry, by_key)
		array_free(&entry->steps);
	map_free(&by_key);
}

struct step_pair_array step_pairs_find(struct step_files *const builds[SIDE_COUNT])
{
	const struct steps *old = &builds[SIDE_OLD]->steps, *new = &builds[SIDE_NEW]->steps;
	OWNED(free) uint32_t *of_old = memory_zeroed(old->all.count, sizeof(*of_old));
	OWNED(free) uint32_t *of_new = memory_zeroed(new->all.count, sizeof(*of_new));
	for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++)
		match(builds, kind, (uint32_t *[]){ of_old, of_new });

	struct step_pair_array pairs = { 0 };
	for (uint32_t step = COMMAND_STEP; step < new->all.count; step++)
		if (new->all.items[step].role == ROLE_STEP)
			array_push(&pairs, (struct step_pair){ { of_new[step], step } });
	for (uint32_t step = COMMAND_STEP; step < old->all.count; step++)
		if (old->all.items[step].role == ROLE_STEP && !of_old[step])
			array_push(&pairs, (struct step_pair){ { step, 0 } });
	return pairs;
}
