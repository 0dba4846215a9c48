// Hangs in a known way, and prints a line once it has begun to: hang
// mutex|robust|rwlock|orphan|timed.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../programs/burn.h"

#define IDLERS 3

static pthread_mutex_t first, second;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both_hold_one;
static const char *how;

static void take_second(void)
{
	if (strcmp(how, "rwlock") == 0)
		pthread_rwlock_wrlock(&shared);
	else if (strcmp(how, "timed") == 0)
		pthread_mutex_timedlock(&second, &(struct timespec){ .tv_sec = time(NULL) + 600 });
	else
		pthread_mutex_lock(&second);
}

FRAME static void *forwards(void *unused)
{
	pthread_setname_np(pthread_self(), "forwards");
	pthread_mutex_lock(&first);
	pthread_barrier_wait(&both_hold_one);
	take_second();
	NO_TAIL_CALL();
	return unused;
}

FRAME static void *backwards(void *unused)
{
	pthread_setname_np(pthread_self(), "backwards");
	take_second();
	pthread_barrier_wait(&both_hold_one);
	if (strcmp(how, "orphan") != 0)
		pthread_mutex_lock(&first);
	NO_TAIL_CALL();
	return unused;
}

FRAME static void *idle(void *unused)
{
	pthread_setname_np(pthread_self(), "idle");
	sleep(600);
	NO_TAIL_CALL();
	return unused;
}

FRAME static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "work");
	for (int i = 0; i < 600; i++)
		SPIN(1000);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t joined, other;
	pthread_mutexattr_t attributes;
	how = argv[argc - 1];
	pthread_mutexattr_init(&attributes);
	if (strcmp(how, "robust") == 0)
		pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&first, &attributes);
	pthread_mutex_init(&second, &attributes);
	pthread_barrier_init(&both_hold_one, NULL, 2);

	pthread_create(&joined, NULL, forwards, NULL);
	pthread_create(&other, NULL, backwards, NULL);
	pthread_create(&other, NULL, work, NULL);
	for (int i = 0; i < IDLERS; i++)
		pthread_create(&other, NULL, idle, NULL);
	puts("ready");
	fflush(stdout);
	return pthread_join(joined, NULL);
}
