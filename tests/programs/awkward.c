// Stacks on which other profilers have failed: awkward MODE CPU_MILLISECONDS [LIBRARY...]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

// In awkward_ARCH.S. Each calls its argument.
void with_cfa_in_register(void (*call)(void));
void with_cfa_on_stack(void (*call)(void));
void without_cfi(void (*call)(void));
void without_cfi_or_way_out(void (*call)(void));
void leaves_frame_pointer_alone(void (*call)(void));
void with_zero_return_address(void (*call)(void));
void with_looping_frames(void (*call)(void));
void with_unsupported_rule(void (*call)(void));
void with_wild_frame(void (*call)(void));
extern const char movable_code[], movable_without_frame[], movable_code_end[];
// Its first instruction faults.
void faults_at_once(void);
void *plt_stub_of_ffs(void);

static long budget_ms;
static char **libraries;

FRAME void burn(void)
{
	SPIN(budget_ms);
}

__attribute__((noreturn)) FRAME void burn_and_exit(void)
{
	burn();
	exit(0);
}

// The return address of this call is the first byte of whatever follows.
FRAME void last_call(void)
{
	burn_and_exit();
}

FRAME void frame_40k(void)
{
	char buffer[40000];
	KEEP(buffer);
	burn();
	KEEP(buffer);
}

// As in rustc: a stack probe has touched every page.
FRAME void frame_2m_probed(void)
{
	char buffer[2 << 20];
	memset(buffer, 0, sizeof(buffer));
	KEEP(buffer);
	burn();
	KEEP(buffer);
}

FRAME void frame_700k_filled(void)
{
	char buffer[700 << 10];
	memset(buffer, 1, sizeof(buffer));
	KEEP(buffer);
	burn();
	KEEP(buffer);
}

FRAME void frame_4m(void)
{
	char buffer[4 << 20];
	KEEP(buffer);
	burn();
	KEEP(buffer);
}

FRAME void descend(int levels) // NOLINT(misc-no-recursion)
{
	if (levels > 1)
		descend(levels - 1);
	else
		burn();
	NO_TAIL_CALL();
}

FRAME void too_deep(void)
{
	descend(2000);
	NO_TAIL_CALL();
}

// Under LD_BIND_NOT=1, every call also goes through the dynamic linker.
FRAME void through_plt(void)
{
	FOR_MS(budget_ms, 1000) KEEP(ffs(turn));
}

static void leave(int number)
{
	_exit(number != SIGVTALRM);
}

// Timers hardly ever land on the one instruction of a stub, so this makes it jump to itself.
FRAME void in_plt(void)
{
	const ElfW(Dyn) *entry = _DYNAMIC;
	while (entry->d_tag != DT_PLTGOT)
		entry++;
	void *volatile *slot = (void **)entry->d_un.d_ptr;
	void *target = dlsym(RTLD_DEFAULT, "ffs");
	KEEP(ffs((int)cpu_ms()));
	while (*slot != target)
		slot++;
	*slot = plt_stub_of_ffs();

	signal(SIGVTALRM, leave);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = budget_ms * 1000 },
		  NULL);
	KEEP(ffs((int)cpu_ms()));
}

FRAME void in_vfork(void)
{
	FOR_MS(budget_ms, 10)
	{
		if (vfork() == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
			_exit(0);
		wait(NULL);
	}
}

FRAME void on_fault(int number)
{
	(void)number;
	burn_and_exit();
}

FRAME void fault(void)
{
	signal(SIGILL, on_fault);
	faults_at_once();
	NO_TAIL_CALL();
}

static void (*generate(const char *original))(void (*)(void))
{
	size_t size = (size_t)(movable_code_end - original);
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, original, size);
	mprotect(code, size, PROT_READ | PROT_EXEC);
	__builtin___clear_cache(code, code + size);
	return (void (*)(void (*)(void)))code;
}

FRAME void jit(void)
{
	generate(movable_code)(burn);
	NO_TAIL_CALL();
}

FRAME void jit_without_frame(void)
{
	generate(movable_without_frame)(burn);
	NO_TAIL_CALL();
}

FRAME void call_library(void *library)
{
	void (*enter)(long) = library ? (void (*)(long))dlsym(library, "enter") : NULL;
	if (!enter)
		exit(3);
	printf("%p\n", (void *)enter);
	enter(budget_ms);
	dlclose(library);
}

// Each is loaded where the one before was.
FRAME void one_after_another(void)
{
	for (char **path = libraries; *path; path++)
		call_library(dlopen(*path, RTLD_NOW));
}

FRAME void deleted(void)
{
	void *library = dlopen(libraries[0], RTLD_NOW);
	unlink(libraries[0]);
	call_library(library);
	NO_TAIL_CALL();
}

FRAME void replaced(void)
{
	void *library = dlopen(libraries[0], RTLD_NOW);
	rename(libraries[1], libraries[0]);
	call_library(library);
	NO_TAIL_CALL();
}

// Maps and unmaps a great deal, then loads the second library where the first one was.
FRAME void flood_mappings(void)
{
	dlclose(dlopen(libraries[0], RTLD_NOW));
	for (int i = 0; i < 20000; i++)
		munmap(mmap(NULL, 1 << 24, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0),
		       1 << 24);
	call_library(dlopen(libraries[1], RTLD_NOW));
}

static void *find_code(const void *inside, size_t *ret_size)
{
	uintptr_t start, end;
	char line[4096], *rest;
	FILE *maps = fopen("/proc/self/maps", "r");
	do {
		if (!fgets(line, sizeof(line), maps))
			exit(3);
		start = strtoul(line, &rest, 16);
		end = strtoul(rest + 1, NULL, 16);
	} while ((uintptr_t)inside - start >= end - start);
	fclose(maps);
	*ret_size = end - start;
	return (void *)start;
}

FRAME void after_move(void)
{
	burn();
	NO_TAIL_CALL();
}

// Runs the code of the first library where that of the second was. No event tells of such a move.
// The code must not refer to its data, which stays behind.
FRAME void moved(void)
{
	size_t size, other_size;
	char *function = dlsym(dlopen(libraries[0], RTLD_NOW), "call_back");
	char *code = find_code(function, &size);
	void (*call_back)(void (*)(void)) = dlsym(dlopen(libraries[1], RTLD_NOW), "call_back");
	char *place = find_code(call_back, &other_size);
	call_back(burn);
	if (size != other_size ||
	    mremap(code, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED)
		exit(3);
	call_back = (void *)(place + (function - code));
	call_back(after_move);
	_exit(0);
}

FRAME void under_frame_pointers(void)
{
	KEEP(__builtin_frame_address(0));
	leaves_frame_pointer_alone(burn);
	NO_TAIL_CALL();
}

FRAME void *on_merged_stack(void *unused)
{
	char buffer[100000];
	KEEP(buffer);
	frame_40k();
	KEEP(buffer);
	return unused;
}

// The stack is the first part of a much larger mapping.
FRAME void merged_stack(void)
{
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(
		&attributes,
		mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		1 << 20);
	pthread_create(&thread, &attributes, on_merged_stack, NULL);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*plain)(void);
		void (*caller)(void (*)(void));
	} modes[] = {
#define PLAIN(name) { #name, name, NULL }
#define CALLER(name)              \
	{                         \
#name, NULL, name \
	}
		PLAIN(last_call),
		PLAIN(frame_40k),
		PLAIN(frame_2m_probed),
		PLAIN(frame_700k_filled),
		PLAIN(frame_4m),
		PLAIN(too_deep),
		PLAIN(through_plt),
		PLAIN(in_plt),
		PLAIN(in_vfork),
		PLAIN(fault),
		PLAIN(jit),
		PLAIN(jit_without_frame),
		PLAIN(one_after_another),
		PLAIN(deleted),
		PLAIN(replaced),
		PLAIN(flood_mappings),
		PLAIN(moved),
		PLAIN(under_frame_pointers),
		PLAIN(merged_stack),
		CALLER(with_cfa_in_register),
		CALLER(with_cfa_on_stack),
		CALLER(without_cfi),
		CALLER(without_cfi_or_way_out),
		CALLER(with_zero_return_address),
		CALLER(with_looping_frames),
		CALLER(with_unsupported_rule),
		CALLER(with_wild_frame),
	};
	for (size_t i = 0; argc >= 3 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		budget_ms = atol(argv[2]);
		libraries = argv + 3;
		if (modes[i].plain)
			modes[i].plain();
		else
			modes[i].caller(burn);
		return 0;
	}
	return 2;
}
