// Makes system calls whose values have a spelling for people:
//
//     readable [sockets]  talks to itself over each kind of socket, and prints its ports
//     readable files      calls fsync() on each kind of descriptor, and prints what /proc calls it
//     readable flags      passes flags and constants to common calls
//     readable waits      waits for three datagrams from a child on its CPU, and prints their port
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define USE(value) __asm__ volatile("" ::"r"(value) : "memory")

FRAME void dial(const struct sockaddr *address)
{
	USE(address);
}

// A socket that is no socket makes the call fail before it looks at the address.
static void offer(const void *address, size_t size)
{
	USE(connect(-1, address, (socklen_t)size));
	dial(address);
}

static void use_sockets(void)
{
	struct sockaddr_in server = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, "garbage" };
	struct sockaddr_in peer = { 0 };
	socklen_t size = sizeof(server);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	USE(bind(listener, &server, size) || listen(listener, 4) ||
	    getsockname(listener, &server, &size));
	for (socklen_t room = sizeof(peer); room; room = room > 4 ? 4 : 0) {
		if (connect(socket(AF_INET, SOCK_STREAM, 0), &server, sizeof(server)) < 0)
			exit(1);
		size = room;
		USE(accept4(listener, &peer, &size, SOCK_CLOEXEC));
		if (room == sizeof(peer))
			printf("%d %d\n", ntohs(server.sin_port), ntohs(peer.sin_port));
	}
	USE(accept4(-1, &peer, &size, 0));

	struct sockaddr_in6 six = { AF_INET6, htons(80), 0, IN6ADDR_LOOPBACK_INIT, 0 };
	offer(&six, sizeof(six));
	six.sin6_scope_id = 3;
	inet_pton(AF_INET6, "fe80::1", &six.sin6_addr);
	offer(&six, sizeof(six));
	struct sockaddr_un local = { AF_UNIX, "/run/\033x.sock\0garbage" };
	offer(&local, sizeof(local));
	memcpy(local.sun_path, "\0a\0b", 4);
	offer(&local, offsetof(struct sockaddr_un, sun_path) + 4);

	// The address ends with its memory.
	size_t page = (size_t)getpagesize();
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(pages + page, page);
	strcpy(local.sun_path, "/e");
	offer(memcpy(pages + page - 6, &local, 6), 6);
	offer(&(struct sockaddr){ AF_UNSPEC, "" }, sizeof(struct sockaddr));
	offer(NULL, 0);
}

static int bound_socket(struct sockaddr_in *address)
{
	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) }, "" };
	socklen_t size = sizeof(*address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (bind(fd, address, size) < 0 || getsockname(fd, address, &size) < 0)
		exit(1);
	return fd;
}

static void wait_for_datagrams(void)
{
	cpu_set_t cpus = { 0 };
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	struct sockaddr_in server, client, peer;
	int receiver = bound_socket(&server), sender = bound_socket(&client);
	bool is_child = !fork();
	for (int i = 0; i < 3; i++) {
		char byte = 0;
		socklen_t size = sizeof(peer);
		if (is_child) {
			usleep(20000);
			USE(sendto(sender, &byte, 1, 0, &server, sizeof(server)));
		} else {
			USE(recvfrom(receiver, &byte, 1, 0, &peer, &size));
		}
	}
	if (!is_child)
		printf("%d\n", ntohs(client.sin_port));
	wait(NULL);
}

static void show(int fd)
{
	char link[32], path[8192] = "";
	snprintf(link, sizeof(link), fd == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", fd);
	USE(readlink(link, path, sizeof(path) - 1));
	puts(path);
	fsync(fd);
}

static void use_files(void)
{
	int ends[2], doomed = open("doomed", O_CREAT | O_WRONLY, 0600);
	USE(pipe(ends));
	show(doomed);
	unlink("doomed");
	show(doomed);
	show(open("/", O_RDONLY));
	show(open("/dev/null", O_RDONLY));
	show(open("/proc/self/status", O_RDONLY));
	show(ends[0]);
	show(socket(AF_UNIX, SOCK_DGRAM, 0));
	show(eventfd(0, 0));
	show(memfd_create("scratch", 0));
	show((int)syscall(SYS_pidfd_open, getpid(), 0));
	show(AT_FDCWD);
	show(999);

	char name[251] = "";
	memset(name, 'n', sizeof(name) - 1);
	for (int depth = 1; depth <= 17; depth++) {
		USE(mkdir(name, 0700) + chdir(name));
		if (depth == 14 || depth == 17)
			show(open(".", O_RDONLY));
	}
	for (int depth = 1; depth <= 17; depth++)
		USE(chdir("..") + rmdir(name));
}

static void use_flags(void)
{
	int fd = open("made", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640), word = 0;
	USE(open(".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
	USE(open("absent", O_RDWR | O_DIRECT | O_SYNC));
	USE(open("absent", O_RDWR | O_TMPFILE, 0600));
	USE(open("absent", O_RDONLY | O_DSYNC | 0x40000000));
	lseek(fd, 0, SEEK_END);
	flock(fd, LOCK_EX | LOCK_NB);
	fcntl(fd, F_DUPFD_CLOEXEC, 0);
	faccessat(AT_FDCWD, "made", R_OK | W_OK, AT_EACCESS);
	unlinkat(AT_FDCWD, "made", AT_REMOVEDIR);
	char *memory =
		mmap(NULL, 1 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	madvise(memory, 1 << 16, MADV_DONTNEED);
	int link = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	send(link, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL);
	epoll_ctl(epoll_create1(EPOLL_CLOEXEC), EPOLL_CTL_DEL, link, NULL);
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
	kill(getpid(), SIGWINCH);
	if (!fork())
		_exit(0);
	waitpid(-1, NULL, WCONTINUED | __WALL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "files"))
		use_files();
	else if (!strcmp(mode, "flags"))
		use_flags();
	else if (!strcmp(mode, "waits"))
		wait_for_datagrams();
	else
		use_sockets();
	return 0;
}
