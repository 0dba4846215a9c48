// unmounts COUNT MICROSECONDS LIBRARY: the quickest that a job can be. It mounts a tmpfs on
// ./mount, runs a copy of the library from there for a millisecond, unloads it, and unmounts that
// many microseconds later. Prints how many unmounts failed. Run it in a mount namespace of its own.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

static long now_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void run_copy(int original)
{
	int copy = open("mount/copy", O_WRONLY | O_CREAT, 0700);
	if (sendfile(copy, original, &(off_t){ 0 }, 1 << 30) < 0 || close(copy) < 0)
		err(1, "cannot copy");
	void *library = dlopen("mount/copy", RTLD_NOW);
	void (*enter)(long) = library ? (void (*)(long))dlsym(library, "enter") : NULL;
	if (!enter)
		errx(1, "%s", dlerror());
	enter(1);
	dlclose(library);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	long failed = 0, pause_us = strtol(argv[2], NULL, 10);
	int original = open(argv[3], O_RDONLY);
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		if (mount("none", "mount", "tmpfs", 0, NULL) < 0)
			err(1, "cannot mount");
		run_copy(original);
		for (long end_us = now_us() + pause_us; now_us() < end_us;)
			;
		failed += umount("mount") < 0;
		while (umount("mount") < 0 && access("mount/copy", F_OK) == 0)
			usleep(1000);
	}
	printf("%ld\n", failed);
	return 0;
}
