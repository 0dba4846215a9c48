// Blocks in known places: waits sleep|mutex|pipe|mixed|switches|crowd AMOUNT.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../programs/burn.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static long amount;

FRAME static void nap(long microseconds)
{
	usleep((useconds_t)microseconds);
	NO_TAIL_CALL();
}

FRAME static void *contend(void *unused)
{
	for (long i = 0; i < amount / 10; i++) {
		pthread_mutex_lock(&lock);
		nap(1000);
		SPIN(4);
		pthread_mutex_unlock(&lock);
		nap(100);
	}
	return unused;
}

FRAME static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;) {
		if (byte)
			SPIN(byte);
		if (write(back[1], &byte, 1) != 1)
			break;
	}
	return unused;
}

// Has the other thread work for that many milliseconds.
FRAME static void ask(char work)
{
	if (write(there[1], &work, 1) != 1 || read(back[0], &work, 1) != 1)
		exit(1);
}

FRAME static void brief(void)
{
	nap(50);
	NO_TAIL_CALL();
}

FRAME static void longer(void)
{
	nap(400);
	NO_TAIL_CALL();
}

#define CROWD 400
static sem_t turns[CROWD];

// Passes a turn round a ring of threads, so that each waits for a millisecond or more.
FRAME static void *take_turns(void *own)
{
	sem_t *next = &turns[((sem_t *)own - turns + 1) % CROWD];
	for (long i = 0; i < amount / CROWD; i++) {
		sem_wait(own);
		sem_post(next);
	}
	return NULL;
}

static int run_crowd(void)
{
	pthread_t threads[CROWD];
	for (int i = 0; i < CROWD; i++)
		sem_init(&turns[i], 0, i == 0);
	for (int i = 0; i < CROWD; i++)
		pthread_create(&threads[i], NULL, take_turns, &turns[i]);
	for (int i = 0; i < CROWD; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc != 3 || pipe(there) || pipe(back))
		return 2;
	const char *how = argv[1];
	amount = strtol(argv[2], NULL, 10);
	if (strcmp(how, "crowd") == 0)
		return run_crowd();
	pthread_create(&thread, NULL, strcmp(how, "mutex") == 0 ? contend : echo, NULL);

	if (strcmp(how, "sleep") == 0)
		nap(1000 * amount);
	if (strcmp(how, "mutex") == 0)
		contend(NULL);
	for (long i = 0; strcmp(how, "pipe") == 0 && i < amount / 5; i++)
		ask(5);
	for (long i = 0; strcmp(how, "switches") == 0 && i < amount / 2; i++)
		ask(0);
	// In step with any sampler that merely counts.
	for (long i = 0; strcmp(how, "mixed") == 0 && i < amount; i++) {
		brief();
		longer();
	}
	close(there[1]);
	return pthread_join(thread, NULL);
}
