#include "analysis/waker_stacks.h"

#include "base/memory.h"
#include "base/text_pool.h"
#include "model/wait.h"

struct meeting {
	uint32_t waiter;
	struct waker_key waker;
};

struct waker_stacks {
	MAP(PAIR(struct meeting, uint32_t)) joined;
	MAP(PAIR(const char *, uint32_t)) marks; // frames, by their interned names
	MAP(PAIR(uint32_t, uint32_t)) split_frames; // see split_frame()
	uint32_t mark_object;
};

static enum wait_ender ender_of_row(const struct query_row *row)
{
	if (row_type(row, WAIT_COLUMN_WAKER_KIND) == SQLITE_NULL)
		return row_number(row, WAIT_COLUMN_IS_OPEN) ? ENDED_NEVER : ENDED_UNKNOWN;
	switch (row_number(row, WAIT_COLUMN_WAKER_KIND)) {
	case WAKER_THREAD:
		return ENDED_BY_THREAD;
	case WAKER_TIMER:
		return ENDED_BY_TIMER;
	case WAKER_INTERRUPT:
		return ENDED_BY_INTERRUPT;
	case WAKER_KERNEL:
		return ENDED_BY_KERNEL;
	case WAKER_OUTSIDE:
		return ENDED_BY_OUTSIDER;
	default:
		return ENDED_UNKNOWN;
	}
}

bool waker_of_row(const struct profile *profile, const struct query_row *row, struct waker_key *ret)
{
	uint64_t program = (uint64_t)row_number(row, WAIT_COLUMN_WAKER_PROGRAM),
		 stack = (uint64_t)row_number(row, WAIT_COLUMN_WAKER_STACK),
		 outcome = (uint64_t)row_number(row, WAIT_COLUMN_WAKER_OUTCOME);
	*ret = (struct waker_key){ ender_of_row(row), (uint32_t)program, (uint32_t)stack,
				   (uint32_t)outcome };
	return program < profile->strings.count && stack < profile->recorded_stacks &&
	       outcome < profile->outcomes.count;
}

static uint32_t push(struct profile *profile, uint32_t parent, uint32_t frame)
{
	array_push(&profile->stacks, (struct profile_stack){ parent, frame });
	return (uint32_t)profile->stacks.count - 1;
}

static uint32_t add_frame(struct profile *profile, struct profile_frame frame,
			  struct profile_line line)
{
	array_push(&frame.lines, line);
	array_push(&profile->frames, frame);
	return (uint32_t)profile->frames.count - 1;
}

static uint32_t push_mark(struct profile *profile, uint32_t parent, const char *text)
{
	struct waker_stacks *added = profile->waker_stacks;
	const char *name = text_pool_add(&profile->texts, text);
	if (!map_has(&added->marks, name)) {
		uint32_t frame =
			add_frame(profile, (struct profile_frame){ .object = added->mark_object },
				  (struct profile_line){ name, "", 0 });
		map_set(&added->marks, name, frame);
	}
	return push(profile, parent, map_get(&added->marks, name));
}

// A frame lists its inlined calls from the outermost, so upside down, each needs a frame of its
// own. Returns the first of those, which is for the function itself.
static uint32_t split_frame(struct profile *profile, uint32_t id)
{
	struct profile_frame whole = profile->frames.items[id];
	if (whole.lines.count == 1)
		return id;
	if (!map_has(&profile->waker_stacks->split_frames, id)) {
		map_set(&profile->waker_stacks->split_frames, id, (uint32_t)profile->frames.count);
		array_each(line, whole.lines)
			add_frame(profile,
				  (struct profile_frame){ .object = whole.object,
							  .file_offset = whole.file_offset,
							  .split_from = id,
							  .is_inlined = line != whole.lines.items },
				  *line);
	}
	return map_get(&profile->waker_stacks->split_frames, id);
}

static uint32_t join(struct profile *profile, uint32_t waiter, struct waker_key waker)
{
	static const char *const marks[] = {
#define X(constant, mark, ...) mark,
		WAIT_ENDERS(X)
#undef X
	};
	uint32_t end = push_mark(profile, waiter, WAKER_SEPARATOR);
	for (uint32_t stack = waker.stack; stack; stack = profile->stacks.items[stack].parent) {
		uint32_t frame = profile->stacks.items[stack].frame;
		uint32_t first = split_frame(profile, frame);
		for (size_t depth = profile->frames.items[frame].lines.count; depth-- > 0;)
			end = push(profile, end, first + (uint32_t)depth);
	}
	const struct profile_outcome *outcome = &profile->outcomes.items[waker.outcome];
	if (outcome->class == STACK_INCOMPLETE) {
		OWNED(free) char *mark = string_format(INCOMPLETE_MARK, outcome->name);
		end = push_mark(profile, end, mark);
	}
	return push_mark(profile, end,
			 waker.ender == ENDED_BY_THREAD && waker.program
				 ? profile->strings.items[waker.program]
				 : marks[waker.ender]);
}

uint32_t waker_stack_find(const struct profile *profile, uint32_t waiter, struct waker_key waker)
{
	struct meeting meeting = { waiter, waker };
	return profile->waker_stacks ? map_get(&profile->waker_stacks->joined, meeting) : 0;
}

uint32_t waker_stack_add(struct profile *profile, uint32_t waiter, struct waker_key waker)
{
	if (!profile->waker_stacks) {
		profile->waker_stacks = NEW(struct waker_stacks);
		profile->waker_stacks->mark_object = (uint32_t)profile->objects.count;
		array_push(&profile->objects, (struct profile_object){ CODE_MARK, "", "", "", "" });
	}
	uint32_t stack = waker_stack_find(profile, waiter, waker);
	if (!stack && profile->stacks.count - profile->recorded_stacks < WAKER_NODE_LIMIT) {
		struct meeting meeting = { waiter, waker };
		stack = join(profile, waiter, waker);
		map_set(&profile->waker_stacks->joined, meeting, stack);
	}
	return stack;
}

void waker_stacks_destroy(struct waker_stacks *stacks)
{
	if (!stacks)
		return;
	map_free(&stacks->joined);
	map_free(&stacks->marks);
	map_free(&stacks->split_frames);
	free(stacks);
}
