// Processes that begin and end in awkward ways: lifecycle MODE [ARGUMENT...]
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static char **arguments;

static pthread_t start_thread(void *(*function)(void *))
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, function, NULL) != 0)
		exit(99);
	return thread;
}

static void *exec_arguments(void *unused)
{
	execv(arguments[0], arguments);
	return unused;
}

static void exec_from_thread(void)
{
	start_thread(exec_arguments);
	pause();
}

static void *outlive_main(void *unused)
{
	prctl(PR_SET_NAME, "renamed");
	usleep(300000);
	exit(5);
	return unused;
}

static void main_exits_first(void)
{
	start_thread(outlive_main);
	pthread_exit(NULL);
}

static void *spin_for_ever(void *unused)
{
	for (;;)
		SPIN(10);
	return unused;
}

static void main_exits_and_one_spins(void)
{
	start_thread(spin_for_ever);
	pthread_exit(NULL);
}

static void exit_with_threads(void)
{
	for (int i = 0; i < 8; i++)
		start_thread(spin_for_ever);
	usleep(50000);
	exit(6);
}

static void every_way_to_start(void)
{
	pid_t pid;
	if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		execl("/bin/true", "true", "vfork", NULL);
		_exit(1);
	}
	posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){ "true", "spawn", NULL }, NULL);
	if (fork() == 0) {
		pid_t parent = getpid();
		if (fork() == 0) {
			while (getppid() == parent)
				usleep(1000);
			execl("/bin/true", "true", "orphan", NULL);
		}
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
}

static void adopt_orphans(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	every_way_to_start();
}

static void reuse_pid(void)
{
	pid_t pid = 0;
	for (int code = 1; code <= 3; code++) {
		struct clone_args options = { .exit_signal = SIGCHLD,
					      .set_tid = pid ? (size_t)&pid : 0,
					      .set_tid_size = !!pid };
		pid_t child = (pid_t)syscall(SYS_clone3, &options, sizeof(options));
		if (child <= 0)
			_exit(code);
		pid = wait(NULL);
	}
}

static void exit_unheard(void)
{
	pid_t child = fork();
	if (child == 0)
		pause();
	usleep(300000);
	kill(getppid(), SIGSTOP);
	usleep(100000);
	for (int i = 0; i < 200; i++)
		prctl(PR_SET_NAME, "fills the ring");
	kill(child, SIGKILL);
	waitid(P_PID, (id_t)child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	kill(getppid(), SIGCONT);
	usleep(500000);
	wait(NULL);
	usleep(500000);
}

// Uses 200 ms of CPU time and 100 MB, writes 3 MB, and sleeps 20 times.
static void consume(void)
{
	enum {
		SIZE = 100 << 20
	};
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, SIZE, MADV_NOHUGEPAGE);
	memset(memory, 1, SIZE);
	SPIN(200);
	// A sleep whose timer has already fired does not switch, so count the switches.
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	for (long end = usage.ru_nvcsw + 20; usage.ru_nvcsw < end; getrusage(RUSAGE_SELF, &usage))
		usleep(1000);
	if (write(open("/dev/null", O_WRONLY), memory, 3000000) < 0 ||
	    read(open("/dev/zero", O_RDONLY), memory, 2000000) < 0)
		exit(99);
	// At the exit, this would count towards its CPU time but not its wall time.
	munmap(memory, SIZE);
}

// Prints what wait4() says of a command.
static void measure(void)
{
	struct rusage usage;
	pid_t child = fork();
	if (child == 0)
		_exit(!exec_arguments(NULL));
	wait4(child, NULL, 0, &usage);
	printf("%d %ld %ld %ld %ld %ld\n", child,
	       usage.ru_utime.tv_sec * 1000000 + usage.ru_utime.tv_usec,
	       usage.ru_stime.tv_sec * 1000000 + usage.ru_stime.tv_usec, usage.ru_maxrss,
	       usage.ru_minflt, usage.ru_nvcsw);
}

static void *serve(void *unused)
{
	char line[4096];
	FILE *requests = fopen(arguments[0], "r+");
	while (requests && fgets(line, sizeof(line), requests) && system(line) == 0)
		;
	exit(0);
	return unused;
}

// Uses CPU time before anyone looks, has a child, and runs each line of a FIFO from a second
// thread.
static void daemon_with_thread(void)
{
	if (fork() == 0)
		execl("/bin/sleep", "sleep", "1000", NULL);
	SPIN(300);
	start_thread(serve);
	puts("ready");
	fflush(stdout);
	pause();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
#define MODE(name) { #name, name }
		MODE(exec_from_thread),
		MODE(main_exits_first),
		MODE(exit_with_threads),
		MODE(adopt_orphans),
		MODE(main_exits_and_one_spins),
		MODE(exit_unheard),
		MODE(reuse_pid),
		MODE(consume),
		MODE(measure),
		MODE(daemon_with_thread),
	};
	arguments = argv + 2;
	for (size_t i = 0; argc >= 2 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
