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
	ROLE_ENTRY,
	ROLE_RETURN_SITE,
	ROLE_COUNT,
};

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
		bool is_its_return =
			role == (function->kind == SITE_GO ? ROLE_GO_RETURN : ROLE_RETURN);
		const uint64_t *offsets = role == ROLE_RETURN_SITE ? function->return_sites
					  : is_its_return && probe->plan.sees_return
						  ? function->returns
						  : NULL;
		array_each(offset, offsets)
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

// These return 0 or a negative errno.
static int attach_set(struct attacher *attacher, const struct breakpoint *breakpoints, size_t count)
{
	OWNED_ARRAY uint64_t *offsets = NULL;
	OWNED_ARRAY uint64_t *cookies = NULL;
	for (size_t i = 0; i < count; i++) {
		arrput(offsets, breakpoints[i].offset);
		arrput(cookies, breakpoints[i].probe->id);
	}
	return links_keep(&attacher->uprobes->links,
			  link_uprobe_set(attacher->program, attacher->uprobes->path, offsets,
					  cookies, count));
}

static int attach_one(struct attacher *attacher, const struct breakpoint *breakpoint)
{
	if (attacher->in_sets)
		return attach_set(attacher, breakpoint, 1);
	struct hook hook = { .kind = "uprobe",
			     .target = attacher->uprobes->path,
			     .offset = breakpoint->offset,
			     .cookie = attacher->has_cookies ? breakpoint->probe->id : 0 };
	int result = 0;
	for (ptrdiff_t i = 0; !result && i < (arrlen(attacher->pids) ?: 1); i++) {
		hook.pid = attacher->pids ? attacher->pids[i] : 0;
		result = links_keep(&attacher->uprobes->links, link_hook(attacher->program, &hook));
	}
	return result;
}

static struct ember_error *attach_all(struct attacher *attacher,
				      const struct breakpoint *breakpoints)
{
	if (arrlen(breakpoints) > BREAKPOINT_LIMIT)
		return error_new(E2BIG, "%s would need over %d breakpoints; narrow the specs",
				 attacher->uprobes->object->path, BREAKPOINT_LIMIT);
	// One place that the kernel refuses spoils a whole set.
	if (!breakpoints ||
	    (attacher->in_sets && !attach_set(attacher, breakpoints, arrlenu(breakpoints))))
		return NULL;
	array_each(breakpoint, breakpoints)
		TRY(links_judge(attacher->probes, breakpoint->probe,
				attach_one(attacher, breakpoint)));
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
