#include "capture/sideband.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/perf_event.h"

// About a third of a second of the records that a CPU can make by doing nothing but exec.
#define RING_SIZE (512U << 10)

// Every record ends with its time.
struct perf_record {
	struct perf_event_header header;
	union {
		struct {
			uint32_t pid, tid;
			uint64_t address, size, file_offset;
			uint32_t major, minor;
			uint64_t inode, generation;
			uint32_t protection, flags;
			char path[];
		} mmap;
		struct {
			uint32_t pid;
		} comm;
		struct {
			uint64_t address;
			uint32_t size;
			uint16_t type, flags;
			char name[];
		} symbol;
		struct {
			uint64_t id, count;
		} lost;
	};
};

struct queued {
	int64_t time_ns;
	uint64_t sequence;
	uint32_t cpu;
	struct perf_record *record;
};

struct sideband {
	struct sideband_sink sink;
	int *events; // array
	struct perf_event_mmap_page **rings; // array; NULL for an offline CPU
	struct queued *queue; // array, latest first
	uint64_t sequence;
	int64_t drained_ns; // the rings hold nothing from before this
};

DEFINE_OWNED(struct sideband *, sideband_destroy)

static size_t mapped_size(void)
{
	return (size_t)getpagesize() + RING_SIZE;
}

struct ember_error *sideband_create(size_t cpu_count, int epoll_fd,
				    const struct sideband_sink *sink, struct sideband **ret)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.ksymbol = true,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = RING_SIZE / 4,
	};
	OWNED(sideband_destroy) struct sideband *sideband = NEW(struct sideband);
	sideband->sink = *sink;
	TRY(perf_events_open(&attributes, cpu_count, "open perf events", &sideband->events));

	array_each(fd, sideband->events) {
		void *ring = *fd < 0 ? NULL
				     : mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED,
					    *fd, 0);
		if (ring == MAP_FAILED)
			return error_errno("cannot map a perf ring (is `ulimit -l` low?)");
		arrput(sideband->rings, ring);
		if (ring && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, *fd,
				      &(struct epoll_event){ .events = EPOLLIN }) < 0)
			return error_errno("cannot wait for a perf ring");
	}
	*ret = TAKE(sideband);
	return NULL;
}

void sideband_destroy(struct sideband *sideband)
{
	if (!sideband)
		return;
	array_each(ring, sideband->rings)
		if (*ring)
			munmap(*ring, mapped_size());
	array_each(queued, sideband->queue)
		free(queued->record);
	perf_events_close(&sideband->events);
	arrfree(sideband->rings);
	arrfree(sideband->queue);
	free(sideband);
}

static bool is_wanted(const struct perf_event_header *header)
{
	if (header->type == PERF_RECORD_COMM)
		return header->misc & PERF_RECORD_MISC_COMM_EXEC;
	return header->type == PERF_RECORD_MMAP2 || header->type == PERF_RECORD_KSYMBOL ||
	       header->type == PERF_RECORD_LOST;
}

static void drain_ring(struct sideband *sideband, uint32_t cpu)
{
	struct perf_event_mmap_page *ring = sideband->rings[cpu];
	const char *data = (char *)ring + ring->data_offset;
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;

	while (tail < head) {
		// Records are aligned, so a header never wraps around, though the rest may.
		size_t offset = tail % RING_SIZE;
		const struct perf_event_header *header = (const void *)(data + offset);
		size_t size = header->size,
		       first = size < RING_SIZE - offset ? size : RING_SIZE - offset;
		tail += size;
		if (!is_wanted(header))
			continue;

		char *copy = memory_resize(NULL, size + sizeof(struct perf_record));
		memcpy(copy, header, first);
		memcpy(copy + first, data, size - first);
		struct queued queued = { .sequence = sideband->sequence++,
					 .cpu = cpu,
					 .record = (void *)copy };
		memcpy(&queued.time_ns, copy + size - sizeof(int64_t), sizeof(int64_t));
		arrput(sideband->queue, queued);
	}
	__atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
}

static int latest_first(const void *left, const void *right)
{
	const struct queued *a = left, *b = right;
	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(b->sequence, a->sequence);
}

static void drain(struct sideband *sideband)
{
	uint64_t sequence = sideband->sequence;
	sideband->drained_ns = monotonic_ns();
	for (uint32_t cpu = 0; cpu < arrlenu(sideband->rings); cpu++)
		if (sideband->rings[cpu])
			drain_ring(sideband, cpu);
	if (sideband->sequence != sequence)
		array_sort(sideband->queue, latest_first);
}

static void deliver(const struct sideband_sink *sink, const struct queued *queued)
{
	const struct perf_record *record = queued->record;
	switch (record->header.type) {
	case PERF_RECORD_MMAP2:
		sink->mapped(sink->context,
			     &(struct mapping_report){
				     .pid = record->mmap.pid,
				     .time_ns = queued->time_ns,
				     .start = record->mmap.address,
				     .end = record->mmap.address + record->mmap.size,
				     .file_offset = record->mmap.file_offset,
				     .device = makedev(record->mmap.major, record->mmap.minor),
				     .inode = record->mmap.inode,
				     .generation = record->mmap.generation,
				     .path = record->mmap.path,
			     });
		break;
	case PERF_RECORD_COMM:
		sink->exec_began(sink->context, record->comm.pid);
		break;
	case PERF_RECORD_KSYMBOL:
		if (!(record->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
			sink->kernel_code(sink->context, record->symbol.address,
					  record->symbol.size, record->symbol.name);
		break;
	default:
		sink->lost(sink->context, queued->cpu, record->lost.count);
	}
}

void sideband_advance(struct sideband *sideband, int64_t time_ns)
{
	if (time_ns >= sideband->drained_ns)
		drain(sideband);
	while (arrlen(sideband->queue) && arrlast(sideband->queue).time_ns <= time_ns) {
		struct queued next = arrpop(sideband->queue);
		deliver(&sideband->sink, &next);
		free(next.record);
	}
}
