#include "unwind/address_space.h"

#include "base/memory.h"

// Past this many mappings a region is halved, so that adding one never moves many.
#define REGION_SIZE_LIMIT 256

// Reaches from `start` to the start of the next. A mapping that crosses over is kept as two.
struct region {
	uint64_t start;
	struct mapping *mappings; // array, sorted and without overlaps
};

struct address_space {
	unsigned references;
	struct region *regions; // array, sorted, of which the first starts at 0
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
		arrfree(region->mappings);
	}
	arrfree(space->regions);
	free(space);
}

static void insert(struct region *region, size_t index, struct mapping mapping)
{
	object_hold_mapped(mapping.object);
	arrins(region->mappings, index, mapping);
}

static struct address_space *unshare(struct address_space *shared)
{
	if (shared && shared->references == 1)
		return shared;

	struct address_space *space = NEW(struct address_space);
	space->references = 1;
	if (!shared)
		arrput(space->regions, (struct region){ 0 });
	array_each(region, shared ? shared->regions : NULL) {
		struct region copy = { region->start, NULL };
		for (size_t i = 0; i < arrlenu(region->mappings); i++)
			insert(&copy, i, region->mappings[i]);
		arrput(space->regions, copy);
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
	if (count == arrlenu(region->mappings) || region->mappings[count].start >= address)
		return count;

	insert(region, count + 1, part_from(region->mappings[count], address));
	region->mappings[count].end = address;
	return count + 1;
}

static void region_add(struct region *region, struct mapping mapping)
{
	size_t first = split_at(region, mapping.start), last = split_at(region, mapping.end);
	insert(region, last, mapping);
	for (size_t i = first; i < last; i++)
		object_release_mapped(region->mappings[i].object);
	arrdeln(region->mappings, first, last - first);
}

static void halve(struct address_space *space, size_t index)
{
	struct mapping *lower = space->regions[index].mappings;
	size_t kept = arrlenu(lower) / 2, moved = arrlenu(lower) - kept;
	struct region upper = { lower[kept].start, NULL };
	memcpy(arraddnptr(upper.mappings, moved), lower + kept, moved * sizeof(*lower));
	arrdeln(lower, kept, moved);
	arrins(space->regions, index + 1, upper);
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
		if (index + 1 < arrlenu(own->regions) && own->regions[index + 1].start < part.end)
			part.end = own->regions[index + 1].start;
		region_add(&own->regions[index], part);
		if (arrlen(own->regions[index].mappings) > REGION_SIZE_LIMIT)
			halve(own, index);
		mapping = part_from(mapping, part.end);
	}
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	const struct mapping *mappings =
		space ? space->regions[region_of(space, address)].mappings : NULL;
	size_t count = array_count_up_to(mappings, start, address);
	return count && address < mappings[count - 1].end ? &mappings[count - 1] : NULL;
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
