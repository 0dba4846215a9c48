// A service that is slow for a known reason: service ROUNDS.
//
// In each round, `compact` holds a lock for over 100 ms while three threads in `serve` wait for it.
// Meanwhile `tick` waits on a condition that nobody signals, and a pool of 200 has nothing to do.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../programs/burn.h"

#define SERVERS 3
#define SPARES 200

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static sem_t ready, work;
static long rounds;

static inline __attribute__((always_inline)) void leave_table(void)
{
	pthread_mutex_unlock(&table);
}

FRAME static void *compact(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		pthread_mutex_lock(&table);
		pthread_barrier_wait(&together);
		usleep(100000);
		SPIN(10);
		leave_table();
		pthread_barrier_wait(&together);
	}
	return unused;
}

FRAME static void *serve(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		pthread_barrier_wait(&together);
		pthread_mutex_lock(&table);
		pthread_mutex_unlock(&table);
		pthread_barrier_wait(&together);
	}
	return unused;
}

FRAME static void *tick(void *unused)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	pthread_mutex_lock(&lock);
	for (struct timespec when; clock_gettime(CLOCK_REALTIME, &when) == 0;) {
		when.tv_nsec += 200000000;
		when.tv_sec += when.tv_nsec / 1000000000;
		when.tv_nsec %= 1000000000;
		pthread_cond_timedwait(&never, &lock, &when);
	}
	return unused;
}

FRAME static void *stand_by(void *unused)
{
	sem_post(&ready);
	sem_wait(&work);
	return unused;
}

// Without a prefix, the thread keeps the program's name.
static pthread_t start(void *(*task)(void *), const char *prefix, int number)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, task, NULL) != 0)
		exit(1);
	if (prefix) {
		char name[16];
		snprintf(name, sizeof(name), "%s-%d", prefix, number);
		pthread_setname_np(thread, name);
	}
	return thread;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	rounds = strtol(argv[1], NULL, 10);
	pthread_barrier_init(&together, NULL, SERVERS + 1);
	sem_init(&work, 0, 0);
	sem_init(&ready, 0, 0);
	// One at a time, or they would wait for each other's locks in the kernel.
	for (int i = 0; i < SPARES; i++) {
		start(stand_by, "spare", i);
		sem_wait(&ready);
	}
	for (int i = 0; i < SERVERS; i++)
		start(serve, "worker", i);
	start(tick, NULL, 0);
	return pthread_join(start(compact, NULL, 0), NULL);
}
