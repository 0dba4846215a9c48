// Makes calls for a tracer to see: calls function|mark|openat|close COUNT [PER_SECOND]. Writes the
// nanoseconds that each took, on average, to the file `elapsed`, and its CPU time to `cpu`.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

static long clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int save_average(const char *path, long total, long count)
{
	FILE *out = fopen(path, "w");
	return !out || fprintf(out, "%f\n", (double)total / (double)count) < 0 || fclose(out);
}

__attribute__((noinline)) void mark(const char *text, long number)
{
	DTRACE_PROBE2(calls, mark, text, number);
}

__attribute__((noinline)) long measure(const char *text, long number)
{
	return (long)strlen(text) + number;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	long count = strtol(argv[2], NULL, 10), rate = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	long (*volatile function)(const char *, long) =
		strcmp(argv[1], "function") == 0 ? measure : NULL;
	int closes = strcmp(argv[1], "close") == 0, marks = strcmp(argv[1], "mark") == 0;
	long start = clock_ns(CLOCK_MONOTONIC), cpu_start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (long i = 0; i < count; i++) {
		while (rate && clock_ns(CLOCK_MONOTONIC) - start < i * 1000000000 / rate)
			;
		if (function)
			function(argv[1], i % 1000);
		else if (marks)
			mark(argv[1], i % 1000);
		else if (closes)
			close(-12345);
		else
			(void)openat(AT_FDCWD, "/nonexistent/include/header.h", O_RDONLY);
	}
	long elapsed = clock_ns(CLOCK_MONOTONIC) - start,
	     cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
	return save_average("elapsed", elapsed, count) || save_average("cpu", cpu, count);
}
