// Prints the nanoseconds that getppid() takes, in the fastest of many short runs of it.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define RUNS 200
#define CALLS_IN_RUN 1000

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	double least = 0;
	for (int run = 0; run < RUNS; run++) {
		double start = now_ns();
		for (int call = 0; call < CALLS_IN_RUN; call++)
			getppid();
		double taken = now_ns() - start;
		if (!run || taken < least)
			least = taken;
	}
	printf("%.1f\n", least / CALLS_IN_RUN);
	return 0;
}
