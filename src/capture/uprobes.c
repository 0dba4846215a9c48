#include "capture/uprobes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "capture/links.h"
#include "probe/user_file.h"

#include "skeleton.h"

// Of each kind, in one file.
#define BREAKPOINT_LIMIT 32768

struct uprobes {
	const struct object *object;
	char *path;
	int *links; // array
	bool has_lease;
};

struct breakpoint {
	uint64_t offset;
	const struct probe *probe;
};

enum role {
	// The kernel runs the last program at one place first. An instruction may follow one call,
	// begin another and end it, so they are attached in the opposite order.
	ROLE_RETURN,
	ROLE_GO_RETURN,
	ROLE_LOOP_JUMP,
	ROLE_ENTRY,
	ROLE_LOOP_EXIT,
	ROLE_RETURN_SITE,
	ROLE_COUNT,
};

// An array, for any role but the entry.
static const uint64_t *offsets_for(const struct probe *probe, enum role role)
{
	const struct function *function = probe->function;
	if (role == (function->kind == SITE_GO ? ROLE_GO_RETURN : ROLE_RETURN))
		return probe->plan.sees_return ? function->returns : NULL;
	return role == ROLE_RETURN_SITE ? function->return_sites
	       : role == ROLE_LOOP_JUMP ? function->loop_jumps
	       : role == ROLE_LOOP_EXIT ? function->loop_exits
					: NULL;
}

static int compare_breakpoints(const void *left, const void *right)
{
	const struct breakpoint *a = left, *b = right;
	return COMPARE(a->offset, b->offset) ?: COMPARE(a->probe->id, b->probe->id);
}

// Returns an array, with one for each offset.
static struct breakpoint *collect(const struct probes *probes, const struct user_file *file,
				  enum role role)
{
	OWNED_ARRAY struct breakpoint *all = NULL;
	array_each(each, probes->all) {
		const struct probe *probe = *each;
		const struct function *function = probe->function;
		if (function->file != file)
			continue;
		if (role == ROLE_ENTRY)
			arrput(all, ((struct breakpoint){ function->position, probe }));
		array_each(offset, offsets_for(probe, role))
			arrput(all, ((struct breakpoint){ *offset, probe }));
	}

	struct breakpoint *distinct = NULL;
	array_sort(all, compare_breakpoints);
	array_each(breakpoint, all)
		if (!distinct || arrlast(distinct).offset != breakpoint->offset)
			arrput(distinct, *breakpoint);
	return distinct;
}

struct attacher {
	struct uprobes *uprobes;
	struct probes *probes;
	const pid_t *pids;
	int program;
	bool in_sets, has_cookies;
};

static int link_breakpoints(const struct attacher *attacher, const struct breakpoint *breakpoints,
			    size_t count, pid_t pid)
{
	const char *path = attacher->uprobes->path;
	if (!attacher->in_sets)
		return link_hook(
			attacher->program,
			&(struct hook){ "uprobe", path, breakpoints->offset, false, pid,
					attacher->has_cookies ? breakpoints->probe->id : 0 });
	OWNED_ARRAY uint64_t *offsets = NULL;
	OWNED_ARRAY uint64_t *cookies = NULL;
	for (size_t i = 0; i < count; i++) {
		arrput(offsets, breakpoints[i].offset);
		arrput(cookies, breakpoints[i].probe->id);
	}
	return link_uprobe_set(attacher->program,
			       &(struct uprobe_set){ path, offsets, cookies, count, pid });
}

static struct ember_error *attach_in_process(struct attacher *attacher,
					     const struct breakpoint *breakpoints, pid_t pid)
{
	// One place that the kernel refuses spoils a whole set.
	int **links = &attacher->uprobes->links;
	if (attacher->in_sets &&
	    !links_keep(links, link_breakpoints(attacher, breakpoints, arrlenu(breakpoints), pid)))
		return NULL;
	array_each(breakpoint, breakpoints)
		TRY(links_judge(attacher->probes, breakpoint->probe,
				links_keep(links, link_breakpoints(attacher, breakpoint, 1, pid))));
	return NULL;
}

static struct ember_error *attach_all(struct attacher *attacher,
				      const struct breakpoint *breakpoints)
{
	if (arrlen(breakpoints) > BREAKPOINT_LIMIT)
		return error_new(E2BIG, "%s would need over %d breakpoints; narrow the specs",
				 attacher->uprobes->object->path, BREAKPOINT_LIMIT);
	for (ptrdiff_t i = 0; breakpoints && i < (arrlen(attacher->pids) ?: 1); i++)
		TRY(attach_in_process(attacher, breakpoints,
				      attacher->pids ? attacher->pids[i] : 0));
	return NULL;
}

// A lease makes a writer wait until we let go. No signal is wanted, least of all a fatal one.
static void take_lease(int fd)
{
	fcntl(fd, F_SETSIG, SIGURG);
	fcntl(fd, F_SETLEASE, F_RDLCK);
	fcntl(fd, F_SETOWN, 0);
}

DEFINE_OWNED(struct uprobes *, uprobes_destroy)

struct ember_error *uprobes_attach(struct skeleton *skeleton, const struct probe_setup *setup,
				   struct probes *probes, const struct user_file *file,
				   const pid_t *pids, struct uprobes **ret)
{
	const struct bpf_program *programs[ROLE_COUNT] = {
		[ROLE_RETURN] = skeleton->progs.on_user_return,
		[ROLE_GO_RETURN] = skeleton->progs.on_go_return,
		[ROLE_ENTRY] = skeleton->progs.on_user_entry,
		[ROLE_LOOP_JUMP] = skeleton->progs.on_loop_jump,
		[ROLE_LOOP_EXIT] = skeleton->progs.on_loop_exit,
		[ROLE_RETURN_SITE] = skeleton->progs.on_user_returned,
	};
	struct object *object = file->object;
	OWNED(uprobes_destroy) struct uprobes *uprobes = NEW(struct uprobes);
	uprobes->object = object;
	uprobes->path = string_format("/proc/self/fd/%d", object->fd);
	take_lease(object->fd);
	uprobes->has_lease = fcntl(object->fd, F_GETLEASE) == F_RDLCK;
	if (!object_is_intact(object))
		return error_new(ESTALE, "%s changed while it was being read; try again",
				 object->path);

	// The kernel looks at an instruction only once some process maps it, and later says
	// nothing.
	void *mapping = mmap(NULL, object->size, PROT_READ, MAP_PRIVATE, object->fd, 0);
	struct ember_error *error = NULL;
	for (enum role role = 0; role < ROLE_COUNT && !error; role++) {
		OWNED_ARRAY struct breakpoint *breakpoints = collect(probes, file, role);
		struct attacher attacher = { uprobes,
					     probes,
					     pids,
					     bpf_program__fd(programs[role]),
					     setup->uses_uprobe_sets,
					     skeleton->rodata->settings.has_cookies };
		error = attach_all(&attacher, breakpoints);
	}
	if (mapping != MAP_FAILED)
		munmap(mapping, object->size);
	TRY(error);
	links_warn_if_many(probes, uprobes->links);
	*ret = TAKE(uprobes);
	return NULL;
}

void uprobes_destroy(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	links_close(&uprobes->links);
	fcntl(uprobes->object->fd, F_SETLEASE, F_UNLCK);
	free(uprobes->path);
	free(uprobes);
}

bool uprobes_are_in_the_way(const struct uprobes *uprobes)
{
	return uprobes->has_lease && fcntl(uprobes->object->fd, F_GETLEASE) != F_RDLCK;
}
