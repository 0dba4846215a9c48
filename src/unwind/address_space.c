#include "unwind/address_space.h"

#include "base/memory.h"

DEFINE_ARRAY(mapping_array, struct mapping);

// Past this many mappings a region is halved, so that adding one never moves many.
#define REGION_SIZE_LIMIT 256

// Reaches from `start` to the start of the next. A mapping that crosses over is kept as two.
struct region {
	uint64_t start;
	struct mapping_array mappings; // sorted and without overlaps
};

struct address_space {
	unsigned references;
	ARRAY(struct region) regions; // sorted, of which the first starts at 0
};

struct address_space *address_space_hold(struct address_space *space)
{
	if (space)
		space->references++;
	return space;
}

void address_space_release(struct address_space *space)
{
	if (!space || --space->references)
		return;
	array_each(region, space->regions) {
		array_each(mapping, region->mappings)
			object_release_mapped(mapping->object);
		array_free(&region->mappings);
	}
	array_free(&space->regions);
	free(space);
}

static void insert(struct region *region, size_t index, struct mapping mapping)
{
	object_hold_mapped(mapping.object);
	array_insert(&region->mappings, index, mapping);
}

static struct address_space *unshare(struct address_space *shared)
{
	if (shared && shared->references == 1)
		return shared;

	struct address_space *space = NEW(struct address_space);
	space->references = 1;
	if (!shared)
		array_push(&space->regions, (struct region){});
	array_each(region, ARRAY_IF(shared, shared->regions)) {
		struct region copy = { .start = region->start };
		for (size_t i = 0; i < region->mappings.count; i++)
			insert(&copy, i, region->mappings.items[i]);
		array_push(&space->regions, copy);
	}
	address_space_release(shared);
	return space;
}

static struct mapping part_from(struct mapping mapping, uint64_t address)
{
	mapping.file_offset = mapping_file_offset(&mapping, address);
	mapping.start = address;
	return mapping;
}

// Makes `address` a boundary between mappings. Returns how many lie below it.
static size_t split_at(struct region *region, uint64_t address)
{
	size_t count = array_count_up_to(region->mappings, end, address);
	if (count == region->mappings.count || region->mappings.items[count].start >= address)
		return count;

	insert(region, count + 1, part_from(region->mappings.items[count], address));
	region->mappings.items[count].end = address;
	return count + 1;
}

static void region_add(struct region *region, struct mapping mapping)
{
	size_t first = split_at(region, mapping.start), last = split_at(region, mapping.end);
	insert(region, last, mapping);
	for (size_t i = first; i < last; i++)
		object_release_mapped(region->mappings.items[i].object);
	array_remove_range(&region->mappings, first, last - first);
}

static void halve(struct address_space *space, size_t index)
{
	struct mapping_array *lower = &space->regions.items[index].mappings;
	size_t kept = lower->count / 2, moved = lower->count - kept;
	struct region upper = { .start = lower->items[kept].start };
	memcpy(array_extend(&upper.mappings, moved), lower->items + kept,
	       moved * sizeof(*lower->items));
	array_resize(lower, kept);
	array_insert(&space->regions, index + 1, upper);
}

static size_t region_of(const struct address_space *space, uint64_t address)
{
	return array_count_up_to(space->regions, start, address) - 1;
}

void address_space_add(struct address_space **space, struct mapping mapping)
{
	while (mapping.start < mapping.end) {
		struct address_space *own = *space = unshare(*space);
		size_t index = region_of(own, mapping.start);
		struct mapping part = mapping;
		if (index + 1 < own->regions.count &&
		    own->regions.items[index + 1].start < part.end)
			part.end = own->regions.items[index + 1].start;
		region_add(&own->regions.items[index], part);
		if (own->regions.items[index].mappings.count > REGION_SIZE_LIMIT)
			halve(own, index);
		mapping = part_from(mapping, part.end);
	}
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	struct mapping_array mappings =
		ARRAY_IF(space, space->regions.items[region_of(space, address)].mappings);
	size_t count = array_count_up_to(mappings, start, address);
	return count && address < mappings.items[count - 1].end ? &mappings.items[count - 1] : NULL;
}

bool address_space_has(const struct address_space *space, struct mapping mapping)
{
	for (uint64_t address = mapping.start; address < mapping.end;) {
		const struct mapping *part = address_space_find(space, address);
		if (!part || part->object != mapping.object ||
		    mapping_file_offset(part, address) != mapping_file_offset(&mapping, address))
			return false;
		address = part->end;
	}
	return true;
}

const struct mapping *address_space_at(const struct address_space *space, size_t index)
{
	for (size_t i = 0; space && i < space->regions.count; i++) {
		struct mapping_array mappings = space->regions.items[i].mappings;
		if (index < mappings.count)
			return &mappings.items[index];
		index -= mappings.count;
	}
	return NULL;
}
