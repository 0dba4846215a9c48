#include "capture/probes/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/files/own_mounts.h"
#include "capture/probes/links.h"
#include "probe/sites/user_file.h"

#include "skeleton.h"

// In one file.
#define BREAKPOINT_LIMIT 65536

struct uprobes {
	struct object *object;
	struct used_file used;
	struct scope_test scope;
	int64_t next_search_ns;
	char *path;
	struct int_array links;
	bool has_lease;
	bool *was_hit; // set by the BPF program; NULL if that would not show whether the file is
		       // used
};

struct breakpoint {
	uint64_t key; // its offset in the file
	uint32_t cookie;
	const struct probe *probe; // the first that needs it
	const struct function *entry_of; // or NULL
	uint64_t semaphore; // its offset in the file, or 0
};
DEFINE_ARRAY(breakpoint_array, struct breakpoint);
DEFINE_MAP(breakpoint_map, struct breakpoint);

static void add_role(struct breakpoint_map *map, uint64_t offset, uint32_t role,
		     const struct probe *probe)
{
	struct breakpoint breakpoint = map_entry(map, offset);
	breakpoint =
		(struct breakpoint){ offset, breakpoint.cookie | role, breakpoint.probe ?: probe,
				     (uint16_t)role ? probe->function : breakpoint.entry_of, 0 };
	map_put(map, breakpoint);
}

static struct breakpoint_array collect(const struct probes *probes, const struct user_file *file)
{
	struct breakpoint_map map = { 0 };
	struct breakpoint_array all = { 0 };
	array_each(each, probes->all) {
		const struct probe *probe = *each;
		const struct function *function = probe->function;
		bool is_go = function->is_go;
		if (function->file != file || function->marks.count)
			continue;
		add_role(&map, function->position,
			 (is_go ? ROLE_GO_ENTRY : ROLE_ENTRY) | probe->plan.site, probe);
		array_each(offset, ARRAY_IF(probe->plan.sees_return, function->returns))
			add_role(&map, *offset, is_go ? ROLE_GO_RETURN : ROLE_RETURN, probe);
		array_each(offset, function->return_sites)
			add_role(&map, *offset, ROLE_RETURN_SITE, probe);
		array_each(offset, function->loop_jumps)
			add_role(&map, *offset, ROLE_LOOP_JUMP, probe);
		array_each(offset, function->loop_exits)
			add_role(&map, *offset, ROLE_LOOP_EXIT, probe);
	}
	// Entries go last, so that no call begins whose return is not yet watched.
	for (int are_entries = false; are_entries <= true; are_entries++)
		map_each(breakpoint, map)
			if (((uint16_t)breakpoint->cookie != 0) == are_entries)
				array_push(&all, *breakpoint);
	map_free(&map);
	return all;
}

// Gives the sites of the file's USDT probes to their program, and adds a breakpoint for each. Sites
// are numbered through all files.
static struct ember_error *collect_marks(struct skeleton *skeleton, const struct probes *probes,
					 const struct user_file *file, struct breakpoint_array *ret)
{
	uint32_t number = 0;
	array_each(each, probes->all) {
		const struct probe *probe = *each;
		array_each(mark, ARRAY_IF(probe_leads_site(probe), probe->function->marks)) {
			if (++number > USDT_SITE_LIMIT)
				return error_new(
					E2BIG,
					"the USDT probes have over %d sites; narrow the specs",
					USDT_SITE_LIMIT);
			if (probe->function->file != file)
				continue;
			struct usdt_site site = {
				probe->id,
				.operand_count = (uint32_t)probe->function->parameters.count
			};
			memcpy(site.operands, mark->operands, sizeof(site.operands));
			if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.usdt_sites), &number,
						&site, BPF_ANY) < 0)
				return error_errno("cannot give the kernel the sites of %s",
						   probe->function->name);
			array_push(ret, (struct breakpoint){ mark->position, number, probe, NULL,
							     mark->semaphore });
		}
	}
	return NULL;
}

// The kernel refuses two breakpoints at one instruction unless they name the same semaphore.
static void share_semaphores(struct breakpoint_array breakpoints, struct breakpoint_array marks)
{
	array_each(mark, marks)
		array_each(breakpoint, ARRAY_IF(mark->semaphore, breakpoints))
			if (breakpoint->key == mark->key)
				breakpoint->semaphore = mark->semaphore;
}

static struct ember_error *keep_cookies(struct skeleton *skeleton,
					struct breakpoint_array breakpoints, uint64_t tag)
{
	array_each(breakpoint, breakpoints)
		TRY(probe_programs_keep_cookie(skeleton, breakpoint->probe->function,
					       tag + breakpoint->key, breakpoint->cookie));
	return NULL;
}

struct attacher {
	struct uprobes *uprobes;
	struct probes *probes;
	struct pid_array pids;
	int program;
	bool uses_multi, has_cookies;
	uint64_t startup; // the offset that watch_startup() chose, or 0
};

static int link_breakpoints(const struct attacher *attacher, const struct breakpoint *breakpoints,
			    size_t count, pid_t pid)
{
	const char *path = attacher->uprobes->path;
	if (!attacher->uses_multi)
		return link_perf_probe(
			attacher->program,
			&(struct perf_probe){ "uprobe", path, breakpoints->key, false, pid,
					      attacher->has_cookies ? breakpoints->cookie : 0,
					      breakpoints->semaphore });
	OWNED_ARRAY ARRAY(uint64_t) offsets = { 0 };
	OWNED_ARRAY ARRAY(uint64_t) cookies = { 0 };
	OWNED_ARRAY ARRAY(uint64_t) semaphores = { 0 };
	for (size_t i = 0; i < count; i++) {
		array_push(&offsets, breakpoints[i].key);
		array_push(&cookies, breakpoints[i].cookie);
		array_push(&semaphores, breakpoints[i].semaphore);
	}
	return link_uprobe_multi(attacher->program,
				 &(struct uprobe_multi){ path, offsets.items, cookies.items, count,
							 pid, semaphores.items });
}

static bool has_any(struct u64_array offsets, struct u64_array others)
{
	array_each(offset, offsets)
		array_each(other, others)
			if (*offset == *other)
				return true;
	return false;
}

// Whether the calls of a function would begin, and then not be seen to end.
static bool needs_any(const struct function *function, struct u64_array refused)
{
	return function &&
	       (has_any(function->returns, refused) || has_any(function->return_sites, refused) ||
		has_any(function->loop_jumps, refused) || has_any(function->loop_exits, refused));
}

static struct ember_error *attach_in_process(struct attacher *attacher,
					     struct breakpoint_array breakpoints, pid_t pid)
{
	// If the kernel refuses one offset, the whole uprobe_multi link fails. The breakpoints are
	// then attached one at a time.
	struct int_array *links = &attacher->uprobes->links;
	if (attacher->uses_multi && !links_keep(links, link_breakpoints(attacher, breakpoints.items,
									breakpoints.count, pid)))
		return NULL;
	OWNED_ARRAY struct u64_array refused = { 0 };
	array_each(breakpoint, breakpoints) {
		if (needs_any(breakpoint->entry_of, refused))
			continue;
		int result = links_keep(links, link_breakpoints(attacher, breakpoint, 1, pid));
		if (result && breakpoint->key == attacher->startup)
			attacher->uprobes->was_hit = NULL;
		if (breakpoint->cookie % (1U << COOKIE_FILE_SHIFT))
			TRY(links_judge(attacher->probes, breakpoint->probe, result));
		if (result)
			array_push(&refused, breakpoint->key);
	}
	return NULL;
}

static struct ember_error *attach_all(struct attacher *attacher, const struct bpf_program *program,
				      struct breakpoint_array breakpoints)
{
	attacher->program = bpf_program__fd(program);
	if (breakpoints.count > BREAKPOINT_LIMIT)
		return error_new(E2BIG, "%s would need over %d breakpoints; narrow the specs",
				 attacher->uprobes->object->path, BREAKPOINT_LIMIT);
	for (size_t i = 0; breakpoints.count && i < (attacher->pids.count ?: 1); i++)
		TRY(attach_in_process(attacher, breakpoints,
				      attacher->pids.count ? attacher->pids.items[i] : 0));
	return NULL;
}

// A lease makes a writer wait until we release it. The kernel would announce the writer with SIGIO,
// which is fatal by default. So the signal is changed to a harmless one, and then its owner is
// cleared.
static void take_lease(int fd)
{
	fcntl(fd, F_SETSIG, SIGURG);
	fcntl(fd, F_SETLEASE, F_RDLCK);
	fcntl(fd, F_SETOWN, 0);
}

static void warn_of_bystanders(struct probes *probes, const struct uprobes *uprobes)
{
	size_t count = used_file_count_bystanders(&uprobes->used, &uprobes->scope);
	// Not through probes_notice(), which may leave it out as one of many.
	if (count)
		array_insert(
			&probes->notices, 0,
			string_format(
				"%zu process%s outside the scope map%s %s, and will be slowed at each probed call; -p PID --no-children confines the probes",
				count, count == 1 ? "" : "es", count == 1 ? "s" : "",
				uprobes->object->path));
}

// The kernel holds a probed file by its path, and nothing can be done about that.
static void warn_of_busy_mount(struct probes *probes, const struct object *object)
{
	CLEANUP(own_mounts_deinit) struct own_mounts mounts = own_mounts_find();
	if (!own_mounts_hold(&mounts, object->fd))
		array_insert(
			&probes->notices, 0,
			string_format(
				"the file system of %s cannot be unmounted while that is probed",
				object->path));
}

// The file's number for cookies, or 0. Without cookies, files are told apart by their sizes.
static uint32_t number_file(const struct probes *probes, const struct user_file *file,
			    bool has_cookies)
{
	uint32_t number = 0;
	struct user_file_pointer_array files = probes->finder->files;
	for (uint32_t i = 0; i < files.count; i++) {
		if (files.items[i] == file)
			number = i + 1;
		else if (!has_cookies && files.items[i]->object->size == file->object->size)
			return 0;
	}
	return number < COOKIE_FILE_LIMIT ? number : 0;
}

// A process may come and go between two looks at /proc, and call nothing that is probed. To learn
// that it had the file all the same, this adds a breakpoint in code that runs when the file is
// loaded. Returns its offset, or 0.
static uint64_t watch_startup(const struct user_file *file, uint32_t number,
			      struct breakpoint_array *breakpoints)
{
	uint64_t offset = number && breakpoints->count ? code_find_startup(file->code) : 0;
	bool is_new = offset;
	array_each(breakpoint, *breakpoints) {
		breakpoint->cookie |= number << COOKIE_FILE_SHIFT;
		is_new &= breakpoint->key != offset;
	}
	if (is_new)
		array_push(breakpoints,
			   (struct breakpoint){ offset, number << COOKIE_FILE_SHIFT,
						breakpoints->items[0].probe, NULL, 0 });
	return offset;
}

DEFINE_OWNED(struct uprobes *, uprobes_destroy)

struct ember_error *uprobes_attach(struct skeleton *skeleton, const struct probe_setup *setup,
				   struct probes *probes, const struct user_file *file,
				   const struct uprobe_reach *reach, struct uprobes **ret)
{
	OWNED_ARRAY struct breakpoint_array breakpoints = collect(probes, file);
	OWNED_ARRAY struct breakpoint_array marks = { 0 };
	TRY(collect_marks(skeleton, probes, file, &marks));

	struct object *object = file->object;
	OWNED(uprobes_destroy) struct uprobes *uprobes = NEW(struct uprobes);
	uprobes->object = object;
	uprobes->path = string_format("/proc/self/fd/%d", object->fd);
	take_lease(object->fd);
	uprobes->has_lease = fcntl(object->fd, F_GETLEASE) == F_RDLCK;
	if (!object_is_intact(object, object->fd))
		return error_new(ESTALE, "%s changed while it was being read; try again",
				 object->path);

	// The kernel checks a probed instruction only once some process maps it, and reports a
	// refusal only if that is so while attaching. So we map the file ourselves.
	void *mapping = mmap(NULL, object->size, PROT_READ, MAP_PRIVATE, object->fd, 0);
	uprobes->used = used_file_identify(object->fd, mapping);
	uprobes->scope = reach->scope;
	struct attacher attacher = { uprobes, probes, reach->pids,
				     .uses_multi = setup->uses_uprobe_multi,
				     .has_cookies = skeleton->rodata->settings.has_cookies };
	bool is_mapped =
		reach->has_begun && used_file_is_mapped_in_scope(&uprobes->used, &uprobes->scope);
	uint32_t number = is_mapped ? 0 : number_file(probes, file, attacher.has_cookies);
	attacher.startup = watch_startup(file, number, breakpoints.count ? &breakpoints : &marks);
	uprobes->was_hit = attacher.startup ? &skeleton->bss->files_hit[number] : NULL;
	share_semaphores(breakpoints, marks);
	struct ember_error *error =
		keep_cookies(skeleton, breakpoints, 0) ?: keep_cookies(skeleton, marks, SITE_KEY_OF_USDT) ?:
		attach_all(&attacher, skeleton->progs.on_uprobe, breakpoints) ?: attach_all(&attacher, skeleton->progs.on_usdt, marks);
	if (mapping != MAP_FAILED)
		munmap(mapping, object->size);
	TRY(error);
	links_warn_if_many(probes, uprobes->links);
	warn_of_busy_mount(probes, object);
	if (uprobes->links.count && !reach->pids.count)
		warn_of_bystanders(probes, uprobes);
	if (reach->has_begun && !is_mapped &&
	    used_file_is_mapped_in_scope(&uprobes->used, &uprobes->scope))
		uprobes->was_hit = NULL; // it was loaded while we attached
	else if (reach->has_begun && !is_mapped)
		array_insert(&probes->notices, 0,
			     string_format("no process in scope maps %s yet", object->path));
	*ret = TAKE(uprobes);
	return NULL;
}

void uprobes_destroy(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	links_close(&uprobes->links);
	fcntl(uprobes->object->fd, F_SETLEASE, F_UNLCK);
	close_fd(&uprobes->object->fd);
	free(uprobes->path);
	free(uprobes);
}

bool uprobes_were_never_mapped(const struct uprobes *uprobes)
{
	return uprobes->was_hit && !*uprobes->was_hit &&
	       !used_file_is_mapped_in_scope(&uprobes->used, &uprobes->scope);
}

bool uprobes_are_abandoned(struct uprobes *uprobes)
{
	enum {
		REST_FOR_EACH_SEARCH = 50
	};
	struct stat status;
	int64_t start_ns = monotonic_ns();
	if (start_ns < uprobes->next_search_ns || fstat(uprobes->object->fd, &status) < 0 ||
	    status.st_nlink)
		return false;
	// A deleted program may run for months, and reading its mappings slows it a little. So
	// searches are spaced out in proportion to how long they take.
	bool is_in_use = used_file_is_in_use(&uprobes->used, &uprobes->scope);
	uprobes->next_search_ns =
		start_ns + clamp((monotonic_ns() - start_ns) * REST_FOR_EACH_SEARCH, 0, SECOND);
	return !is_in_use;
}

bool uprobes_are_in_the_way(const struct uprobes *uprobes)
{
	return uprobes->has_lease && fcntl(uprobes->object->fd, F_GETLEASE) != F_RDLCK;
}
