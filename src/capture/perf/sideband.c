#include "capture/perf/sideband.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/perf/perf_event.h"

// Room for about a thousand records.
#define RING_SIZE (128U << 10)

// Every record ends with its time.
struct perf_record {
	struct perf_event_header header;
	union {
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

struct cpu_ring {
	int fd;
	struct perf_event_mmap_page *memory; // NULL unless the CPU is watched
	uint64_t enabled_ns;
};

struct sideband {
	struct sideband_sink sink;
	int epoll_fd;
	ARRAY(struct cpu_ring) rings;
	ARRAY(struct queued) queue; // latest first
	uint64_t sequence;
	int64_t drained_ns; // the rings hold nothing from before this
	int64_t clock_offset_ns;
};

static size_t mapped_size(void)
{
	return (size_t)getpagesize() + RING_SIZE;
}

struct sideband *sideband_create(size_t cpu_count, int epoll_fd, const struct sideband_sink *sink)
{
	struct sideband *sideband = NEW(struct sideband);
	sideband->sink = *sink;
	sideband->epoll_fd = epoll_fd;
	while (cpu_count--)
		array_push(&sideband->rings, (struct cpu_ring){ .fd = -1 });
	return sideband;
}

void sideband_set_clock_offset(struct sideband *sideband, int64_t offset_ns)
{
	sideband->clock_offset_ns = offset_ns;
}

static void close_ring(struct cpu_ring *ring)
{
	if (ring->memory)
		munmap(TAKE(ring->memory), mapped_size());
	close_fd(&ring->fd);
}

void sideband_destroy(struct sideband *sideband)
{
	if (!sideband)
		return;
	array_each(ring, sideband->rings)
		close_ring(ring);
	array_each(queued, sideband->queue)
		free(queued->record);
	array_free(&sideband->rings);
	array_free(&sideband->queue);
	free(sideband);
}

static void enqueue(struct sideband *sideband, struct queued queued)
{
	queued.sequence = sideband->sequence++;
	array_push(&sideband->queue, queued);
}

static bool is_wanted(const struct perf_event_header *header)
{
	return header->type == PERF_RECORD_KSYMBOL || header->type == PERF_RECORD_LOST ||
	       header->type == PERF_RECORD_THROTTLE;
}

static void drain_ring(struct sideband *sideband, uint32_t cpu)
{
	struct perf_event_mmap_page *ring = sideband->rings.items[cpu].memory;
	const char *data = (char *)ring + ring->data_offset;
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;

	while (tail < head) {
		// Records are aligned, so only their middle can wrap around.
		size_t offset = tail % RING_SIZE;
		const struct perf_event_header *header = (const void *)(data + offset);
		size_t size = header->size;
		struct queued queued = { .cpu = cpu };
		tail += size;
		memcpy(&queued.time_ns, data + (tail - sizeof(int64_t)) % RING_SIZE,
		       sizeof(int64_t));
		queued.time_ns += sideband->clock_offset_ns;
		if (!is_wanted(header))
			continue;

		size_t before_wrap = size < RING_SIZE - offset ? size : RING_SIZE - offset;
		queued.record = memory_resize(NULL, size + sizeof(struct perf_record));
		memcpy(mempcpy(queued.record, header, before_wrap), data, size - before_wrap);
		enqueue(sideband, queued);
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
	for (uint32_t cpu = 0; cpu < sideband->rings.count; cpu++)
		if (sideband->rings.items[cpu].memory)
			drain_ring(sideband, cpu);
	if (sideband->sequence != sequence)
		array_sort(&sideband->queue, latest_first);
}

// When a CPU goes offline, the kernel disables its events permanently. That shows as an enabled
// time that no longer advances.
static bool is_live(struct cpu_ring *ring)
{
	struct {
		uint64_t count, enabled_ns;
	} reading;
	if (read(ring->fd, &reading, sizeof(reading)) != sizeof(reading) ||
	    reading.enabled_ns == ring->enabled_ns)
		return false;
	ring->enabled_ns = reading.enabled_ns;
	return true;
}

struct ember_error *sideband_watch_cpu(struct sideband *sideband, size_t cpu, int *ret_fd)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.ksymbol = true,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.watermark = true,
		.wakeup_watermark = RING_SIZE / 4,
	};
	struct cpu_ring *ring = &sideband->rings.items[cpu];
	*ret_fd = -1;
	if (ring->memory && is_live(ring))
		return NULL;
	if (ring->memory)
		drain(sideband);
	close_ring(ring);

	ring->fd = perf_event_open(&attributes, PERF_ANY_TASK, (int)cpu);
	if (ring->fd < 0)
		return errno == ENODEV ? NULL : perf_event_error("open perf events");
	void *memory = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED)
		return error_errno("cannot map a perf ring (is `ulimit -l` low?)");
	ring->memory = memory;
	ring->enabled_ns = 0;
	if (epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, ring->fd,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return error_errno("cannot wait for a perf ring");
	*ret_fd = ring->fd;
	return NULL;
}

int sideband_ring_fd(const struct sideband *sideband, size_t cpu)
{
	return sideband->rings.items[cpu].fd;
}

static void deliver(const struct sideband_sink *sink, const struct queued *queued)
{
	const struct perf_record *record = queued->record;
	switch (record->header.type) {
	case PERF_RECORD_KSYMBOL:
		sink->kernel_code(sink->context, record->symbol.address,
				  record->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
					  ? 0
					  : record->symbol.size,
				  record->symbol.name);
		break;
	case PERF_RECORD_THROTTLE:
		sink->throttled(sink->context, queued->cpu);
		break;
	default:
		sink->lost(sink->context, queued->cpu, record->lost.count);
	}
}

void sideband_advance(struct sideband *sideband, int64_t time_ns)
{
	if (time_ns >= sideband->drained_ns)
		drain(sideband);
	while (sideband->queue.count && array_last(&sideband->queue).time_ns <= time_ns) {
		struct queued next = array_pop(&sideband->queue);
		deliver(&sideband->sink, &next);
		free(next.record);
	}
}
