// Measures the ring's reader on the records that a large machine would send it.
//
//   replay keep FILE COMMAND...   records a command that keeps two CPUs busy, and saves its records
//   replay CPUS FILE...           gives those to a recorder as if from that many CPUs
//
// A command is sampled DEALS times as often as usual, and its samples are dealt out among that many
// copies of it. Each copy has all the other records, and processes of its own. So no sample is
// given twice, and the tree of stacks grows as it would on the real machine. Samples that user
// space would have to finish are left out: they stop once a program's tables are loaded.
//
// The linker puts the functions named __wrap_ between the capture and libbpf.
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/loader/programs.h"
#include "emberline.h"

#define FREQUENCY 999
#define DEALS 20
#define CPUS_OF_COPY 2
// How long the capture reads the ring at a time.
#define TURN (50 * MILLISECOND)

// A stream is records one after another, each behind its size and padded to a whole word.
struct entry {
	uint64_t size;
	struct record_header header;
};

static struct {
	int fd;
	struct ring_buffer *real;
	ring_buffer_sample_fn deliver;
	void *context;
	FILE *kept; // or NULL
	struct u64_array stream;
	size_t position;
} ring = { .fd = -1 };

static size_t words_of(const struct entry *entry)
{
	return 1 + (entry->size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static struct entry *entry_at(struct u64_array stream, size_t position)
{
	return (struct entry *)(stream.items + position);
}

static int keep_and_deliver(void *context, void *record, size_t size)
{
	const struct record_header *header = record;
	struct entry entry = { .size = size };
	// The ring pads its records too.
	if (ring.kept && header->type != RECORD_COLD_SAMPLE && header->type != RECORD_STACK_PIECE &&
	    header->type != RECORD_FRAME_PLACES) {
		fwrite(&entry.size, sizeof(entry.size), 1, ring.kept);
		fwrite(record, sizeof(uint64_t), words_of(&entry) - 1, ring.kept);
	}
	return ring.deliver(context, record, size);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(programs_ring_fd);
WRAPPED(ring_buffer__new);
WRAPPED(ring_buffer__consume);

int __wrap_programs_ring_fd(const struct programs *programs)
{
	return ring.fd = __real_programs_ring_fd(programs);
}

struct ring_buffer *__wrap_ring_buffer__new(int fd, ring_buffer_sample_fn deliver, void *context,
					    const struct ring_buffer_opts *options)
{
	if (fd != ring.fd)
		return __real_ring_buffer__new(fd, deliver, context, options);
	ring.deliver = deliver;
	ring.context = context;
	return ring.real = __real_ring_buffer__new(fd, keep_and_deliver, context, options);
}

int __wrap_ring_buffer__consume(struct ring_buffer *buffer)
{
	if (!ring.stream.count || buffer != ring.real)
		return __real_ring_buffer__consume(buffer);
	int64_t end_ns = monotonic_ns() + TURN;
	for (int i = 1; ring.position < ring.stream.count && (i % 256 || monotonic_ns() < end_ns);
	     i++) {
		struct entry *entry = entry_at(ring.stream, ring.position);
		ring.position += words_of(entry);
		ring.deliver(ring.context, &entry->header, entry->size);
	}
	return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

static void check(struct ember_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", ember_error_message(error));
	exit(1);
}

static struct ember_recorder *start_recorder(uint64_t frequency)
{
	struct ember_recorder *recorder;
	struct ember_capture_options options = { .size = sizeof(options),
						 .frequency = frequency,
						 .ring_size = 128 * MIB,
						 .files = true };
	check(ember_recorder_create("bench.ember", &options, &recorder));
	return recorder;
}

static int keep(const char *path, char **command)
{
	ring.kept = fopen(path, "we");
	if (!ring.kept)
		return 1;
	struct ember_recorder *recorder = start_recorder(FREQUENCY * (uint64_t)DEALS);
	pid_t pid;
	int status;
	check(ember_recorder_run(recorder, command, &pid));
	while (!waitpid(pid, &status, WNOHANG))
		check(ember_recorder_poll(recorder, -1));
	check(ember_recorder_finish(recorder, NULL, NULL));
	bool is_whole = !ember_recorder_counter(recorder, "samples.lost") &&
			!ember_recorder_counter(recorder, "events.lost");
	ember_recorder_destroy(recorder);
	return fclose(ring.kept) || status || !is_whole;
}

static struct u64_array read_stream(const char *path)
{
	struct u64_array stream = { 0 };
	OWNED(fclose) FILE *file = fopen(path, "re");
	for (uint64_t word; file && fread(&word, sizeof(word), 1, file) == 1;)
		array_push(&stream, word);
	if (!stream.count)
		check(error_errno("cannot read %s", path));
	return stream;
}

// A record of one copy, and when it is sent, counted in lengths of a copy.
struct turn {
	double when;
	const struct entry *entry;
	uint32_t copy;
};
DEFINE_ARRAY(turn_array, struct turn);

// A sample and its mappings have the same time, and so go to the same copy.
static bool belongs_to(const struct record_header *header, uint32_t copy)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	return (header->type != RECORD_SAMPLE && header->type != RECORD_MAPPINGS) ||
	       (header->time_ns * golden >> 32) % DEALS == copy % DEALS;
}

// Each pair of CPUs runs one copy after another, a little later than the pair before it.
static void deal(struct u64_array stream, uint32_t copy, uint32_t cpus, struct turn_array *turns)
{
	double start = (double)copy * CPUS_OF_COPY / cpus;
	for (size_t at = 0; at < stream.count; at += words_of(entry_at(stream, at))) {
		const struct entry *entry = entry_at(stream, at);
		if (belongs_to(&entry->header, copy))
			array_push(turns, (struct turn){ start + (double)at / (double)stream.count,
							 entry, copy });
	}
}

static int earliest_first(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;
	return COMPARE(a->when, b->when);
}

// No real task has these numbers.
static void renumber(struct task_identity *who, uint32_t copy)
{
	who->task ^= (uint64_t)(copy + 1) << 48;
	who->pid += (copy + 1) << 22;
	who->tid += (copy + 1) << 22;
}

// Fills the ring's stream, and returns how many samples it has.
static size_t merge(struct turn_array turns)
{
	size_t samples = 0;
	array_each(turn, turns) {
		size_t words = words_of(turn->entry);
		struct entry *entry = memcpy(array_extend(&ring.stream, words), turn->entry,
					     words * sizeof(uint64_t));
		renumber(&entry->header.who, turn->copy);
		if (entry->header.type == RECORD_START)
			renumber(&((struct start_record *)&entry->header)->parent, turn->copy);
		samples += entry->header.type == RECORD_SAMPLE;
	}
	return samples;
}

static double cpu_seconds(void)
{
	return (double)clock_ns(CLOCK_THREAD_CPUTIME_ID) / SECOND;
}

// Prints the records, samples and bytes, and the reader's CPU seconds for them.
static int replay(uint32_t cpus, char **paths)
{
	OWNED_ARRAY struct turn_array turns = { 0 };
	for (uint32_t copy = 0; *paths; paths++) {
		struct u64_array stream = read_stream(*paths);
		for (int i = 0; i < DEALS; i++)
			deal(stream, copy++, cpus, &turns);
	}
	array_sort(&turns, earliest_first);
	struct ember_recorder *recorder = start_recorder(FREQUENCY);
	check(ember_recorder_poll(recorder, 0));
	size_t samples = merge(turns);

	double start = cpu_seconds();
	while (ring.position < ring.stream.count)
		check(ember_recorder_poll(recorder, 0));
	// The last commit is due after this.
	nanosleep(&(struct timespec){ .tv_sec = 1 }, NULL);
	check(ember_recorder_poll(recorder, 0));
	double taken = cpu_seconds() - start;

	bool is_whole = ember_recorder_counter(recorder, "samples.total") == samples;
	printf("%zu %zu %zu %f\n", turns.count, samples, ring.stream.count * sizeof(uint64_t),
	       taken);
	ember_recorder_destroy(recorder);
	return !is_whole;
}

int main(int argc, char **argv)
{
	if (argc > 3 && strcmp(argv[1], "keep") == 0)
		return keep(argv[2], argv + 3);
	uint32_t cpus = argc > 2 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
	return cpus ? replay(cpus, argv + 2) : 2;
}
