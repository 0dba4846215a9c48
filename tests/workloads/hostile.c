// Does things that could hurt a profiler: hostile MODE COUNT [LIBRARY]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/burn.h"

static const char *library;
static pthread_barrier_t all_started;

static void need(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(1);
	}
}

static FRAME void burn(long milliseconds)
{
	SPIN(milliseconds);
}

// A third each of addresses in the code, addresses in the stack, and noise.
static FRAME void scribble(uintptr_t *words, size_t count, long milliseconds)
{
	for (long done = 0; done < milliseconds; done += 2) {
		for (size_t i = 0; i < count; i++) {
			uintptr_t noise = (uintptr_t)random() * (uintptr_t)random();
			words[i] = noise % 3 == 0   ? (uintptr_t)printf + noise / 3 % 500000
				   : noise % 3 == 1 ? (uintptr_t)&words[noise / 3 % count]
						    : noise;
		}
		burn(2);
	}
	_exit(0);
}

static FRAME void under_garbage(long milliseconds)
{
	uintptr_t own[2];
	scribble(own, 2000, milliseconds);
	NO_TAIL_CALL();
}

static void garbage(long milliseconds)
{
	char room[32768];
	KEEP(room);
	under_garbage(milliseconds);
	KEEP(room);
}

static FRAME void *in_thread(void *unused)
{
	pthread_barrier_wait(&all_started);
	for (volatile int turn = 0; turn < 50000; turn++)
		;
	return unused;
}

static void threads(long count)
{
	pthread_attr_t small;
	pthread_t *started = calloc((size_t)count, sizeof(*started));
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
	pthread_barrier_init(&all_started, NULL, (unsigned)count);
	for (long i = 0; i < count; i++)
		need(!pthread_create(&started[i], &small, in_thread, NULL), "pthread_create");
	for (long i = 0; i < count; i++)
		pthread_join(started[i], NULL);
	free(started);
}

// Each is the same page of a file, so that no two merge. They come in no order.
static void mappings(long count)
{
	const long page = getpagesize(), prime = 1000003;
	int fd = open("/proc/self/exe", O_RDONLY);
	char *room =
		mmap(NULL, (size_t)(count * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (long i = 0; i < count; i++)
		need(mmap(room + i * prime % count * page, (size_t)page, PROT_READ | PROT_EXEC,
			  MAP_PRIVATE | MAP_FIXED, fd, 0) != MAP_FAILED,
		     "mmap");
	burn(1000);
}

// Each child runs the code of a new copy of the library, which may be cut short at any moment.
static void copies(long count, int is_cut)
{
	struct stat status;
	int original = open(library, O_RDONLY);
	need(fstat(original, &status) == 0, library);
	for (long i = 0; i < count; i++) {
		char path[32];
		snprintf(path, sizeof(path), "./copy-%ld.so", i);
		int fd = open(path, O_WRONLY | O_CREAT, 0700);
		need(copy_file_range(original, &(off_t){ 0 }, fd, NULL, (size_t)status.st_size,
				     0) == status.st_size,
		     path);
		if (!fork()) {
			void (*run)(long) = dlsym(dlopen(path, RTLD_NOW), "enter");
			run(3);
			_exit(0);
		}
		wait(NULL);
		need(!is_cut || !ftruncate(fd, random() % status.st_size), path);
		close(fd);
	}
}

// Says its PID, and keeps a probed function busy until it has a line to repeat.
static void echo(void)
{
	char line[64];
	printf("%d\n", getpid());
	fflush(stdout);
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 5))
		burn(0);
	need(fgets(line, sizeof(line), stdin) && fputs(line, stdout) >= 0, "echo");
}

static void remap_for_ever(void)
{
	for (;;)
		munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       4096);
}

int main(int argc, char **argv)
{
	need(argc >= 3, "arguments");
	long count = strtol(argv[2], NULL, 10);
	library = argv[3];
	if (strcmp(argv[1], "garbage") == 0)
		garbage(count);
	else if (strcmp(argv[1], "threads") == 0)
		threads(count);
	else if (strcmp(argv[1], "mappings") == 0)
		mappings(count);
	else if (strcmp(argv[1], "echo") == 0)
		echo();
	else if (strcmp(argv[1], "remapping") == 0)
		remap_for_ever();
	else
		copies(count, strcmp(argv[1], "truncated") == 0);
	return 0;
}
