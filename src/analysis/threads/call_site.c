#include "analysis/threads/call_site.h"

#include "base/memory.h"

void site_finder_deinit(struct site_finder *finder)
{
	array_free(&finder->calls);
	map_free(&finder->roles);
	map_free(&finder->stacks);
}

static struct frame_role role_of(struct site_finder *finder, const struct site_call *call)
{
	if (!map_has(&finder->roles, *call)) {
		struct frame_role role = frame_role_of(call->label.name, call->label.object,
						       call->file, call->label.kind == LABEL_JIT);
		map_set(&finder->roles, *call, role);
	}
	return map_get(&finder->roles, *call);
}

// Code without a symbol is named after its file.
static bool is_named(const struct label *label)
{
	size_t length = strlen(label->object);
	return strncmp(label->name, label->object, length) != 0 ||
	       (label->name[length] && strncmp(label->name + length, "+0x", 3) != 0);
}

static bool is_user_code(const struct label *label)
{
	return label->kind == LABEL_USER || label->kind == LABEL_INLINED ||
	       label->kind == LABEL_JIT;
}

static bool is_own(struct site_finder *finder, const struct site_call *call, bool has_script)
{
	return is_user_code(&call->label) && (!has_script || call->label.kind == LABEL_JIT) &&
	       is_named(&call->label) && !role_of(finder, call).is_plumbing;
}

// Finds the call that explains the frames from the leaf up to the site. The outermost that has a
// meaning does, since a lock may be made of a condition, and a queue of a lock. But whatever a
// thread had waited for, it may then wait for the GIL or a lock of the kernel's. Without a
// meaning, it is the call into the plumbing, or failing that, the innermost code of the program.
static const struct site_call *find_explanation(struct site_finder *finder, size_t site,
						enum wait_kind *ret_kind)
{
	const struct site_call *meaningful = NULL, *entrance = NULL;
	bool is_in_plumbing = true;
	for (size_t i = 0; i <= site && i < finder->calls.count && *ret_kind != WAITED_GIL; i++) {
		const struct site_call *call = &finder->calls.items[i];
		struct frame_role role = role_of(finder, call);
		if (call->label.kind == LABEL_KERNEL && role.kind == WAITED_LOCK) {
			*ret_kind = WAITED_LOCK;
			return call;
		}
		if (!is_user_code(&call->label))
			continue;
		*ret_kind = role.kind ?: *ret_kind;
		if (role.kind && i != site && is_named(&call->label))
			meaningful = call;
		is_in_plumbing &= role.is_plumbing;
		if (!entrance || (is_in_plumbing && is_named(&call->label)))
			entrance = call;
	}
	return meaningful ?: entrance;
}

struct call_site site_of_calls(struct site_finder *finder)
{
	const struct site_call *calls = finder->calls.items;
	size_t count = finder->calls.count, depth = 0;
	bool has_script = false;
	array_each(call, finder->calls)
		has_script |= call->label.kind == LABEL_JIT;

	struct call_site site = { 0 };
	for (size_t i = 0; i < count && calls[i].label.kind == LABEL_KERNEL; i++)
		site.sends_signal |= role_of(finder, &calls[i]).sends_signal;
	while (site.position < count && !is_own(finder, &calls[site.position], has_script))
		site.position++;
	const struct site_call *explanation = find_explanation(finder, site.position, &site.kind);
	if (explanation && explanation != calls + site.position)
		site.path[depth++] = explanation->label.name;

	for (size_t i = site.position; i < count; i++) {
		if (!is_own(finder, &calls[i], has_script))
			continue;
		site.outermost = calls[i].label.name;
		site.function = site.function ?: site.outermost;
		if (depth < SITE_PATH_DEPTH)
			site.path[depth++] = site.outermost;
	}
	// Go's threads are started for no one task: each runs any goroutine.
	if (count && strncmp(calls[count - 1].label.name, "runtime.", strlen("runtime.")) == 0)
		site.outermost = NULL;
	if (!site.function && count)
		site.position = explanation ? (size_t)(explanation - calls) : count - 1;
	return site;
}

struct call_site site_of_stack(struct site_finder *finder, const struct profile *profile,
			       uint32_t stack)
{
	if (map_has(&finder->stacks, stack))
		return map_get(&finder->stacks, stack);

	array_clear(&finder->calls);
	for (uint32_t each = stack; each; each = profile->stacks.items[each].parent) {
		const struct profile_frame *frame =
			&profile->frames.items[profile->stacks.items[each].frame];
		const struct profile_object *object = &profile->objects.items[frame->object];
		for (size_t depth = frame->lines.count; depth-- > 0;) {
			const struct profile_line *line = &frame->lines.items[depth];
			// What is inlined into a script or the kernel belongs to it.
			struct label label = { line->function, object->name,
					       label_kind_of(profile, frame, 0) };
			array_push(&finder->calls, (struct site_call){ label, line->file });
		}
	}
	struct call_site site = site_of_calls(finder);
	map_set(&finder->stacks, stack, site);
	return site;
}
