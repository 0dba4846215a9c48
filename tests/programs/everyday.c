// A program whose calls are known, for the tests of totals and of the manual's questions:
//
//     everyday                 does a little of everything
//     everyday threads N CALLS each of N threads calls weigh() so often
//     everyday keys N          calls weigh() with N different numbers
//     everyday names           calls greet() with awkward strings
//     everyday steps           calls weigh() ten times for each line of its input
//     everyday spans           passes its two marks in awkward orders
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

#define USE(value) __asm__ volatile("" ::"r"(value) : "memory")

FRAME long weigh(int kind, long amount)
{
	USE(kind);
	return amount;
}

FRAME void greet(const char *name)
{
	USE(name);
}

FRAME void query_start(const char *text)
{
	USE(text);
	USE(1);
}

FRAME void query_done(void)
{
	USE(2);
}

FRAME static void query(const char *text, unsigned milliseconds)
{
	query_start(text);
	usleep(milliseconds * 1000);
	query_done();
	NO_TAIL_CALL();
}

FRAME static void write_log(int fd)
{
	for (int i = 0; i < 30; i++)
		USE(write(fd, "0123456789", 10));
}

FRAME static void write_pages(int fd)
{
	static const char page[4096];
	for (int i = 0; i < 5; i++)
		USE(write(fd, page, sizeof(page)));
}

static void do_everything(void)
{
	for (int i = 0; i < 7; i++)
		USE(open("/nonexistent/app.conf", O_RDONLY));
	int fd = open("/dev/null", O_WRONLY);
	write_log(fd);
	write_pages(fd);
	for (int i = 0; i < 4; i++)
		query("SELECT 1", 0);
	query("VACUUM", 70);
}

static void *weigh_often(void *count)
{
	prctl(PR_SET_NAME, "weigher");
	for (long i = 0; i < (long)count; i++)
		USE(weigh((int)(i % 3) - 1, i - 10));
	return NULL;
}

static void weigh_in_threads(long thread_count, long count)
{
	pthread_t threads[64];
	for (long i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, weigh_often, (void *)count);
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
}

// Short strings follow long ones, whose bytes must not linger in a key.
static void greet_awkwardly(void)
{
	static char text[5000];
	for (int i = 0; i < 200; i++) {
		memset(text, 'x', 3000);
		text[2999] = (char)('a' + i % 2);
		greet(text);
		snprintf(text, 8, "%07d", i);
		greet(text);
		greet("ab");
	}
	memset(text, 'y', sizeof(text) - 1);
	greet(text);
	greet("\033[2J\"\xff");
	greet("");
	greet(NULL);
	greet((const char *)8);
}

static void *only_end(void *unused)
{
	query_done();
	return unused;
}

static void pass_marks(void)
{
	query_done();
	query_start("abandoned");
	query_start("shared");
	pthread_t thread;
	pthread_create(&thread, NULL, only_end, NULL);
	pthread_join(thread, NULL);
	usleep(50000);
	query_done();
	query_done();
	query_start("open");
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (!*mode)
		do_everything();
	else if (strcmp(mode, "threads") == 0 && argc > 3 && count <= 64)
		weigh_in_threads(count, strtol(argv[3], NULL, 10));
	else if (strcmp(mode, "names") == 0)
		greet_awkwardly();
	else if (strcmp(mode, "spans") == 0)
		pass_marks();
	for (long i = 0; strcmp(mode, "keys") == 0 && i < count; i++)
		USE(weigh((int)i, 1));
	for (char line[32]; strcmp(mode, "steps") == 0 && fgets(line, sizeof(line), stdin);)
		for (int i = 0, first = (int)strtol(line, NULL, 10); i < 10; i++)
			USE(weigh(first + i, 1));
	return 0;
}
