// The flame graph, with its root at the top.
#include "base/memory.h"
#include "display.h"
#include "top/view.h"

// The narrowest frame that is drawn, in cells. Rounding alone would give a whole cell to some that
// are far narrower.
#define NARROWEST 0.75

struct frame {
	uint32_t node;
	int depth, left, right;
};
DEFINE_ARRAY(frame_array, struct frame);

static uint32_t find_node(const struct picture *picture, uint64_t identity, uint32_t otherwise)
{
	array_each(each, picture->identities)
		if (*each == identity)
			return (uint32_t)(each - picture->identities.items);
	return otherwise;
}

// Adds what is below `top`, which is the last of the frames.
static void place_frames(struct frame_array *frames, const struct call_tree *tree, uint32_t top,
			 int width)
{
	double scale = width / (double)tree->nodes.items[top].total;
	// The left edge of each frame from the top's on, before rounding.
	OWNED_ARRAY ARRAY(double) lefts = { 0 };
	size_t first = frames->count - 1;
	array_push(&lefts, 0);
	for (size_t i = first; i < frames->count; i++) {
		double left = lefts.items[i - first];
		for (uint32_t node = tree->nodes.items[frames->items[i].node].first_child; node;
		     node = tree->nodes.items[node].next_sibling) {
			double right = left + (double)tree->nodes.items[node].total * scale;
			struct frame frame = { node, (int)tree->nodes.items[node].depth,
					       (int)(2 * left + 1) / 2, (int)(2 * right + 1) / 2 };
			if (frame.left < frame.right && right - left >= NARROWEST) {
				array_push(frames, frame);
				array_push(&lefts, left);
			}
			left = right;
		}
	}
}

// Returns the frames that get a cell, by depth and then from the left. Never empty.
static struct frame_array lay_out(const struct view *view, const struct frame **ret_selected)
{
	const struct call_tree *tree = view->picture.tree;
	uint32_t zoom = find_node(&view->picture, view->place.zoom, 0);
	int width = pen_at(0).end;
	struct frame_array frames = { 0 };
	array_resize(&frames, tree->nodes.items[zoom].depth + 1);
	for (int depth = (int)tree->nodes.items[zoom].depth, node = (int)zoom; depth >= 0;
	     depth--) {
		frames.items[depth] = (struct frame){ (uint32_t)node, depth, 0, width };
		node = (int)tree->nodes.items[node].parent;
	}
	if (tree->nodes.items[zoom].total)
		place_frames(&frames, tree, zoom, width);

	// A frame that has become too narrow passes the selection to its caller.
	uint32_t node = find_node(&view->picture, view->place.selected, zoom);
	for (*ret_selected = NULL; !*ret_selected; node = tree->nodes.items[node].parent)
		array_each(frame, frames)
			if (frame->node == node)
				*ret_selected = frame;
	return frames;
}

void flames_move_down(struct view *view, int depths)
{
	const struct call_node *nodes = view->picture.tree->nodes.items;
	const struct frame *selected;
	OWNED_ARRAY struct frame_array frames = lay_out(view, &selected);
	uint32_t node = selected->node;
	for (; depths < 0 && node; depths++)
		node = nodes[node].parent;
	for (; depths > 0; depths--) {
		uint32_t widest = 0;
		array_each(frame, frames)
			if (frame->node && nodes[frame->node].parent == node &&
			    (!widest || nodes[frame->node].total > nodes[widest].total))
				widest = frame->node;
		if (!widest)
			break;
		node = widest;
	}
	view->place.selected = view->picture.identities.items[node];
}

void flames_move_across(struct view *view, int direction)
{
	const struct frame *selected;
	OWNED_ARRAY struct frame_array frames = lay_out(view, &selected);
	for (ptrdiff_t i = selected - frames.items + direction; i >= 0 && (size_t)i < frames.count;
	     i += direction)
		if (frames.items[i].depth == selected->depth) {
			view->place.selected = view->picture.identities.items[frames.items[i].node];
			return;
		}
}

static enum style style_of(const struct label *label, const char *search)
{
	if (*search && strcasestr(label->name, search))
		return STYLE_FLAME_MATCH;
	if (label->kind == LABEL_ALL || label->kind == LABEL_PROGRAM)
		return STYLE_FLAME_ROOT;
	if (label->kind == LABEL_INCOMPLETE)
		return STYLE_FLAME_INCOMPLETE;
	return (label->kind == LABEL_KERNEL ? STYLE_FLAME_KERNEL : STYLE_FLAME_USER) +
	       label_identity(label) % FLAME_SHADES;
}

static void describe(const struct call_tree *tree, uint32_t node, int y)
{
	const struct label *label = call_tree_label(tree, node);
	const struct call_node *call = &tree->nodes.items[node];
	double whole = (double)tree->nodes.items[0].total;
	OWNED(free) char *name = label_text(label);
	struct pen pen = pen_at(y);
	pen_write(&pen, STYLE_BAND, " %s total, %s self, %s samples: ",
		  display_percent((double)call->total, whole).text,
		  display_percent((double)call->self, whole).text, display_count(call->total).text);
	OWNED(free) char *fitted = pen_fit_function(&pen, name, 1);
	pen_write(&pen, STYLE_BAND, "%s  %s", fitted, label->object);
	pen_fill(&pen, STYLE_BAND);
}

void flames_draw(struct view *view, struct area area)
{
	const struct frame *selected;
	OWNED_ARRAY struct frame_array frames = lay_out(view, &selected);
	if (area.bottom - area.top > 1)
		describe(view->picture.tree, selected->node, area.top++);

	int height = area.bottom - area.top, depths = 0;
	array_each(frame, frames)
		depths = frame->depth >= depths ? frame->depth + 1 : depths;
	// What the selected frame calls stays in sight too.
	int scroll = scroll_to(view->place.scroll, selected->depth + height / 3, depths, height);
	scroll = view->place.scroll = scroll_to(scroll, selected->depth, depths, height);

	array_each(frame, frames) {
		struct pen pen = { area.top + frame->depth - scroll, frame->left, frame->right };
		if (pen.y < area.top || pen.y >= area.bottom)
			continue;
		const struct label *label = call_tree_label(view->picture.tree, frame->node);
		enum style style = frame == selected ? STYLE_FLAME_SELECTED
						     : style_of(label, view->lens.search);
		OWNED(free) char *name = label_text(label);
		pen_write(&pen, style, "▏");
		OWNED(free) char *fitted = pen_fit_function(&pen, name, 0);
		if (pen.end - pen.x > 1)
			pen_write(&pen, style, "%s", fitted);
		pen_fill(&pen, style);
	}
}
