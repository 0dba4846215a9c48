#include "capture/files/fetcher.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "base/thread.h"
#include "capture/files/burst.h"
#include "object/debug_file.h"
#include "object/open.h"

#include "skeleton.h"

// The memory that idle copies may take. It is larger when source lines are wanted, since DWARF is
// read only at the end.
#define BUDGET_WITH_LINES (256 * MIB)
#define BUDGET_WITHOUT_LINES (32 * MIB)
// Parts after the tables are copied before anyone asks for them, if no more than this is missing.
#define EAGER_LIMIT_WITH_LINES (64 * MIB)
#define EAGER_LIMIT_WITHOUT_LINES (8 * MIB)
// After working this long without sleeping, the thread drops to ordinary priority while it stores
// what it has read, so as not to monopolise a CPU.
#define URGENT_TIME_LIMIT (5 * MILLISECOND)
// For data that is not in the page cache: how often a non-blocking read is retried, and after how
// long a blocking one is used instead.
#define DISK_POLL_INTERVAL (200 * MICROSECOND)
#define DISK_PATIENCE (SECOND / 2)
// A program names its debug file, and that names the one that dwz made.
#define DEPTH_LIMIT 2
#define TRIM_INTERVAL (10 * SECOND)

// Something that the capture's thread waits for.
struct request {
	enum {
		REQUEST_FILE,
		REQUEST_DISCONNECT,
		REQUEST_END,
	} kind;
	const struct job_file *file;
	const char *related_path;
	enum object_part part;
	int fd, code; // the answer
};

struct fetcher {
	unsigned references;
	struct file_finder finder;
	struct spool *spool;
	bool wants_lines, has_job_ended, has_thread;
	uint64_t missed, missed_names;
	atomic_uint_fast64_t delayed_flushes;
	pthread_t thread;
	int wake_fd;

	pthread_mutex_t lock;
	pthread_cond_t answered;
	struct request *request; // NULL once answered

	// The thread's own.
	struct programs *programs; // this and `ring` are NULL once disconnected
	struct ring_buffer *ring;
	ARRAY(struct spooled_file *) copying;
	struct request *serving;
	struct spooled_file *awaited;
	void *buffer;
	int64_t rested_ns;
};

// Returns whether the calling thread's policy could be changed.
static bool set_urgency(bool is_urgent)
{
	return sched_setscheduler(0, is_urgent ? SCHED_FIFO : SCHED_OTHER,
				  &(struct sched_param){ .sched_priority = is_urgent }) == 0;
}

static void *try_urgency(void *is_granted)
{
	*(bool *)is_granted = set_urgency(true);
	return NULL;
}

bool fetcher_may_be_real_time(void)
{
	pthread_t thread;
	bool is_granted = false;
	if (thread_start(&thread, try_urgency, &is_granted))
		pthread_join(thread, NULL);
	return is_granted;
}

static void answer(struct fetcher *fetcher, int code)
{
	struct request *request = TAKE(fetcher->serving);
	fetcher->awaited = NULL;
	if (request->kind == REQUEST_FILE)
		request->fd = fetcher_open_copy(fetcher, request->file, request->related_path,
						request->part);
	request->code = code;
	LOCKED(&fetcher->lock);
	fetcher->request = NULL;
	pthread_cond_signal(&fetcher->answered);
}

static void stop_copying(struct fetcher *fetcher, struct spooled_file *file, int code)
{
	for (size_t i = fetcher->copying.count; i-- > 0;)
		if (fetcher->copying.items[i] == file)
			array_remove(&fetcher->copying, i);
	if (file == fetcher->awaited)
		answer(fetcher, code);
}

// Has the kernel report the file again when it is next used, which gives another chance to copy it.
static void await_next_use(struct fetcher *fetcher, const struct spooled_file *file)
{
	if (fetcher->programs && !file->related_path)
		programs_describe_again(fetcher->programs, file->file.id);
}

static void on_drop(void *context, struct spooled_file *file)
{
	stop_copying(context, file, ENOMEM);
	// Retry only a file that was opened successfully at least once.
	if (file->copy)
		await_next_use(context, file);
}

static struct spooled_file *start_copying(struct fetcher *fetcher, const struct job_file *file,
					  const char *related_path, enum object_part part)
{
	struct spooled_file *spooled = spool_enter(fetcher->spool, file, related_path);
	bool is_copying = false;
	array_each(other, fetcher->copying)
		is_copying |= *other == spooled;
	// A request may tell of a process that has long gone.
	if (!is_copying || job_file_is_mapped(&fetcher->finder, file)) {
		struct job_file latest = job_file_copy(file);
		job_file_deinit(&spooled->file);
		spooled->file = latest;
	}
	if (!is_copying) {
		spooled->wanted = part;
		spooled->depth = related_path != NULL;
		spooled->progress_ns = monotonic_ns();
		array_push(&fetcher->copying, spooled);
	}
	spooled->wanted = part > spooled->wanted ? part : spooled->wanted;
	return spooled;
}

// A debug file in a container or on a job's mount has to be taken now too. `fd` is the file that
// was found at `path`, and `depth` is as in `struct spooled_file`.
static void copy_debug_files(struct fetcher *fetcher, const struct job_file *file, const char *path,
			     unsigned depth, int fd)
{
	if (depth == DEPTH_LIMIT)
		return;
	CLEANUP(debug_paths_deinit) struct debug_paths paths = debug_paths_of(fd, path, depth > 0);
	enum object_part part = paths.need_checksum ? OBJECT_WHOLE : OBJECT_TABLES;
	array_each(related, paths.each)
		if (!debug_path_is_ours(*related))
			start_copying(fetcher, file, *related, part)->depth = depth + 1;
}

static int on_wanted_file(void *context, void *data, size_t size)
{
	struct fetcher *fetcher = context;
	CLEANUP(job_file_deinit)
	struct job_file file = job_file_from_record(&fetcher->finder.mounts, data, size);
	CLEANUP(close_fd)
	int fd = file.stay == STAY_CERTAIN ? job_file_open_in_place(&fetcher->finder, &file) : -1;
	if (fd < 0)
		start_copying(fetcher, &file, NULL, OBJECT_TABLES);
	else if (!file.shares_our_view)
		copy_debug_files(fetcher, &file, file.path, 0, fd);
	return 0;
}

static uint64_t missing(const struct spooled_file *file, enum object_part part)
{
	return file->copy ? elf_copy_missing(file->copy, part) : 0;
}

// The order of copying: files that lack their tables, those with least missing first; then the file
// that the capture's thread is waiting for.
static bool goes_before(const struct fetcher *fetcher, const struct spooled_file *a,
			const struct spooled_file *b)
{
	return (COMPARE(a->has_part[OBJECT_TABLES], b->has_part[OBJECT_TABLES]) ?:
		COMPARE(missing(a, OBJECT_TABLES), missing(b, OBJECT_TABLES)) ?:
		COMPARE(a != fetcher->awaited, b != fetcher->awaited)) < 0;
}

static struct spooled_file *choose_next(const struct fetcher *fetcher, int64_t now_ns)
{
	struct spooled_file *best = NULL;
	array_each(file, fetcher->copying)
		if ((*file)->resume_ns <= now_ns && (!best || goes_before(fetcher, *file, best)))
			best = *file;
	return best;
}

// The buffer is prefaulted, and MADV_DONTFORK keeps a fork from making it copy-on-write. So it
// never faults while a job's file is open.
static void *make_buffer(void)
{
	void *buffer = mmap(NULL, BURST_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (buffer == MAP_FAILED)
		return NULL;
	madvise(buffer, BURST_SIZE, MADV_DONTFORK);
	return buffer;
}

// Returns 0 or an errno.
static int copy_next_piece(struct fetcher *fetcher, struct spooled_file *file, int64_t now_ns)
{
	if (file->copy &&
	    elf_copy_memory(file->copy) + missing(file, file->wanted) > SPOOL_SIZE_LIMIT)
		return EFBIG;
	if (!fetcher->buffer && !(fetcher->buffer = make_buffer()))
		return ENOMEM;

	struct burst burst;
	int code = burst_read(&fetcher->finder, file, now_ns - file->progress_ns > DISK_PATIENCE,
			      fetcher->buffer, &burst);
	fetcher->delayed_flushes += burst.has_delayed_flush;
	if (code)
		return code;
	if (burst.range.size)
		file->progress_ns = now_ns;
	else
		file->resume_ns = now_ns + DISK_POLL_INTERVAL;

	bool had_tables = file->has_part[OBJECT_TABLES];
	bool gives_way = now_ns - fetcher->rested_ns > URGENT_TIME_LIMIT ||
			 (uint64_t)file->original.st_size > SPOOL_SIZE_LIMIT;
	if (gives_way)
		set_urgency(false);
	code = elf_copy_add(file->copy, burst.range, fetcher->buffer) ? 0 : errno;
	spool_publish(fetcher->spool, file);
	spool_trim(fetcher->spool, file);
	if (!had_tables && file->has_part[OBJECT_TABLES])
		copy_debug_files(fetcher, &file->file, file->related_path ?: file->file.path,
				 file->depth, elf_copy_fd(file->copy));
	if (gives_way)
		set_urgency(true);
	return code;
}

static void want_more(const struct fetcher *fetcher, struct spooled_file *file)
{
	uint64_t limit = fetcher->wants_lines ? EAGER_LIMIT_WITH_LINES : EAGER_LIMIT_WITHOUT_LINES;
	enum object_part last = fetcher->wants_lines ? OBJECT_WHOLE : OBJECT_IMAGE;
	while (file->wanted < last && missing(file, file->wanted + 1) <= limit)
		file->wanted++;
}

static void work_on(struct fetcher *fetcher, struct spooled_file *file, int64_t now_ns)
{
	int code = file->has_part[file->wanted] ? 0 : copy_next_piece(fetcher, file, now_ns);
	if (file->has_part[OBJECT_TABLES] &&
	    (file->related_path || file->file.stay == STAY_DOUBTFUL))
		want_more(fetcher, file);
	if (file == fetcher->awaited && file->has_part[fetcher->serving->part])
		answer(fetcher, 0);
	if (code || file->has_part[file->wanted])
		stop_copying(fetcher, file, code == ESRCH && file->copy ? ENODATA : code);

	if (code == ESRCH && !file->has_part[OBJECT_TABLES])
		await_next_use(fetcher, file);
	if (code && (!file->copy || code == ESTALE))
		spool_drop(fetcher->spool, file);
}

static struct request *pending_request(struct fetcher *fetcher)
{
	LOCKED(&fetcher->lock);
	return fetcher->request;
}

// Returns false if the thread is to end.
static bool take_request(struct fetcher *fetcher)
{
	struct request *request = fetcher->serving ? NULL : pending_request(fetcher);
	// Read the ring first, since the description of the requested file may still be in it.
	if (fetcher->ring)
		ring_buffer__consume(fetcher->ring);
	if (!request)
		return true;

	fetcher->serving = request;
	if (request->kind == REQUEST_FILE) {
		fetcher->awaited =
			start_copying(fetcher, request->file, request->related_path, request->part);
		return true;
	}
	bool goes_on = request->kind != REQUEST_END;
	ring_buffer__free(TAKE(fetcher->ring));
	fetcher->programs = NULL;
	answer(fetcher, 0);
	return goes_on;
}

static void wait_for_work(struct fetcher *fetcher)
{
	int64_t time_ns = fetcher->copying.count ? DISK_POLL_INTERVAL : TRIM_INTERVAL;
	struct pollfd sources[] = {
		{ fetcher->wake_fd, POLLIN, 0 },
		{ fetcher->ring ? ring_buffer__epoll_fd(fetcher->ring) : -1, POLLIN, 0 },
	};
	if (ppoll(sources, COUNT_OF(sources),
		  &(struct timespec){ time_ns / SECOND, time_ns % SECOND }, NULL) == 0)
		spool_trim(fetcher->spool, NULL);
	if (sources[0].revents)
		eventfd_read(fetcher->wake_fd, &(eventfd_t){ 0 });
	fetcher->rested_ns = monotonic_ns();
}

static void *run(void *context)
{
	struct fetcher *fetcher = context;
	pthread_setname_np(pthread_self(), "emberline-files");
	// Many containers may have a high priority, but not a real-time one.
	if (!set_urgency(true))
		setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
	while (take_request(fetcher)) {
		int64_t now_ns = monotonic_ns();
		struct spooled_file *next = choose_next(fetcher, now_ns);
		if (next)
			work_on(fetcher, next, now_ns);
		else
			wait_for_work(fetcher);
	}
	return NULL;
}

static void ask(struct fetcher *fetcher, struct request *request)
{
	LOCKED(&fetcher->lock);
	fetcher->request = request;
	eventfd_write(fetcher->wake_fd, 1);
	while (fetcher->request)
		pthread_cond_wait(&fetcher->answered, &fetcher->lock);
}

static void tell_own_mounts(const struct own_mounts *mounts, const struct skeleton *skeleton)
{
	for (uint64_t i = 0; i < OWN_MOUNT_LIMIT; i++) {
		const char *path = mounts->each[i].top;
		CLEANUP(close_fd) int top = path ? open_directory(OWN_ROOT, path) : -1;
		if (top >= 0)
			program_run(bpf_program__fd(skeleton->progs.add_own_mount),
				    (struct program_arguments){ { i, (uint64_t)top } });
	}
}

DEFINE_OWNED(struct fetcher *, fetcher_release)

struct ember_error *fetcher_create(struct programs *programs, bool wants_lines,
				   struct fetcher **ret)
{
	const struct skeleton *skeleton = programs_skeleton(programs);
	OWNED(fetcher_release) struct fetcher *fetcher = NEW(struct fetcher);
	// The two programs use none of the large maps, so keeping them for longer costs nothing.
	*fetcher = (struct fetcher){
		.references = 1,
		.finder = { own_mounts_find(),
			    fcntl(bpf_program__fd(skeleton->progs.check_mapping), F_DUPFD_CLOEXEC,
				  0),
			    fcntl(bpf_program__fd(skeleton->progs.check_descriptor),
				  F_DUPFD_CLOEXEC, 0) },
		.spool = spool_create(wants_lines ? BUDGET_WITH_LINES : BUDGET_WITHOUT_LINES,
				      on_drop, fetcher),
		.wants_lines = wants_lines,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.answered = PTHREAD_COND_INITIALIZER,
		.programs = programs,
		.ring = ring_buffer__new(bpf_map__fd(skeleton->maps.wanted_files), on_wanted_file,
					 fetcher, NULL),
	};
	tell_own_mounts(&fetcher->finder.mounts, skeleton);
	if (fetcher->finder.check_mapping_fd < 0 || fetcher->finder.check_descriptor_fd < 0 ||
	    fetcher->wake_fd < 0 || !fetcher->ring)
		return error_new(EMFILE,
				 "cannot prepare to read programs' files; is `ulimit -n` low?");
	fetcher->has_thread = thread_start(&fetcher->thread, run, fetcher);
	if (!fetcher->has_thread)
		return error_new(
			EAGAIN,
			"cannot start a thread to read programs' files; is `ulimit -u` low?");
	*ret = TAKE(fetcher);
	return NULL;
}

struct fetcher *fetcher_hold(struct fetcher *fetcher)
{
	fetcher->references++;
	return fetcher;
}

void fetcher_release(struct fetcher *fetcher)
{
	if (!fetcher || --fetcher->references)
		return;
	if (fetcher->has_thread) {
		ask(fetcher, &(struct request){ .kind = REQUEST_END });
		pthread_join(fetcher->thread, NULL);
	}
	ring_buffer__free(fetcher->ring);
	array_free(&fetcher->copying);
	if (fetcher->buffer)
		munmap(fetcher->buffer, BURST_SIZE);
	spool_destroy(fetcher->spool);
	own_mounts_deinit(&fetcher->finder.mounts);
	close_fd(&fetcher->finder.check_mapping_fd);
	close_fd(&fetcher->finder.check_descriptor_fd);
	close_fd(&fetcher->wake_fd);
	free(fetcher);
}

void fetcher_disconnect(struct fetcher *fetcher, bool has_job_ended)
{
	fetcher->has_job_ended = has_job_ended;
	ask(fetcher, &(struct request){ .kind = REQUEST_DISCONNECT });
}

bool fetcher_has_job_ended(const struct fetcher *fetcher)
{
	return fetcher->has_job_ended;
}

const struct file_finder *fetcher_finder(const struct fetcher *fetcher)
{
	return &fetcher->finder;
}

int fetcher_open_copy(struct fetcher *fetcher, const struct job_file *file,
		      const char *related_path, enum object_part part)
{
	return spool_open(fetcher->spool, file->id, related_path, part);
}

int fetcher_fetch(struct fetcher *fetcher, const struct job_file *file, const char *related_path,
		  enum object_part part)
{
	struct request request = { REQUEST_FILE, file, related_path, part,
				   .fd = fetcher_open_copy(fetcher, file, related_path, part) };
	if (request.fd < 0)
		ask(fetcher, &request);
	errno = request.code;
	return request.fd;
}

void fetcher_count_miss(struct fetcher *fetcher, bool is_for_names)
{
	fetcher->missed += !is_for_names;
	fetcher->missed_names += is_for_names;
}

void fetcher_read_counters(const struct fetcher *fetcher, struct cpu_counters *counters)
{
	counters->value[COUNTER_FILES_MISSED] = fetcher->missed;
	counters->value[COUNTER_FILES_MISSED_NAMES] = fetcher->missed_names;
	counters->value[COUNTER_FILES_HELD_AT_UNMOUNT] = fetcher->delayed_flushes;
}
