// Uses memory as its arguments say, in order: +N takes N MB, - gives it back, f forks a child that
// only waits, and <FIFO and >FIFO wait for another process at the other end.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	volatile char *block = NULL;
	size_t size = 0;
	for (int i = 1; i < argc; i++) {
		if (argv[i][0] == '+') {
			size = strtoul(argv[i], NULL, 10) * 1000000;
			block = mmap(NULL, size, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			for (size_t at = 0; at < size; at += 1024)
				block[at] = 1;
		} else if (argv[i][0] == '-') {
			munmap((void *)block, size);
		} else if (argv[i][0] == 'f') {
			int ends[2];
			if (pipe(ends) == 0 && fork() == 0) {
				close(ends[1]);
				munmap(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
				       1);
				return (int)read(ends[0], ends, 1);
			}
		} else {
			close(open(argv[i] + 1, argv[i][0] == '<' ? O_RDONLY : O_WRONLY));
		}
	}
	return 0;
}
