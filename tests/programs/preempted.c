// Processes on one CPU do the same thing: preempted ACTION ROUNDS [BURST]. One never rests. Another
// wakes for each round at real-time priority, so it preempts the first wherever that is. With
// BURST, a third wakes between their priorities, and does it that often. Prints how often they all
// did it.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void act(const char *action)
{
	if (strcmp(action, "open") == 0) {
		close(open("input", O_RDONLY));
	} else if (strcmp(action, "rename") == 0) {
		prctl(PR_SET_NAME, "renamed");
	} else if (strcmp(action, "fail") == 0) {
		execl("/no/such", "such", NULL);
	} else if (fork() == 0) {
		if (strcmp(action, "exec") == 0)
			execl("/proc/self/exe", "child", NULL);
		_exit(0);
	} else {
		wait(NULL);
	}
}

static volatile struct {
	long of_restless, of_bursts, is_over;
} * shared;

static void set_priority(int priority)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }) < 0)
		exit(1);
}

// Preempting it again at the same place would show nothing new.
static void let_restless_move_on(long round)
{
	for (long before = shared->of_restless; shared->of_restless == before && !shared->is_over;)
		usleep(200 + round * 37 % 800);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 0;
	const char *action = argv[1];
	long rounds = strtol(argv[2], NULL, 10), burst = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);

	if (fork() == 0) {
		for (; !shared->is_over; shared->of_restless++)
			act(action);
		_exit(0);
	}
	if (burst && fork() == 0) {
		set_priority(1);
		for (long round = 0; !shared->is_over; round++, shared->of_bursts += burst) {
			let_restless_move_on(round);
			for (long i = 0; i < burst; i++)
				act(action);
		}
		_exit(0);
	}
	set_priority(2);
	for (long round = 0; round < rounds; round++) {
		let_restless_move_on(round);
		act(action);
	}
	shared->is_over = 1;
	while (wait(NULL) > 0)
		;
	printf("%ld\n", shared->of_restless + shared->of_bursts + rounds);
	return 0;
}
