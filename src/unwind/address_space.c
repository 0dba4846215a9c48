#include "unwind/address_space.h"

#include "base/memory.h"

struct address_space {
	unsigned references;
	struct mapping *mappings; // array, sorted and without overlaps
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
	array_each(mapping, space->mappings)
		object_release(mapping->object);
	arrfree(space->mappings);
	free(space);
}

static void insert(struct address_space *space, size_t index, struct mapping mapping)
{
	object_hold(mapping.object);
	arrins(space->mappings, index, mapping);
}

static struct address_space *unshare(struct address_space *shared)
{
	if (shared && shared->references == 1)
		return shared;

	struct address_space *space = NEW(struct address_space);
	space->references = 1;
	for (size_t i = 0; shared && i < arrlenu(shared->mappings); i++)
		insert(space, i, shared->mappings[i]);
	address_space_release(shared);
	return space;
}

// Makes `address` a boundary between mappings. Returns how many lie below it.
static size_t split_at(struct address_space *space, uint64_t address)
{
	size_t count = array_count_up_to(space->mappings, end, address);
	if (count == arrlenu(space->mappings) || space->mappings[count].start >= address)
		return count;

	struct mapping upper = space->mappings[count];
	upper.file_offset = mapping_file_offset(&upper, address);
	upper.start = space->mappings[count].end = address;
	insert(space, count + 1, upper);
	return count + 1;
}

void address_space_add(struct address_space **space, struct mapping mapping)
{
	if (mapping.start >= mapping.end)
		return;

	struct address_space *own = *space = unshare(*space);
	size_t first = split_at(own, mapping.start), last = split_at(own, mapping.end);
	insert(own, last, mapping);
	for (size_t i = first; i < last; i++)
		object_release(own->mappings[i].object);
	arrdeln(own->mappings, first, last - first);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t count = space ? array_count_up_to(space->mappings, start, address) : 0;
	return count && address < space->mappings[count - 1].end ? &space->mappings[count - 1]
								 : NULL;
}

void address_space_replace(struct address_space **space, const struct object *old,
			   struct object *new)
{
	struct address_space *before = address_space_hold(*space);
	array_each(mapping, before ? before->mappings : NULL)
		if (mapping->object == old)
			address_space_add(space, (struct mapping){ mapping->start, mapping->end,
								   mapping->file_offset, new });
	address_space_release(before);
}
