// own-state FILE: writes down what a process can learn of how it was started, one fact a line.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define DESCRIPTOR_LIMIT 400

static void copy_lines(const char *path, const char *prefix, FILE *out)
{
	char line[4096];
	FILE *in = fopen(path, "r");
	while (in && fgets(line, sizeof(line), in))
		if (strncmp(line, prefix, strlen(prefix)) == 0)
			fprintf(out, "%s %s", path, line);
	if (in)
		fclose(in);
}

int main(int argc, char **argv)
{
	static const char *const fields[] = { "Umask",	   "Uid",	   "Gid",    "Groups",
					      "TracerPid", "SigPnd",	   "ShdPnd", "SigBlk",
					      "SigIgn",	   "SigCgt",	   "Cap",    "NoNewPrivs",
					      "Seccomp",   "Cpus_allowed", "THP" };
	static const char *const files[] = { "/proc/self/limits", "/proc/self/oom_score_adj",
					     "/proc/self/cgroup", "/proc/self/coredump_filter" };
	int flags[DESCRIPTOR_LIMIT], is_subreaper = 0;
	for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
		flags[fd] = fcntl(fd, F_GETFL);
	FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;
	if (!out)
		return 2;

	for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
		if (flags[fd] >= 0)
			fprintf(out, "descriptor %d %o\n", fd, flags[fd] & (O_NONBLOCK | O_APPEND));
	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++)
		copy_lines("/proc/self/status", fields[i], out);
	for (size_t i = 0; i < sizeof(files) / sizeof(*files); i++)
		copy_lines(files[i], "", out);
	for (char **entry = environ; *entry; entry++)
		fprintf(out, "environment %s\n", *entry);
	for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
		struct itimerval timer;
		getitimer(which, &timer);
		fprintf(out, "timer %d %ld\n", which, timer.it_interval.tv_sec);
	}
	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
	fprintf(out, "subreaper %d\nnice %d\npolicy %d\n", is_subreaper,
		getpriority(PRIO_PROCESS, 0), sched_getscheduler(0));
	fprintf(out, "io priority %ld\npersonality %x\n", syscall(SYS_ioprio_get, 1, 0),
		personality(0xffffffff));
	fprintf(out, "timer slack %d\ndumpable %d\n", prctl(PR_GET_TIMERSLACK),
		prctl(PR_GET_DUMPABLE));
	fprintf(out, "name %s\nsession %d group %d\n", argv[0], getsid(0), getpgrp());
	return fclose(out) != 0;
}
