// spinners COUNT MILLISECONDS: so many threads named "spinner" compete for that long. The main
// thread, meanwhile, only wakes now and then.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long long end_ms;

static long long now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void *spin(void *unused)
{
	pthread_setname_np(pthread_self(), "spinner");
	while (now_ms() < end_ms)
		;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[16];
	int count = argc == 3 ? atoi(argv[1]) : 0;
	if (count < 1 || count > 16)
		return 2;
	end_ms = now_ms() + atoi(argv[2]);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, spin, NULL);
	while (now_ms() < end_ms)
		usleep(230000);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
