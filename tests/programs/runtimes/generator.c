// A tiny JIT: generator map|shared|forked|late|dump|none MILLISECONDS. It puts three functions at
// one address in turn, and each calls back into C.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

// Each makes a frame, calls its first argument, and returns.
#ifdef __x86_64__
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif

static long budget_ms;

#define CALLEE(name)                 \
	FRAME static void name(void) \
	{                            \
		SPIN(budget_ms);     \
	}
CALLEE(callee_0)
CALLEE(callee_1)
CALLEE(callee_2)

static FILE *open_dump(void)
{
	char path[64];
	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	FILE *file = fopen(path, "w+");
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 0, 0, (uint32_t)getpid() };
	fwrite(header, sizeof(header), 1, file);
	fflush(file);
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED
		       ? NULL
		       : file;
}

static void write_dump(FILE *file, void *place, int turn)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	struct {
		uint32_t type, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
		char name[16];
	} record = { .size = sizeof(record) + sizeof(code),
		     .time = (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec),
		     .vma = (uintptr_t)place,
		     .address = (uintptr_t)place,
		     .code_size = sizeof(code),
		     .index = (uint64_t)turn };
	snprintf(record.name, sizeof(record.name), "made %d;", turn % 10);
	fwrite(&record, sizeof(record), 1, file);
	fwrite(code, sizeof(code), 1, file);
}

int main(int argc, char **argv)
{
	char path[64];
	void (*callees[])(void) = { callee_0, callee_1, callee_2 };
	if (argc != 3)
		return 2;
	budget_ms = strtol(argv[2], NULL, 10);
	int sharing = strcmp(argv[1], "shared") == 0 ? MAP_SHARED : MAP_PRIVATE;
	char *place = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, sharing | MAP_ANONYMOUS,
			   -1, 0);
	memcpy(place, code, sizeof(code));
	__builtin___clear_cache(place, place + sizeof(code));
	if (strcmp(argv[1], "forked") == 0 && fork())
		return wait(NULL) < 0;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *file = strcmp(argv[1], "dump") == 0   ? open_dump()
		     : strstr("late none", argv[1]) ? NULL
						    : fopen(path, "w");
	for (int turn = 0; turn < 3; turn++) {
		if (strcmp(argv[1], "dump") == 0)
			write_dump(file, place, turn);
		else if (file)
			fprintf(file, "%lx %zx made %d;\r\n\n", (uintptr_t)place, sizeof(code),
				turn);
		fflush(file);
		((void (*)(void (*)(void)))place)(callees[turn]);
	}
	if (strcmp(argv[1], "late") == 0)
		fprintf(fopen(path, "w"), "%p %#zx at exit\n", place, sizeof(code));
	return 0;
}
