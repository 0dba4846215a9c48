#include "unit.h"

#include <sys/eventfd.h>

#include <bpf/libbpf.h>

#include "base/clock.h"
#include "capture/files/files.h"
#include "capture/perf/sampler.h"
#include "capture/perf/sideband.h"
#include "fake_kernel.h"

#define PROGRAM_FILE 77
#define SAMPLE_PERIOD MILLISECOND
// How far into its function a frame is.
#define FRAME_OFFSET 4

// Declares the replacement for a function, with the type of the real one.
#define FAKE(name) __typeof__(name) fake_##name __asm__("__wrap_" #name)

struct fake_kernel kernel;

struct record {
	struct record *next;
	size_t size;
	void *bytes;
};

static struct {
	int fd;
	struct record *first, **end;
	ring_buffer_sample_fn handle;
	void *context;
} ring;

static struct settings settings;
static struct table_memory tables;
static struct object *program;

// The copy is no longer than the record, so that ASan sees a handler read past its end.
static void send_record(const void *bytes, size_t size)
{
	if (kernel.is_ring_full)
		return;
	struct record *record = *ring.end = NEW(struct record);
	*record = (struct record){ .size = size,
				   .bytes = memcpy(memory_zeroed(size, 1), bytes, size) };
	ring.end = &record->next;
}

static struct record_header header_of(enum record_type type, struct task_identity who)
{
	return (struct record_header){ .type = type, .time_ns = kernel.now_ns, .who = who };
}

static struct task_identity send_start(struct task_identity who, const struct task_identity *parent)
{
	struct start_record record = { .header = header_of(RECORD_START, who),
				       .parent = parent ? *parent : (struct task_identity){ 0 },
				       .start_ns = kernel.now_ns,
				       .name = "launcher",
				       .is_command = !parent };
	send_record(&record, sizeof(record));
	return who;
}

struct task_identity send_fork(uint32_t pid, const struct task_identity *parent)
{
	return send_start((struct task_identity){ pid, kernel.now_ns, pid, pid }, parent);
}

struct task_identity send_thread(uint32_t tid, const struct task_identity *creator)
{
	return send_start(
		(struct task_identity){ tid, creator->process_start_ns, creator->pid, tid },
		creator);
}

void send_arguments(struct task_identity who, const char *const argv[])
{
	for (; *argv; argv++) {
		struct strings_record record = { .header = header_of(RECORD_STRINGS, who) };
		size_t size = strlen(*argv) + 1;
		memcpy(record.bytes, *argv, size);
		send_record(&record, offsetof(struct strings_record, bytes) + size);
	}
}

void send_exec_after_arguments(struct task_identity who, const char *const argv[])
{
	struct exec_record record = { .header = header_of(RECORD_EXEC, who), .uid = 1000 };
	snprintf(record.name, sizeof(record.name), "%s", basename(argv[0]));
	int size = snprintf(record.paths, sizeof(record.paths), "%s%cuser%chome", argv[0], 0, 0);
	for (; *argv; argv++)
		record.arguments_size += strlen(*argv) + 1;
	send_record(&record, offsetof(struct exec_record, paths) + size + 1);
}

void send_exec(struct task_identity who, const char *const argv[])
{
	send_arguments(who, argv);
	send_exec_after_arguments(who, argv);
}

void send_exit(struct task_identity who, bool ends_process, int wait_status, uint64_t cpu_ns)
{
	struct usage_record record = { .header = header_of(RECORD_EXIT, who),
				       .usage.cpu_ns = cpu_ns,
				       .ends_process = ends_process,
				       .wait_status = wait_status };
	send_record(&record, sizeof(record));
	record.header.type = RECORD_GONE;
	record.is_freed = true;
	send_record(&record, sizeof(record));
}

static int find_own_code(struct dl_phdr_info *info, size_t size, void *range)
{
	(void)size;
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		uint64_t start = info->dlpi_addr + each->p_vaddr;
		if (each->p_type == PT_LOAD && each->p_flags & PF_X)
			*(struct code_range *)range =
				(struct code_range){ start, start + each->p_memsz, each->p_offset,
						     PROGRAM_FILE };
	}
	return 1; // the program is listed first
}

// Sends what comes ahead of a stack, and fills in its record. Returns the size of that.
static size_t prepare_stack(struct record_header header, function *const stack[],
			    struct sample_record *ret)
{
	struct mappings_record mappings = { .header = header };
	mappings.header.type = RECORD_MAPPINGS;
	dl_iterate_phdr(find_own_code, mappings.ranges);
	send_record(&mappings, offsetof(struct mappings_record, ranges[1]));

	*ret = (struct sample_record){ .header = header, .outcome = WALK_COMPLETE };
	for (; *stack; stack++)
		ret->frames[ret->user_depth++] = (uintptr_t)*stack + FRAME_OFFSET;
	ret->frames[0] |= FRAME_EXACT;
	return offsetof(struct sample_record, frames) + ret->user_depth * sizeof(*ret->frames);
}

void send_sample_of(uint8_t event, uint64_t weight, struct task_identity who,
		    function *const stack[])
{
	struct record_header header = header_of(RECORD_SAMPLE, who);
	header.source = event;
	struct sample_record record;
	size_t size = prepare_stack(header, stack, &record);
	record.weight = weight;
	send_record(&record, size);
}

void send_sample(struct task_identity who, function *const stack[])
{
	send_sample_of(0, SAMPLE_PERIOD, who, stack);
}

void send_cold_sample(struct task_identity who, function *const stack[])
{
	struct cold_sample_record record = { .header = header_of(RECORD_COLD_SAMPLE, who),
					     .registers.known = 1 << REGISTER_PC | 1 << REGISTER_SP,
					     .file = PROGRAM_FILE,
					     .if_unreadable = WALK_SHORT_COPY };
	size_t size = prepare_stack(record.header, stack, &record.sample);
	record.sample.weight = SAMPLE_PERIOD;
	record.sample.outcome = WALK_HANDED_OVER;
	// The rule at _start holds only after its first instruction.
	record.sample.frames[record.sample.user_depth - 1] += FRAME_OFFSET;
	record.registers.value[REGISTER_PC] = record.sample.frames[record.sample.user_depth - 1];
	send_record(&record, offsetof(struct cold_sample_record, sample) + size);
}

void send_wait_stack(struct task_identity who, function *const stack[])
{
	struct record_header header = header_of(RECORD_SAMPLE, who);
	header.lane = WAIT_LANE;
	header.source = settings.source_of_waits;
	struct sample_record record;
	size_t size = prepare_stack(header, stack, &record);
	record.tag = kernel.now_ns;
	send_record(&record, size);
}

void send_wait_as(struct task_identity who, uint64_t duration_ns, enum wait_fate fate,
		  uint32_t short_ns)
{
	struct wait_record record = { .header = header_of(RECORD_WAIT, who),
				      .start_ns = kernel.now_ns - duration_ns,
				      .short_ns = short_ns,
				      .count = fate != WAIT_OPEN,
				      .fate = fate,
				      .cause.call = NO_SYSTEM_CALL };
	send_record(&record, sizeof(record));
}

void send_wait_end(struct task_identity who, uint64_t duration_ns)
{
	kernel.now_ns += duration_ns;
	send_wait_as(who, duration_ns, WAIT_KEPT, 0);
}

FAKE(ring_buffer__new);
struct ring_buffer *fake_ring_buffer__new(int fd, ring_buffer_sample_fn handle, void *context,
					  const struct ring_buffer_opts *options)
{
	(void)fd, (void)options;
	ring.handle = handle;
	ring.context = context;
	return (struct ring_buffer *)&ring;
}

FAKE(ring_buffer__consume);
int fake_ring_buffer__consume(struct ring_buffer *buffer)
{
	(void)buffer;
	while (ring.first) {
		OWNED(free) struct record *record = ring.first;
		ring.first = record->next;
		ring.handle(ring.context, record->bytes, record->size);
		free(record->bytes);
	}
	ring.end = &ring.first;
	return 0;
}

FAKE(programs_create);
struct ember_error *fake_programs_create(struct programs_options *options, struct programs **ret)
{
	// However long the capture takes to start, no record is from before that.
	kernel = (struct fake_kernel){ .now_ns = (uint64_t)(monotonic_ns() + 3600 * SECOND) };
	settings = options->settings;
	ring.fd = eventfd(0, EFD_CLOEXEC);
	ring.end = &ring.first;
	tables = (struct table_memory){
		.cells = memory_zeroed(options->table_cells + 1, sizeof(*tables.cells)),
		.cell_count = options->table_cells,
		.rules = memory_zeroed(TABLE_MAX_RULES, sizeof(*tables.rules)),
	};
	*ret = (struct programs *)&kernel;
	return NULL;
}

FAKE(programs_destroy);
void fake_programs_destroy(struct programs *programs)
{
	(void)programs;
	close_fd(&ring.fd);
	free(TAKE(tables.cells));
	free(TAKE(tables.rules));
}

FAKE(programs_add_file);
bool fake_programs_add_file(struct programs *programs, uint64_t file, struct table_handle handle)
{
	(void)programs;
	kernel.tables_given += file == PROGRAM_FILE && handle.directory;
	return true;
}

FAKE(programs_inspect_wait);
bool fake_programs_inspect_wait(struct programs *programs, uint64_t task, unsigned request)
{
	(void)programs, (void)task, (void)request;
	return false;
}

static bool look_at_runner(enum record_type type)
{
	if (!kernel.runner.task)
		return false;
	kernel.runner_cpu_ns += SECOND;
	struct usage_record record = { .header = header_of(type, kernel.runner),
				       .usage.cpu_ns = kernel.runner_cpu_ns };
	send_record(&record, sizeof(record));
	return true;
}

FAKE(programs_report_usage);
void fake_programs_report_usage(struct programs *programs, uint64_t task)
{
	(void)programs;
	if (task == kernel.runner.task)
		look_at_runner(RECORD_USAGE);
}

FAKE(programs_release_task);
bool fake_programs_release_task(struct programs *programs)
{
	(void)programs;
	bool has_released = look_at_runner(RECORD_GONE);
	kernel.runner.task = 0;
	return has_released;
}

FAKE(files_create);
struct ember_error *fake_files_create(struct programs *programs, bool wants_lines,
				      struct files **ret)
{
	(void)programs, (void)wants_lines;
	*ret = (struct files *)&program;
	return object_open("/proc/self/exe", &program);
}

FAKE(files_destroy);
void fake_files_destroy(struct files *files)
{
	(void)files;
	object_release(TAKE(program));
}

FAKE(sideband_watch_cpu);
struct ember_error *fake_sideband_watch_cpu(struct sideband *sideband, size_t cpu, int *ret_fd)
{
	(void)sideband, (void)cpu;
	*ret_fd = -1;
	return NULL;
}

FAKE(sampler_create);
struct ember_error *fake_sampler_create(struct event_spec *spec, size_t cpu_count,
					struct sampler **ret)
{
	(void)spec, (void)cpu_count;
	*ret = (struct sampler *)&kernel;
	return NULL;
}

// The rest have no use for their arguments.
#define RETURNS(type, name, value)                       \
	type fake_##name(void) __asm__("__wrap_" #name); \
	type fake_##name(void)                           \
	{                                                \
		return value;                            \
	}
#define DOES_NOTHING(name) RETURNS(void, name, )

RETURNS(int, programs_ring_fd, ring.fd)
RETURNS(struct table_memory, programs_table_memory, tables)
RETURNS(int64_t, programs_clock_offset_ns, 0)
RETURNS(bool, programs_confirm_title, false)
RETURNS(struct ember_error *, programs_watch_quotas, NULL)
RETURNS(struct object *, files_find_mapped, program)
RETURNS(struct object *, files_find_for_good, program)
DOES_NOTHING(programs_stop)
DOES_NOTHING(programs_note_misses)
DOES_NOTHING(programs_remove_file)
DOES_NOTHING(programs_read_counters)
DOES_NOTHING(files_trim)
DOES_NOTHING(files_note_end_of_job)
DOES_NOTHING(files_read_counters)
DOES_NOTHING(sampler_destroy)
DOES_NOTHING(ring_buffer__free)
