// Allocates, writes and sleeps by known amounts on known paths. An argument adds that many nodes.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

#define USE(value) __asm__ volatile("" ::"r"(value) : "memory")

FRAME static void allocate(size_t size)
{
	void *memory = malloc(size);
	USE(memory);
	free(memory);
	NO_TAIL_CALL();
}

FRAME static void build_tree(long count)
{
	for (long i = 0; i < count; i++)
		allocate(48);
	NO_TAIL_CALL();
}

FRAME static void read_input(void)
{
	for (int i = 0; i < 3; i++)
		allocate(1 << 20);
	NO_TAIL_CALL();
}

// No heap has this much.
FRAME static void ask_too_much(void)
{
	volatile size_t size = (size_t)-1;
	allocate(size);
	NO_TAIL_CALL();
}

FRAME static void save(int fd)
{
	USE(write(fd, "0123456789", 10));
	USE(write(fd, "01234", 5));
	USE(write(-1, "fails", 5));
}

// NOLINTNEXTLINE(misc-no-recursion): its calls are to lie inside one another.
FRAME void nap(int depth)
{
	usleep(10000);
	if (depth)
		nap(depth - 1);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	build_tree(100 + (argc > 1 ? strtol(argv[1], NULL, 10) : 0));
	read_input();
	ask_too_much();
	save(open("/dev/null", O_WRONLY));
	nap(2);
	return 0;
}
