// The formats are those of tools/perf/Documentation/jit-interface.txt and jitdump-specification.txt
// in Linux.
#include "object/jit_names.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text_pool.h"

#define PAGE_BITS 12
// Over all pieces of code, how many pages they touch.
#define PLACE_LIMIT (4 << 20)
#define CODE_SIZE_LIMIT (64 << 20)
#define MAP_SIZE_LIMIT (256 << 20)
#define LOOKUP_LIMIT 4096
#define GENERATION_LIMIT 8
#define NAME_SIZE_LIMIT 1024
#define BLOCK_SIZE 65536
// How far a file's times may lag behind the clock.
#define FILE_TIME_SLACK (10 * MILLISECOND)

struct code {
	uint64_t start, end;
	int64_t earliest_ns, latest_ns; // when it was put there
	const char *name;
};

struct page {
	uint64_t key;
	struct u32_array value; // indexes in `codes`
};

struct jit_names {
	unsigned references, generation;
	struct jit_names *parent;
	int64_t fork_ns;

	struct jit_owner owner;
	int fd; // only while it is being read
	bool has_file, is_dump, is_full;
	uint64_t offset; // of what has not been read
	ARRAY(char) last_line; // what came before that, in a map
	int64_t read_ns;
	const char *problem;

	ARRAY(struct code) codes; // in the order of the file
	MAP(struct page) pages;
	size_t place_count, name_bytes;
	struct text_pool *texts;
};

struct jit_names *jit_names_create(struct jit_owner owner)
{
	struct jit_names *names = NEW(struct jit_names);
	names->references = 1;
	names->owner = owner;
	names->fd = -1;
	names->problem =
		"some generated code has no names; if much does, have it write a perf map, or use record --jit; "
		"Java needs -XX:+PreserveFramePointer, and must exit or get jcmd PID Compiler.perfmap before the recording ends";
	return names;
}

static void free_one(struct jit_names *names)
{
	if (names->owner.files)
		names->owner.files->destroy(names->owner.files);
	map_each(page, names->pages)
		array_free(&page->value);
	map_free(&names->pages);
	array_free(&names->codes);
	array_free(&names->last_line);
	text_pool_destroy(names->texts);
	free(names);
}

void jit_names_destroy(struct jit_names *names)
{
	for (struct jit_names *parent; names && !--names->references; names = parent) {
		parent = names->parent;
		free_one(names);
	}
}

void jit_names_inherit(struct jit_names *names, struct jit_names *parent, int64_t fork_ns)
{
	if (parent->generation == GENERATION_LIMIT)
		return;
	parent->references++;
	names->parent = parent;
	names->generation = parent->generation + 1;
	names->fork_ns = fork_ns;
}

// Its text goes into a recording that the process's user may own.
static bool is_trusted(struct jit_names *names, const struct stat *status)
{
	bool is_own = status->st_uid == names->owner.uid ||
		      (!status->st_uid && (status->st_mode & S_IROTH));
	names->problem = is_own ? NULL : "its perf map or jitdump belongs to another user";
	return is_own;
}

static void give_up(struct jit_names *names, const char *problem)
{
	names->is_full = true;
	names->problem = problem;
}

static void add_code(struct jit_names *names, uint64_t start, uint64_t size, struct code code)
{
	if (!size || size > CODE_SIZE_LIMIT || start > UINT64_MAX - size || !code.name ||
	    !*code.name)
		return;
	code.start = start;
	code.end = start + size;
	code.name = text_pool_add(&names->texts, code.name);
	for (uint64_t page = start >> PAGE_BITS; page <= (code.end - 1) >> PAGE_BITS; page++) {
		array_push(&map_obtain(&names->pages, page)->value, (uint32_t)names->codes.count);
		names->place_count++;
	}
	array_push(&names->codes, code);
	names->name_bytes += strlen(code.name);
	if (names->place_count > PLACE_LIMIT || names->name_bytes > MAP_SIZE_LIMIT)
		give_up(names,
			"it has over four million names for generated code, or 256 MiB of them, and the rest are not read");
}

static const char *find_known(struct jit_names *names, uint64_t address, int64_t time_ns)
{
	// Code is run only after it has been named, but the time of a map's line is not exact.
	const char *possible = NULL;
	struct u32_array indexes = map_get(&names->pages, address >> PAGE_BITS);
	for (size_t i = indexes.count; i-- > 0 && i + LOOKUP_LIMIT >= indexes.count;) {
		const struct code *code = &names->codes.items[indexes.items[i]];
		if (address < code->start || address >= code->end || code->earliest_ns > time_ns)
			continue;
		if (possible && possible != code->name)
			return NULL;
		possible = code->name;
		if (code->latest_ns <= time_ns)
			break;
	}
	return possible;
}

// A line is "START SIZE NAME", with the numbers in hexadecimal.
static void read_line(struct jit_names *names, char *line, struct code code)
{
	char *size_text, *name;
	uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);
	if (!strspn(name, " \t"))
		return;
	name += strspn(name, " \t");
	size_t length = strnlen(name, NAME_SIZE_LIMIT);
	while (length && strchr(" \t\r", name[length - 1]))
		length--;
	name[length] = '\0';
	code.name = name;
	add_code(names, start, size, code);
}

static int64_t changed_ns(const struct stat *status)
{
	return timespec_ns(status->st_mtim) + FILE_TIME_SLACK - clock_ns(CLOCK_REALTIME) +
	       monotonic_ns();
}

// Anyone can leave a file of that name in /tmp.
static bool open_map(struct jit_names *names, struct stat *ret)
{
	const struct jit_owner *owner = &names->owner;
	close_fd(&names->fd);
	names->fd = owner->files->open_map(owner->files);
	if (names->fd < 0 && errno != ENOENT && errno != ESRCH && !names->has_file)
		names->problem = "its perf map cannot be read, or is not a regular file";
	return fstat(names->fd, ret) == 0 && changed_ns(ret) >= owner->start_ns &&
	       is_trusted(names, ret);
}

static bool open_dump(struct jit_names *names, struct stat *ret)
{
	names->fd = names->owner.files->open_dump(names->owner.files);
	if (names->fd < 0 && names->is_dump)
		names->problem = "the end of its jitdump could no longer be read";
	if (fstat(names->fd, ret) < 0 || !is_trusted(names, ret))
		return false;
	names->offset = names->is_dump ? names->offset : 0;
	return names->is_dump = true;
}

// Java writes its map afresh each time.
static bool is_rewritten(const struct jit_names *names, char *block)
{
	size_t size = names->last_line.count;
	return size &&
	       (pread(names->fd, block, size, (off_t)(names->offset - size)) != (ssize_t)size ||
		memcmp(block, names->last_line.items, size) != 0);
}

static void read_map(struct jit_names *names, const struct stat *status, int64_t now_ns)
{
	struct code code = { .earliest_ns = names->read_ns,
			     .latest_ns =
				     changed_ns(status) < now_ns ? changed_ns(status) : now_ns };
	OWNED(free) char *block = memory_resize(NULL, BLOCK_SIZE);
	if (is_rewritten(names, block)) {
		names->offset = 0;
		array_clear(&names->last_line);
	}
	// A map may be written all at once, long after its code ran.
	if (!names->offset)
		code.earliest_ns = 0;
	while (!names->is_full && names->offset < (uint64_t)status->st_size) {
		if (names->offset > MAP_SIZE_LIMIT)
			give_up(names,
				"its perf map is larger than 256 MiB, and the rest is not read");
		uint64_t left = (uint64_t)status->st_size - names->offset;
		ssize_t size = pread(names->fd, block, left < BLOCK_SIZE ? left : BLOCK_SIZE,
				     (off_t)names->offset);
		char *line = block, *end;
		for (; size > 0 && !names->is_full &&
		       (end = memchr(line, '\n', (size_t)(block + size - line)));
		     line = end + 1) {
			size_t length = (size_t)(end + 1 - line);
			array_resize(&names->last_line, length);
			memcpy(names->last_line.items, line, length);
			*end = '\0';
			read_line(names, line, code);
		}
		names->offset += (uint64_t)(line - block);
		// The last line may be half written.
		if (line == block && size == BLOCK_SIZE)
			give_up(names,
				"its perf map has a line longer than 64 KiB, and the rest is not read");
		if (line == block)
			break;
	}
}

struct dump_header {
	uint32_t magic, version, size, machine, unused, pid;
	uint64_t time, flags;
};

struct dump_record {
	uint32_t type, size;
	uint64_t time;
	uint32_t pid, tid;
	uint64_t unused, address;
	union {
		struct {
			uint64_t size, index;
			char name[NAME_SIZE_LIMIT];
		} load;
		struct {
			uint64_t new_address, size;
		} move;
	};
};

static void read_dump(struct jit_names *names, const struct stat *status, int64_t now_ns)
{
	enum {
		MAGIC = 0x4a695444,
		HAS_PROCESSOR_TIMES = 1,
		CODE_LOAD = 0,
		CODE_MOVE = 1,
		RECORD_HEADER_SIZE = 16
	};
	struct dump_header header;
	if (pread(names->fd, &header, sizeof(header), 0) != sizeof(header))
		return;
	if (header.magic != MAGIC || header.size < sizeof(header))
		give_up(names, "its jitdump has no valid header");

	for (names->offset = names->offset ?: header.size; !names->is_full;) {
		struct dump_record record = { 0 };
		if (pread(names->fd, &record, sizeof(record) - 1, (off_t)names->offset) <
			    RECORD_HEADER_SIZE ||
		    names->offset + record.size > (uint64_t)status->st_size)
			return;
		if (record.size < RECORD_HEADER_SIZE)
			give_up(names, "its jitdump is damaged, and the rest is not read");
		names->offset += record.size;

		// A time that is not the monotonic clock's says nothing.
		struct code code = { .latest_ns = now_ns };
		uint64_t time_ns = record.time - (uint64_t)names->owner.clock_offset_ns;
		if (!(header.flags & HAS_PROCESSOR_TIMES) && time_ns <= (uint64_t)now_ns)
			code.earliest_ns = code.latest_ns = (int64_t)time_ns;
		if (record.type == CODE_LOAD &&
		    record.size > offsetof(struct dump_record, load.name)) {
			code.name = record.load.name;
			add_code(names, record.address, record.load.size, code);
		} else if (record.type == CODE_MOVE &&
			   record.size >= offsetof(struct dump_record, load.name)) {
			code.name = find_known(names, record.address, code.latest_ns);
			add_code(names, record.move.new_address, record.move.size, code);
		}
	}
}

void jit_names_refresh(struct jit_names *names)
{
	struct stat status;
	int64_t before_ns = monotonic_ns();
	if (names->owner.files && !names->is_full &&
	    (open_dump(names, &status) || (!names->is_dump && open_map(names, &status)))) {
		names->has_file = true;
		(names->is_dump ? read_dump : read_map)(names, &status, monotonic_ns());
	}
	close_fd(&names->fd);
	names->read_ns = before_ns;
}

void jit_names_finish(struct jit_names *names)
{
	jit_names_refresh(names);
	struct jit_files *files = TAKE(names->owner.files);
	if (files)
		files->destroy(files);
}

bool jit_names_are_finished(const struct jit_names *names)
{
	return !names->owner.files;
}

const char *jit_names_find(struct jit_names *names, uint64_t address, int64_t time_ns)
{
	const char *name = NULL;
	for (; names && !name; time_ns = names->fork_ns, names = names->parent) {
		if (time_ns > names->read_ns)
			jit_names_refresh(names);
		name = find_known(names, address, time_ns);
	}
	return name;
}

const char *jit_names_problem(const struct jit_names *names)
{
	return names->parent && !names->has_file ? names->parent->problem : names->problem;
}

bool jit_names_have_file(struct jit_names *names)
{
	struct stat status;
	bool has_file =
		names->has_file ||
		(names->owner.files && (open_dump(names, &status) || open_map(names, &status)));
	close_fd(&names->fd);
	return has_file;
}
