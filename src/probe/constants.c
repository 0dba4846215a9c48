// Some values differ between architectures, so all come from headers. Those of open() and mmap()
// are the kernel's own, since the C library defines O_LARGEFILE as 0.
#include "probe/constants.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <linux/close_range.h>
#include <linux/falloc.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/memfd.h>
#include <linux/mman.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// clang-format off
#define FLAG(name) { #name, name, name }
#define FIELD(name, mask) { #name, name, mask }
#define VALUE(name) { #name, name, UINT64_MAX }
#define LIST(...) (const struct constant[]){ __VA_ARGS__, { 0 } }

// A constant of several bits comes before those that it includes.
#define OPEN_OPTIONS \
	FLAG(O_CREAT), FLAG(O_EXCL), FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND), \
	FLAG(O_NONBLOCK), FLAG(O_SYNC), FLAG(O_DSYNC), FLAG(O_DIRECT), FLAG(O_LARGEFILE), \
	FLAG(O_NOFOLLOW), FLAG(O_NOATIME), FLAG(O_CLOEXEC), FLAG(O_PATH), FLAG(O_TMPFILE), \
	FLAG(O_DIRECTORY), FLAG(FASYNC)

#define AT_OPTIONS FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_SYMLINK_FOLLOW), FLAG(AT_NO_AUTOMOUNT), \
	FLAG(AT_EMPTY_PATH)

#define SIGNALS(X) \
	X(SIGHUP), X(SIGINT), X(SIGQUIT), X(SIGILL), X(SIGTRAP), X(SIGABRT), X(SIGBUS), X(SIGFPE), \
	X(SIGKILL), X(SIGUSR1), X(SIGSEGV), X(SIGUSR2), X(SIGPIPE), X(SIGALRM), X(SIGTERM), \
	X(SIGSTKFLT), X(SIGCHLD), X(SIGCONT), X(SIGSTOP), X(SIGTSTP), X(SIGTTIN), X(SIGTTOU), \
	X(SIGURG), X(SIGXCPU), X(SIGXFSZ), X(SIGVTALRM), X(SIGPROF), X(SIGWINCH), X(SIGIO), \
	X(SIGPWR), X(SIGSYS)
#define EXIT_SIGNAL(name) { #name, name, CSIGNAL }

#define CLONE_OPTIONS \
	FLAG(CLONE_VM), FLAG(CLONE_FS), FLAG(CLONE_FILES), FLAG(CLONE_SIGHAND), FLAG(CLONE_PIDFD), \
	FLAG(CLONE_PTRACE), FLAG(CLONE_VFORK), FLAG(CLONE_PARENT), FLAG(CLONE_THREAD), \
	FLAG(CLONE_NEWNS), FLAG(CLONE_SYSVSEM), FLAG(CLONE_SETTLS), FLAG(CLONE_PARENT_SETTID), \
	FLAG(CLONE_CHILD_CLEARTID), FLAG(CLONE_UNTRACED), FLAG(CLONE_CHILD_SETTID), \
	FLAG(CLONE_NEWCGROUP), FLAG(CLONE_NEWUTS), FLAG(CLONE_NEWIPC), FLAG(CLONE_NEWUSER), \
	FLAG(CLONE_NEWPID), FLAG(CLONE_NEWNET), FLAG(CLONE_IO)

#define SOCKET_TYPE(name) { #name, name, 0xf }
#define FUTEX_COMMAND(name) { #name, name, (uint32_t)FUTEX_CMD_MASK }

static const struct constant families[] = {
	VALUE(AF_UNSPEC), VALUE(AF_UNIX), VALUE(AF_INET), VALUE(AF_INET6), VALUE(AF_KEY),
	VALUE(AF_NETLINK), VALUE(AF_PACKET), VALUE(AF_CAN), VALUE(AF_TIPC), VALUE(AF_BLUETOOTH),
	VALUE(AF_ALG), VALUE(AF_VSOCK), VALUE(AF_XDP), { 0 }
};

static const struct {
	const char *calls, *parameter; // patterns, with | between alternatives
	const struct constant *list;
} parameters[] = {
	{ "open|openat|open_by_handle_at|mq_open", "flags|oflag",
	  LIST(FIELD(O_RDONLY, O_ACCMODE), FIELD(O_WRONLY, O_ACCMODE), FIELD(O_RDWR, O_ACCMODE),
	       OPEN_OPTIONS) },
	{ "pipe2|dup3", "flags", LIST(OPEN_OPTIONS) },
	{ "access|faccessat*", "mode", LIST(VALUE(F_OK), FLAG(R_OK), FLAG(W_OK), FLAG(X_OK)) },
	{ "faccessat2", "flags", LIST(AT_OPTIONS, FLAG(AT_EACCESS)) },
	{ "unlinkat", "flag", LIST(FLAG(AT_REMOVEDIR)) },
	{ "newfstatat|linkat|fchownat|fchmodat2|utimensat|execveat|name_to_handle_at", "flag*",
	  LIST(AT_OPTIONS) },
	{ "statx", "flags", LIST(FLAG(AT_STATX_FORCE_SYNC), FLAG(AT_STATX_DONT_SYNC), AT_OPTIONS) },
	{ "renameat2", "flags",
	  LIST(FLAG(RENAME_NOREPLACE), FLAG(RENAME_EXCHANGE), FLAG(RENAME_WHITEOUT)) },
	{ "lseek", "whence",
	  LIST(VALUE(SEEK_SET), VALUE(SEEK_CUR), VALUE(SEEK_END), VALUE(SEEK_DATA),
	       VALUE(SEEK_HOLE)) },
	{ "fcntl", "cmd",
	  LIST(VALUE(F_DUPFD), VALUE(F_GETFD), VALUE(F_SETFD), VALUE(F_GETFL), VALUE(F_SETFL),
	       VALUE(F_GETLK), VALUE(F_SETLK), VALUE(F_SETLKW), VALUE(F_SETOWN), VALUE(F_GETOWN),
	       VALUE(F_OFD_GETLK), VALUE(F_OFD_SETLK), VALUE(F_OFD_SETLKW), VALUE(F_SETLEASE),
	       VALUE(F_GETLEASE), VALUE(F_DUPFD_CLOEXEC), VALUE(F_SETPIPE_SZ), VALUE(F_GETPIPE_SZ),
	       VALUE(F_ADD_SEALS), VALUE(F_GET_SEALS)) },
	{ "flock", "cmd", LIST(FLAG(LOCK_SH), FLAG(LOCK_EX), FLAG(LOCK_NB), FLAG(LOCK_UN)) },
	{ "fallocate", "mode",
	  LIST(FLAG(FALLOC_FL_KEEP_SIZE), FLAG(FALLOC_FL_PUNCH_HOLE), FLAG(FALLOC_FL_COLLAPSE_RANGE),
	       FLAG(FALLOC_FL_ZERO_RANGE), FLAG(FALLOC_FL_INSERT_RANGE)) },
	{ "close_range", "flags", LIST(FLAG(CLOSE_RANGE_UNSHARE), FLAG(CLOSE_RANGE_CLOEXEC)) },

	{ "mmap|mprotect|pkey_mprotect", "prot",
	  LIST(VALUE(PROT_NONE), FLAG(PROT_READ), FLAG(PROT_WRITE), FLAG(PROT_EXEC),
#ifdef PROT_BTI
	       FLAG(PROT_BTI), FLAG(PROT_MTE),
#endif
	       FLAG(PROT_GROWSDOWN), FLAG(PROT_GROWSUP)) },
	{ "mmap", "flags",
	  LIST(FIELD(MAP_SHARED, MAP_TYPE), FIELD(MAP_PRIVATE, MAP_TYPE),
	       FIELD(MAP_SHARED_VALIDATE, MAP_TYPE), FLAG(MAP_FIXED), FLAG(MAP_ANONYMOUS),
#ifdef MAP_32BIT
	       FLAG(MAP_32BIT),
#endif
	       FLAG(MAP_NORESERVE), FLAG(MAP_POPULATE), FLAG(MAP_NONBLOCK), FLAG(MAP_GROWSDOWN),
	       FLAG(MAP_DENYWRITE), FLAG(MAP_EXECUTABLE), FLAG(MAP_LOCKED), FLAG(MAP_STACK),
	       FLAG(MAP_HUGETLB), FLAG(MAP_SYNC), FLAG(MAP_FIXED_NOREPLACE)) },
	{ "mremap", "flags",
	  LIST(FLAG(MREMAP_MAYMOVE), FLAG(MREMAP_FIXED), FLAG(MREMAP_DONTUNMAP)) },
	{ "msync", "flags", LIST(FLAG(MS_ASYNC), FLAG(MS_INVALIDATE), FLAG(MS_SYNC)) },
	{ "madvise|process_madvise", "behavior",
	  LIST(VALUE(MADV_NORMAL), VALUE(MADV_RANDOM), VALUE(MADV_SEQUENTIAL), VALUE(MADV_WILLNEED),
	       VALUE(MADV_DONTNEED), VALUE(MADV_FREE), VALUE(MADV_REMOVE), VALUE(MADV_DONTFORK),
	       VALUE(MADV_DOFORK), VALUE(MADV_MERGEABLE), VALUE(MADV_UNMERGEABLE),
	       VALUE(MADV_HUGEPAGE), VALUE(MADV_NOHUGEPAGE), VALUE(MADV_DONTDUMP), VALUE(MADV_DODUMP),
	       VALUE(MADV_WIPEONFORK), VALUE(MADV_COLD), VALUE(MADV_PAGEOUT)) },
	{ "memfd_create", "flags",
	  LIST(FLAG(MFD_CLOEXEC), FLAG(MFD_ALLOW_SEALING), FLAG(MFD_HUGETLB)) },

	{ "socket|socketpair", "family", families },
	{ "socket|socketpair", "type",
	  LIST(SOCKET_TYPE(SOCK_STREAM), SOCKET_TYPE(SOCK_DGRAM), SOCKET_TYPE(SOCK_RAW),
	       SOCKET_TYPE(SOCK_SEQPACKET), FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK)) },
	{ "accept4", "flags", LIST(FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK)) },
	{ "shutdown", "how", LIST(VALUE(SHUT_RD), VALUE(SHUT_WR), VALUE(SHUT_RDWR)) },
	{ "sendto|send*msg|recvfrom|recv*msg", "flags",
	  LIST(FLAG(MSG_OOB), FLAG(MSG_PEEK), FLAG(MSG_DONTROUTE), FLAG(MSG_TRUNC),
	       FLAG(MSG_DONTWAIT), FLAG(MSG_EOR), FLAG(MSG_WAITALL), FLAG(MSG_CONFIRM),
	       FLAG(MSG_ERRQUEUE), FLAG(MSG_NOSIGNAL), FLAG(MSG_MORE), FLAG(MSG_WAITFORONE),
	       FLAG(MSG_ZEROCOPY), FLAG(MSG_FASTOPEN), FLAG(MSG_CMSG_CLOEXEC)) },
	{ "epoll_create1", "flags", LIST(FLAG(EPOLL_CLOEXEC)) },
	{ "epoll_ctl", "op", LIST(VALUE(EPOLL_CTL_ADD), VALUE(EPOLL_CTL_DEL), VALUE(EPOLL_CTL_MOD)) },
	{ "eventfd2", "flags", LIST(FLAG(EFD_SEMAPHORE), FLAG(EFD_CLOEXEC), FLAG(EFD_NONBLOCK)) },

	{ "clone", "clone_flags", LIST(CLONE_OPTIONS, SIGNALS(EXIT_SIGNAL)) },
	{ "unshare|setns", "*flags", LIST(FLAG(CLONE_NEWTIME), CLONE_OPTIONS) },
	{ "wait4|waitid", "options",
	  LIST(FLAG(WNOHANG), FLAG(WEXITED), FLAG(WSTOPPED), FLAG(WCONTINUED), FLAG(WNOWAIT),
	       FLAG(__WCLONE), FLAG(__WALL), FLAG(__WNOTHREAD)) },
	{ "kill|tkill|tgkill|rt_sigaction|rt_*sigqueueinfo|pidfd_send_signal", "sig",
	  LIST(SIGNALS(VALUE)) },
	{ "rt_sigprocmask", "how", LIST(VALUE(SIG_BLOCK), VALUE(SIG_UNBLOCK), VALUE(SIG_SETMASK)) },
	{ "futex", "op",
	  LIST(FUTEX_COMMAND(FUTEX_WAIT), FUTEX_COMMAND(FUTEX_WAKE), FUTEX_COMMAND(FUTEX_REQUEUE),
	       FUTEX_COMMAND(FUTEX_CMP_REQUEUE), FUTEX_COMMAND(FUTEX_WAKE_OP),
	       FUTEX_COMMAND(FUTEX_LOCK_PI), FUTEX_COMMAND(FUTEX_UNLOCK_PI),
	       FUTEX_COMMAND(FUTEX_TRYLOCK_PI), FUTEX_COMMAND(FUTEX_WAIT_BITSET),
	       FUTEX_COMMAND(FUTEX_WAKE_BITSET), FLAG(FUTEX_PRIVATE_FLAG),
	       FLAG(FUTEX_CLOCK_REALTIME)) },
	{ "clock_*|timer_create|timerfd_create", "which_clock|clockid",
	  LIST(VALUE(CLOCK_REALTIME), VALUE(CLOCK_MONOTONIC), VALUE(CLOCK_PROCESS_CPUTIME_ID),
	       VALUE(CLOCK_THREAD_CPUTIME_ID), VALUE(CLOCK_MONOTONIC_RAW),
	       VALUE(CLOCK_REALTIME_COARSE), VALUE(CLOCK_MONOTONIC_COARSE), VALUE(CLOCK_BOOTTIME),
	       VALUE(CLOCK_TAI)) },
	{ "clock_nanosleep|timer_settime", "flags", LIST(FLAG(TIMER_ABSTIME)) },
	{ "prlimit64|?etrlimit", "resource",
	  LIST(VALUE(RLIMIT_CPU), VALUE(RLIMIT_FSIZE), VALUE(RLIMIT_DATA), VALUE(RLIMIT_STACK),
	       VALUE(RLIMIT_CORE), VALUE(RLIMIT_RSS), VALUE(RLIMIT_NPROC), VALUE(RLIMIT_NOFILE),
	       VALUE(RLIMIT_MEMLOCK), VALUE(RLIMIT_AS), VALUE(RLIMIT_LOCKS), VALUE(RLIMIT_SIGPENDING),
	       VALUE(RLIMIT_MSGQUEUE), VALUE(RLIMIT_NICE), VALUE(RLIMIT_RTPRIO),
	       VALUE(RLIMIT_RTTIME)) },
	{ "getrandom", "flags", LIST(FLAG(GRND_NONBLOCK), FLAG(GRND_RANDOM), FLAG(GRND_INSECURE)) },
};
// clang-format on

static bool is_among(const char *patterns, const char *name)
{
	char extended[128];
	snprintf(extended, sizeof(extended), "@(%s)", patterns);
	return fnmatch(extended, name, FNM_EXTMATCH) == 0;
}

const struct constant *constants_of(const char *call, const char *parameter)
{
	for (size_t i = 0; i < sizeof(parameters) / sizeof(*parameters); i++)
		if (is_among(parameters[i].calls, call) &&
		    is_among(parameters[i].parameter, parameter))
			return parameters[i].list;
	return NULL;
}

bool constants_write(const struct constant *list, uint64_t word, FILE *out)
{
	uint64_t named = 0;
	for (; list->name; list++) {
		if ((word & list->mask) != list->value || (list->mask & named))
			continue;
		fprintf(out, "%s%s", named ? "|" : "", list->name);
		named |= list->mask;
	}
	if (named && (word & ~named))
		fprintf(out, "|%#" PRIx64, word & ~named);
	return named;
}

static const struct constant *find(const struct constant *list, const char *name, size_t length)
{
	for (; list && list->name; list++)
		if (strncasecmp(list->name, name, length) == 0 && !list->name[length])
			return list;
	return NULL;
}

bool constants_parse(const struct constant *list, const char *text, uint64_t *ret)
{
	uint64_t word = 0;
	do {
		text += strspn(text, " ");
		size_t length = strcspn(text, "| ");
		const struct constant *constant = find(list, text, length);
		if (!constant)
			return false;
		word |= constant->value;
		text += length + strspn(text + length, " ");
	} while (*text++ == '|');
	if (text[-1])
		return false;
	*ret = word;
	return true;
}

const char *address_family_name(unsigned family)
{
	const struct constant *each = families;
	while (each->name && each->value != family)
		each++;
	return each->name;
}
