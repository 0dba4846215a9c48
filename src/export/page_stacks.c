#include "export/page_stacks.h"

#include "base/text_pool.h"
#include "export/page_columns.h"

static uint32_t add_node(struct page_stacks *stacks, uint32_t parent, struct label label,
			 const struct profile_line *line, bool is_inlined)
{
	label.name = text_pool_add(&stacks->texts, label.name);
	label.object = text_pool_add(&stacks->texts, label.object);
	struct page_place place = {
		(uint32_t)map_intern(&stacks->functions, label),
		(uint32_t)text_pool_number(&stacks->files, line ? line->file : ""),
		line ? (uint32_t)clamp(line->number, 0, INT32_MAX) : 0, is_inlined
	};
	struct page_node node = { parent, (uint32_t)map_intern(&stacks->places, place) };
	return (uint32_t)map_intern(&stacks->nodes, node);
}

uint32_t page_stacks_mark(struct page_stacks *stacks, uint32_t parent, const char *name,
			  enum label_kind kind)
{
	return add_node(stacks, parent, (struct label){ name, "", kind }, NULL, false);
}

struct page_stacks page_stacks_make(void)
{
	struct page_stacks stacks = { 0 };
	page_stacks_mark(&stacks, 0, "all", LABEL_ALL);
	return stacks;
}

void page_stacks_deinit(struct page_stacks *stacks)
{
	map_free(&stacks->functions);
	map_free(&stacks->places);
	map_free(&stacks->nodes);
	map_free(&stacks->ends);
	text_pool_destroy(stacks->files);
	text_pool_destroy(stacks->texts);
}

static uint32_t add_frame(struct page_stacks *stacks, uint32_t node, const struct profile *profile,
			  const struct profile_frame *frame)
{
	struct label label = { .object = profile->objects.items[frame->object].name,
			       .kind = label_kind_of(profile, frame, 0) };
	array_each(line, frame->lines) {
		label.name = line->function;
		node = add_node(stacks, node, label, line, line != frame->lines.items);
	}
	return node;
}

uint32_t page_stacks_add(struct page_stacks *stacks, uint32_t start, const struct profile *profile,
			 uint32_t stack, uint32_t outcome)
{
	if (profile->outcomes.items[outcome].class == STACK_INCOMPLETE)
		start = page_stacks_mark(stacks, start, profile->outcomes.items[outcome].name,
					 LABEL_INCOMPLETE);
	uint64_t from = (uint64_t)start << 32;
	OWNED_ARRAY struct u32_array unseen = { 0 };
	uint32_t node = 0;
	for (; stack && !(node = map_get(&stacks->ends, from | stack));
	     stack = profile->stacks.items[stack].parent)
		array_push(&unseen, stack);

	node = node ?: start;
	while (unseen.count) {
		stack = array_pop(&unseen);
		node = add_frame(stacks, node, profile,
				 &profile->frames.items[profile->stacks.items[stack].frame]);
		map_set(&stacks->ends, from | stack, node);
	}
	return node;
}

uint32_t page_stacks_add_entry(struct page_stacks *stacks, const struct profile *profile,
			       struct profile_key key)
{
	uint32_t program =
		page_stacks_mark(stacks, 0, profile->strings.items[key.program], LABEL_PROGRAM);
	return page_stacks_add(stacks, program, profile, key.stack, key.outcome);
}

void page_stacks_write(const struct page_stacks *stacks, FILE *out)
{
	size_t count = stacks->functions.count;
	fputs("\"functions\":{", out);
	COLUMN("name", count, take_text, label_text(&stacks->functions.items[i].key), ",");
	COLUMN("object", count, put_text, stacks->functions.items[i].key.object, ",");
	COLUMN("kind", count, put_text, label_kind_name(stacks->functions.items[i].key.kind), "},");

	COLUMN("files", text_pool_count(stacks->files), put_text, text_pool_text(stacks->files, i),
	       ",\"places\":{");
	count = stacks->places.count;
	COLUMN("function", count, put_number, stacks->places.items[i].key.function, ",");
	COLUMN("file", count, put_number, stacks->places.items[i].key.file, ",");
	COLUMN("line", count, put_number, stacks->places.items[i].key.line, ",");
	COLUMN("isInlined", count, put_number, stacks->places.items[i].key.is_inlined,
	       "},\"nodes\":{");

	// A parent is most often the node before, so the distance to it compresses best.
	count = stacks->nodes.count;
	COLUMN("parent", count, put_number, i - stacks->nodes.items[i].key.parent, ",");
	COLUMN("place", count, put_number, stacks->nodes.items[i].key.place, "},");
}
