// Makes calls for a tracer to see: calls function|openat|close COUNT [PER_SECOND]. Writes the
// nanoseconds that each took, on average, to the file `elapsed`.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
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
	int closes = strcmp(argv[1], "close") == 0;
	long start = now_ns();
	for (long i = 0; i < count; i++) {
		while (rate && now_ns() - start < i * 1000000000 / rate)
			;
		if (function)
			function(argv[1], i);
		else if (closes)
			close(-12345);
		else
			openat(AT_FDCWD, "/nonexistent/include/header.h", O_RDONLY);
	}
	double each = (double)(now_ns() - start) / (double)count;
	FILE *out = fopen("elapsed", "w");
	return !out || fprintf(out, "%f\n", each) < 0 || fclose(out);
}
