#include "capture/loader/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "base/thread.h"
#include "bpf/access_records.h"
#include "bpf/file_records.h"
#include "bpf/wait_records.h"
#include "capture/loader/parallel_load.h"
#include "capture/loader/privileges.h"
#include "capture/loader/resumptions.h"
#include "capture/loader/standbys.h"
#include "capture/probes/links.h"
#include "object/kernel_btf.h"

#include "lean_skeleton.h"
#include "skeleton.h"

struct programs {
	struct skeleton *skeleton;
	struct bpf_object_array copies; // which own some of its programs
	struct table_memory tables;
	ARRAY(uint64_t) tasks_to_release;
	int resumptions_fd;
	struct int_array standby_links;
	struct standby_misses misses;
};

int program_run(int fd, struct program_arguments arguments)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &arguments, .ctx_size_in = sizeof(arguments));
	return bpf_prog_test_run_opts(fd, &run) < 0 ? -1 : (int)run.retval;
}

static int run(const struct bpf_program *program, struct program_arguments arguments)
{
	return program_run(bpf_program__fd(program), arguments);
}

static struct bpf_program *sampler_program(const struct skeleton *skeleton, size_t event)
{
#define X(position) skeleton->progs.on_tick_##position,
	return (struct bpf_program *[])
	{
		EVENT_POSITIONS(X)
	}
	[event];
#undef X
}

static void configure(struct skeleton *skeleton, struct programs_options *options)
{
	options->settings.has_standbys = standbys_are_needed();
	skeleton->rodata->settings = options->settings;
	bpf_map__set_max_entries(skeleton->maps.ring, options->settings.ring_size);
	bpf_map__set_max_entries(skeleton->maps.tasks, options->task_limit);
	bpf_program__set_autoload(skeleton->progs.on_syscall_exit,
				  options->settings.with_failed_execs ||
					  options->settings.with_accesses);
	bpf_program__set_autoload(skeleton->progs.on_signal, options->settings.with_stop_signals);
	uint32_t runs = options->settings.has_standbys ? STANDBY_RUNS : 1;
	bpf_map__set_max_entries(skeleton->maps.exec_scratch, runs);
	bpf_map__set_max_entries(skeleton->maps.failed_exec_scratch, runs);
	bpf_map__set_max_entries(skeleton->maps.access_scratch,
				 options->settings.with_accesses ? runs * ACCESS_PLACE_COUNT : 1);
	for (size_t event = 0; event < EVENT_LIMIT; event++)
		bpf_program__set_autoload(sampler_program(skeleton, event),
					  event < options->event_count);
	const struct settings *settings = &options->settings;
	bpf_program__set_autoload(skeleton->progs.on_switch, settings->with_waits);
	bpf_program__set_autoload(skeleton->progs.on_wakeup, settings->with_waits);
	bpf_program__set_autoload(skeleton->progs.on_waking, settings->with_waits);
	bpf_program__set_autoload(skeleton->progs.inspect_wait, settings->with_waits);
	resumptions_configure(skeleton, settings->with_waits);
	bpf_program__set_autoload(skeleton->progs.report_mapping,
				  settings->with_stacks && options->reports_mappings);
	bpf_program__set_autoload(skeleton->progs.add_own_mount, settings->with_stacks);
	bpf_program__set_autoload(skeleton->progs.tell_attachments, settings->with_stacks);
	bpf_program__set_autoload(skeleton->progs.check_mapping, settings->with_stacks);
	bpf_program__set_autoload(skeleton->progs.check_descriptor, settings->with_stacks);
	bpf_program__set_autoload(skeleton->progs.quota_switch, settings->with_quotas);
	bpf_program__set_autoload(skeleton->progs.quota_wakeup, settings->with_quotas);
	bpf_program__set_autoload(skeleton->progs.quota_new_task, settings->with_quotas);
	bpf_program__set_autoload(skeleton->progs.quota_check_own, settings->with_quotas);
	bpf_program__set_autoattach(skeleton->progs.quota_switch, false);
	bpf_program__set_autoattach(skeleton->progs.quota_wakeup, false);
	bpf_program__set_autoload(skeleton->progs.confirm_title, settings->with_titles);
	// Whoever has chosen to leave system calls alone is spared on_exit_call too.
	bool foresees_exits = settings->with_titles && !options->exit_has_memory;
	bpf_program__set_autoload(skeleton->progs.on_fatal_signal, foresees_exits);
	bpf_program__set_autoload(skeleton->progs.on_exit_call,
				  foresees_exits &&
					  bpf_program__autoload(skeleton->progs.on_syscall_exit));
	probe_programs_configure(skeleton, &options->probe_setup);
	standbys_configure(skeleton);

	uint32_t lanes = settings->probes_take_stacks || settings->probes_take_branches
				 ? settings->lane_count
				 : first_probe_lane(settings->with_waits);
	bpf_map__set_max_entries(skeleton->maps.walk_scratch, lanes);
	bpf_map__set_max_entries(skeleton->maps.copier_scratch, lanes);
	bpf_map__set_max_entries(skeleton->maps.recent_rules_scratch, lanes);
	bpf_map__set_max_entries(skeleton->maps.script_scratch, lanes);
	bpf_map__set_max_entries(skeleton->maps.describer_scratch, FILE_PLACE_OF_LANE(lanes));

	if (options->table_cells) {
		bpf_map__set_max_entries(skeleton->maps.table_cells, options->table_cells);
	} else {
		bpf_map__set_max_entries(skeleton->maps.table_rules, 1);
		bpf_map__set_max_entries(skeleton->maps.table_files, 1);
		bpf_map__set_max_entries(skeleton->maps.sent_codes, 1);
		bpf_map__set_max_entries(skeleton->maps.attachments, 1);
		bpf_map__set_max_entries(skeleton->maps.wanted_files, (uint32_t)getpagesize());
	}
}

// Returns a descriptor of a BTF file that has only those kernel types that the programs use.
static struct ember_error *gather_types(struct programs_options *options, int *ret_fd)
{
	const char *path = options->btf;
	OWNED(btf__free) struct btf *kernel = NULL;
	TRY(kernel_btf_read(path, &kernel));
	// The change that moved the tracepoint also gave it a type of its own.
	options->exit_has_memory =
		btf__find_by_name_kind(kernel, "trace_event_raw_sched_process_exit",
				       BTF_KIND_STRUCT) > 0;
	struct skeleton *unloaded = skeleton__open();
	*ret_fd = unloaded ? kernel_btf_extract(kernel, bpf_object__btf(unloaded->obj)) : -1;
	skeleton__destroy(unloaded);
	return *ret_fd < 0 ? error_new(EINVAL, "cannot use the type information in %s",
				       path ?: KERNEL_BTF)
			   : NULL;
}

// Opens the build of bpf/without_stacks.h. It has the same maps, programs and variables, so the
// same skeleton serves.
static struct skeleton *open_lean(const struct bpf_object_open_opts *options)
{
	_Static_assert(sizeof(struct lean_skeleton__bss) == sizeof(struct skeleton__bss),
		       "the two builds must have the same variables");
	struct skeleton *skeleton = NEW(struct skeleton);
	int result = skeleton__create_skeleton(skeleton);
	if (!result) {
		skeleton->skeleton->data = lean_skeleton__elf_bytes(&skeleton->skeleton->data_sz);
		result = bpf_object__open_skeleton(skeleton->skeleton, options);
	}
	if (!result)
		return skeleton;
	skeleton__destroy(skeleton);
	errno = -result;
	return NULL;
}

// The programs that have the unwinder in them. Each takes as long to verify as all the rest.
static struct bpf_program_array slow_programs(const struct skeleton *skeleton)
{
	struct bpf_program_array slow = { 0 };
	for (size_t event = 0; event < EVENT_LIMIT; event++)
		array_push(&slow, sampler_program(skeleton, event));
	array_push(&slow, skeleton->progs.on_switch);
	array_push(&slow, skeleton->progs.on_waking);
	array_push(&slow, skeleton->progs.on_resume);
	return slow;
}

// Returns 0 or a negative errno.
static int open_and_load(struct programs *programs, struct programs_options *options, int types_fd)
{
	OWNED(free) char *path = string_format("/proc/self/fd/%d", types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = path);
	programs->skeleton = options->settings.with_stacks ? skeleton__open_opts(&open_options)
							   : open_lean(&open_options);
	if (!programs->skeleton)
		return -errno;
	configure(programs->skeleton, options);
	OWNED_ARRAY struct bpf_program_array slow = slow_programs(programs->skeleton);
	return parallel_load(programs->skeleton->skeleton, &open_options, slow, &programs->copies);
}

// Returns 0 or a negative errno.
static int attach(struct programs *programs)
{
	int result = skeleton__attach(programs->skeleton);
	for (enum standby each = 0; each < FIRST_PROBE_STANDBY && !result; each++)
		result = standby_attach(&programs->standby_links, programs->skeleton, each);
	return result;
}

// The verifier answers with any of these, whose usual meanings are no help.
static bool is_verifier_refusal(int code)
{
	return code == EACCES || code == EINVAL || code == E2BIG || code == EFAULT;
}

static struct ember_error *load(struct programs *programs, struct programs_options *options)
{
	// The BTF decides at which offsets the programs read the kernel's memory, so an untrusted
	// user must not supply it.
	if (options->btf && privileges_are_borrowed())
		return error_new(
			EPERM, "--btf is refused under file capabilities; run emberline with sudo");
	CLEANUP(close_fd) int types_fd = -1;
	TRY(gather_types(options, &types_fd));

	int result = open_and_load(programs, options, types_fd);
	// Only trying shows whether the kernel takes fentry programs, and for these functions.
	if (result < 0 && options->probe_setup.fentry_probes[0]) {
		options->probe_setup.uses_fentry = false;
		skeleton__destroy(TAKE(programs->skeleton));
		parallel_load_close(&programs->copies);
		result = open_and_load(programs, options, types_fd);
	}
	bool is_loaded = result == 0;
	if (is_loaded) {
		run(programs->skeleton->progs.set_clock, (struct program_arguments){ 0 });
		if (options->settings.with_quotas)
			run(programs->skeleton->progs.quota_check_own,
			    (struct program_arguments){ 0 });
		result = attach(programs);
	}
	// Without CAP_PERFMON, and under lockdown, the verifier refuses with errors other than
	// EPERM.
	OWNED(free) char *missing = privileges_missing();
	if (result == -EPERM || (result < 0 && (missing || privileges_are_locked_down())))
		return privileges_error("load BPF programs");
	if (result < 0 && !is_loaded && is_verifier_refusal(-result))
		return error_new(
			-result,
			"the kernel's verifier refused the BPF programs (%s); %s, and EMBERLINE_DEBUG=1 prints the verifier's log",
			strerror(-result),
			options->btf ? "give --btf the file of this very kernel"
				     : "on Linux 5.10 or later that is a bug in emberline");
	if (result < 0)
		return error_new(
			-result,
			"cannot load the BPF programs: %s; emberline needs Linux 5.10 or later, "
			"and EMBERLINE_DEBUG=1 shows the details",
			strerror(-result));
	return NULL;
}

static size_t map_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *map_memory(const struct bpf_map *map)
{
	void *memory =
		mmap(NULL, map_size(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static void remove_all_files(void *context)
{
	struct programs *programs = context;
	uint64_t key;
	int files = bpf_map__fd(programs->skeleton->maps.table_files);
	while (bpf_map_get_next_key(files, NULL, &key) == 0 &&
	       bpf_map_delete_elem(files, &key) == 0)
		;
}

// libbpf's print callback is global, so a lock keeps two captures from swapping it at once.
static struct ember_error *load_quietly(struct programs *programs, struct programs_options *options)
{
	static pthread_mutex_t printer_lock = PTHREAD_MUTEX_INITIALIZER;
	LOCKED(&printer_lock);
	libbpf_print_fn_t printer = libbpf_set_print(NULL);
	struct ember_error *error = load(programs, options);
	libbpf_set_print(printer);
	return error;
}

DEFINE_OWNED(struct programs *, programs_destroy)

struct ember_error *programs_create(struct programs_options *options, struct programs **ret)
{
	OWNED(programs_destroy) struct programs *programs = NEW(struct programs);
	programs->resumptions_fd = -1;

	TRY(getenv("EMBERLINE_DEBUG") ? load(programs, options) : load_quietly(programs, options));

	// With another kernel's types the programs would load, and read nonsense.
	enum adoption adoption = ADOPTION_NONE;
	TRY(programs_adopt(programs, gettid(), ADOPT_NEVER, &adoption));
	if (adoption == ADOPTION_NO_SUCH_TASK)
		return error_new(
			EINVAL,
			"%s does not describe the running kernel; give --btf the file of this very build",
			options->btf ?: KERNEL_BTF);

	programs->resumptions_fd = resumptions_attach(programs->skeleton);
	if (options->probe_setup.probes)
		TRY(probe_programs_fill(programs->skeleton, options->probe_setup.probes));
	if (options->table_cells) {
		programs->tables = (struct table_memory){
			.cells = map_memory(programs->skeleton->maps.table_cells),
			.cell_count = options->table_cells,
			.rules = map_memory(programs->skeleton->maps.table_rules),
			.on_eviction = remove_all_files,
			.context = programs,
		};
		if (!programs->tables.cells || !programs->tables.rules)
			return error_errno("cannot map the memory for unwind tables");
	}
	*ret = TAKE(programs);
	return NULL;
}

void programs_destroy(struct programs *programs)
{
	if (!programs)
		return;
	if (programs->tables.cells)
		munmap(programs->tables.cells, map_size(programs->skeleton->maps.table_cells));
	if (programs->tables.rules)
		munmap(programs->tables.rules, map_size(programs->skeleton->maps.table_rules));
	close_fd(&programs->resumptions_fd);
	links_close(&programs->standby_links);
	skeleton__destroy(programs->skeleton);
	parallel_load_close(&programs->copies);
	array_free(&programs->tasks_to_release);
	free(programs);
}

struct skeleton *programs_skeleton(const struct programs *programs)
{
	return programs->skeleton;
}

int programs_ring_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.ring);
}

int programs_sampler_fd(const struct programs *programs, size_t event)
{
	return bpf_program__fd(sampler_program(programs->skeleton, event));
}

struct table_memory programs_table_memory(struct programs *programs)
{
	return programs->tables;
}

bool programs_add_file(struct programs *programs, uint64_t file, struct table_handle handle)
{
	int files = bpf_map__fd(programs->skeleton->maps.table_files);
	return bpf_map_update_elem(files, &file, &handle, BPF_ANY) == 0;
}

void programs_remove_file(struct programs *programs, uint64_t file)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.table_files), &file);
}

void programs_describe_again(struct programs *programs, uint64_t file)
{
	__atomic_store_n(&programs->skeleton->bss->described_files[file % DESCRIBED_FILE_SLOTS], 0,
			 __ATOMIC_RELAXED);
}

int64_t programs_clock_offset_ns(const struct programs *programs)
{
	return programs->skeleton->bss->clock_offset_ns;
}

bool programs_add_runtime(struct programs *programs, uint32_t number,
			  const struct runtime_layout *layout)
{
	int runtimes = bpf_map__fd(programs->skeleton->maps.runtimes);
	return bpf_map_update_elem(runtimes, &number, layout, BPF_ANY) == 0;
}

bool programs_set_attachment(struct programs *programs, uint32_t number,
			     const struct attachment *attachment)
{
	int attachments = bpf_map__fd(programs->skeleton->maps.attachments);
	return bpf_map_update_elem(attachments, &number, attachment, BPF_ANY) == 0;
}

bool programs_tell_attachments(struct programs *programs, const struct task_identity *who,
			       int64_t time_ns, const uint32_t numbers[RUNTIME_SLOTS])
{
	return run(programs->skeleton->progs.tell_attachments,
		   (struct program_arguments){
			   { who->task, (uint64_t)time_ns, numbers[0], numbers[1] } }) > 0;
}

struct ember_error *programs_watch_quotas(struct programs *programs)
{
	struct skeleton *skeleton = programs->skeleton;
	if (!skeleton->bss->has_met_quota || skeleton->links.quota_switch)
		return NULL;
	if (!skeleton->links.quota_wakeup)
		skeleton->links.quota_wakeup = bpf_program__attach(skeleton->progs.quota_wakeup);
	if (skeleton->links.quota_wakeup)
		skeleton->links.quota_switch = bpf_program__attach(skeleton->progs.quota_switch);
	return skeleton->links.quota_switch
		       ? NULL
		       : error_errno("cannot watch the scheduler for CPU quotas");
}

bool programs_confirm_title(struct programs *programs, const struct task_identity *who,
			    int64_t time_ns)
{
	return run(programs->skeleton->progs.confirm_title,
		   (struct program_arguments){ { who->task, (uint64_t)time_ns } }) > 0;
}

void programs_forget_codes(struct programs *programs)
{
	programs->skeleton->bss->code_epoch++;
}

void programs_set_launcher(struct programs *programs, pid_t tid)
{
	programs->skeleton->bss->launcher_tid = (uint32_t)tid;
}

struct ember_error *programs_adopt(struct programs *programs, pid_t tid, enum adopt_mode mode,
				   enum adoption *ret)
{
	int result = run(programs->skeleton->progs.adopt,
			 (struct program_arguments){ { (uint64_t)tid, mode } });
	if (result < 0)
		return error_errno("cannot start to follow task %d", tid);
	*ret = (enum adoption)result;
	return NULL;
}

void programs_tell_interpreter(struct programs *programs, const struct task_identity *who,
			       int64_t time_ns, const struct mapping *code, uint32_t number)
{
	run(programs->skeleton->progs.tell_interpreter,
	    (struct program_arguments){ { who->task, code->start, code->file_offset, number,
					  (uint64_t)time_ns, who->tid } });
}

void programs_report_mapping(struct programs *programs, pid_t tid, uint64_t address)
{
	run(programs->skeleton->progs.report_mapping,
	    (struct program_arguments){ { (uint64_t)tid, address } });
}

void programs_inspect_thread(struct programs *programs, pid_t tid, unsigned request)
{
	run(programs->skeleton->progs.inspect_wait,
	    (struct program_arguments){ { 0, (uint64_t)tid, request } });
}

bool programs_inspect_wait(struct programs *programs, uint64_t task, unsigned request)
{
	return run(programs->skeleton->progs.inspect_wait,
		   (struct program_arguments){ { task, 0, request } }) > 0;
}

bool programs_wait_lasts(struct programs *programs, uint64_t task, uint64_t start_ns)
{
	return run(programs->skeleton->progs.inspect_wait,
		   (struct program_arguments){ { task, 0, 0, start_ns } }) > 0;
}

void programs_stop(struct programs *programs)
{
	links_close(&programs->standby_links);
	// on_free stays, so that every task in the map is one that can still be read.
	__auto_type links = &programs->skeleton->links;
	bpf_link__destroy(TAKE(links->on_switch));
	bpf_link__destroy(TAKE(links->on_fork));
	bpf_link__destroy(TAKE(links->on_exec));
	bpf_link__destroy(TAKE(links->on_syscall_exit));
	bpf_link__destroy(TAKE(links->on_rename));
	bpf_link__destroy(TAKE(links->on_signal));
	bpf_link__destroy(TAKE(links->on_exit));
	bpf_link__destroy(TAKE(links->on_exit_call));
	bpf_link__destroy(TAKE(links->on_fatal_signal));

	int tasks = bpf_map__fd(programs->skeleton->maps.tasks);
	uint64_t task;
	for (uint64_t *last = NULL; bpf_map_get_next_key(tasks, last, &task) == 0; last = &task)
		array_push(&programs->tasks_to_release, task);
}

bool programs_release_task(struct programs *programs)
{
	if (!programs->tasks_to_release.count)
		return false;
	run(programs->skeleton->progs.release,
	    (struct program_arguments){ { array_pop(&programs->tasks_to_release) } });
	return true;
}

void programs_report_usage(struct programs *programs, uint64_t task)
{
	run(programs->skeleton->progs.report_usage, (struct program_arguments){ { task } });
}

uint64_t programs_count_misses(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);
	return bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0
		       ? info.recursion_misses
		       : 0;
}

void programs_note_misses(struct programs *programs)
{
	// The other standbys run too seldom for long stretches to loosen their bounds.
	if (programs->skeleton->rodata->settings.has_standbys)
		standby_misses_update(&programs->misses, programs->skeleton, FIRST_SYSCALL_STANDBY);
}

static void read_misses(struct programs *programs, struct cpu_counters *counters)
{
	standby_misses_update(&programs->misses, programs->skeleton, 0);
	counters->value[COUNTER_EVENTS_MISSED] =
		programs_count_misses(programs->skeleton->progs.on_signal);
	counters->value[COUNTER_SYSCALLS_MISSED] = 0;
	counters->value[COUNTER_CALLS_MISSED] = probe_programs_count_misses(programs->skeleton);
	standby_misses_add(&programs->misses, counters);
}

void programs_read_counters(struct programs *programs, struct cpu_counters_array cpus)
{
	int counters = bpf_map__fd(programs->skeleton->maps.counters);
	OWNED(free) uint64_t *values = memory_zeroed(cpus.count, sizeof(*values));
	for (uint32_t counter = 0; counter < KERNEL_COUNTER_COUNT; counter++)
		if (bpf_map_lookup_elem(counters, &counter, values) == 0)
			for (size_t cpu = 0; cpu < cpus.count; cpu++)
				cpus.items[cpu].value[counter] = values[cpu];
	read_misses(programs, &cpus.items[0]);
}
