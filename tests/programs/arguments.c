// Calls functions with values that the tests of probes know. The first argument chooses which.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa))
#endif
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

static volatile int one = 1;
static volatile double kept;

enum colour {
	RED,
	GREEN = 5,
	NEGATIVE = -3
};

struct pair {
	int first;
	long second;
};

struct mixed {
	double weight;
	int count;
};

struct large {
	long words[5];
};

struct flags {
	unsigned low : 3;
	int negative : 5;
	unsigned long wide : 40;
	bool is_set : 1;
	enum colour colour : 4;
};

struct node {
	const char *name;
	struct node *next;
	union {
		int number;
		unsigned char bytes[4];
	};
	struct {
		short x, y;
	};
	struct flags flags;
	char tag[4];
	int grid[2][3];
	float ratio;
};

PROBED int after_double(double scale, int count)
{
	kept = scale;
	return count + 1;
}

PROBED long after_structs(struct pair pair, struct mixed mixed, struct large large, int last)
{
	kept = mixed.weight;
	USE(&large);
	return pair.first + pair.second + mixed.count + last;
}

PROBED long many(char a, short b, int c, long d, unsigned char e, unsigned f, int g, long h, int i,
		 const char *j)
{
	USE(j);
	return a + b + c + d + e + f + g + h + i;
}

// The pair no longer fits in the registers, but on x86-64 the integer after it does.
PROBED long spilled(long a, long b, long c, long d, long e, struct pair pair, long last)
{
	return a + b + c + d + e + pair.first + pair.second + last;
}

PROBED struct large make_large(int seed)
{
	return (struct large){ { seed, seed + 1, seed + 2, seed + 3, seed + 4 } };
}

PROBED struct pair make_pair(int seed)
{
	return (struct pair){ -seed, seed * 1000000000L };
}

PROBED uint64_t extremes(uint64_t most, int64_t least, bool truth, enum colour colour,
			 struct flags flags)
{
	USE(least + truth + colour + flags.negative);
	USE(&flags);
	return most;
}

PROBED const char *visit(struct node *node)
{
	USE(node);
	return node->name;
}

PROBED int take_text(const char *text)
{
	USE(text);
	return one;
}

PROBED int add_up(int count, ...)
{
	USE(count);
	return count;
}

PROBED int fibonacci(int n)
{
	int result = n;
	if (n > 1) {
		result = fibonacci(n - 1);
		USE(result);
		result += fibonacci(n - 2);
	}
	USE(result);
	return result;
}

PROBED int nap(int milliseconds)
{
	usleep((useconds_t)milliseconds * 1000);
	return milliseconds % 2 ? -milliseconds : milliseconds;
}

// With optimisation, these end in a jump: to a function here, and to one in libc.
PROBED int jumps_to_neighbour(int count)
{
	return after_double(1, count * 2);
}

PROBED long jumps_to_library(const char *digits)
{
	return strtol(digits, NULL, 10);
}

// With optimisation, this loops to its first instruction.
PROBED struct node *last_node(struct node *node)
{
	struct node *last;
	do {
		last = node;
		__asm__ volatile("" : "+r"(node));
		node = node->next;
	} while (node);
	return last;
}

// The optimiser may drop the first parameter and the result, and fix the last.
static __attribute__((noinline)) int reshaped(int unused, int used, int constant)
{
	(void)unused;
	USE(used + constant);
	return used * 12345;
}

static inline __attribute__((always_inline)) int only_inlined(int value)
{
	USE(value);
	return value * 3;
}

// Taken from a table, one after another, so that they have the same frame and return address.
PROBED long handle_by_jump(const char *text)
{
	return (long)strlen(text);
}

PROBED long handle_after_loop(const char *text)
{
	do
		__asm__ volatile("" : "+r"(text));
	while (*text++ == ' ');
	return (long)strlen(text);
}

PROBED long handle_plainly(const char *text)
{
	return 700 + !text;
}

// Its only caller ends with it, and so does not show that it drops the result.
static __attribute__((noinline)) int unheeded(int number)
{
	USE(number + 1);
	return number * 1000;
}

PROBED void ends_with_unheeded(int number)
{
	unheeded(number);
}

// Its data would decode as a return.
int reads_itself(void);
#ifdef __x86_64__
#define READ_ITSELF "movl 1f(%rip), %eax; ret; 1: .long 0x9090c390"
#define OWN_DATA 0x9090c390

PROBED __attribute__((ms_abi)) long other_convention(long first, long second)
{
	return first - second;
}
#else
#define READ_ITSELF "nop; ldr w0, 1f; ret; 1: .long 0xd65f03c0"
#define OWN_DATA 0xd65f03c0
#define other_convention(first, second) 0
#endif
__asm__(".pushsection .text; .p2align 2; .type reads_itself, %function; reads_itself: " READ_ITSELF
	"; .size reads_itself, . - reads_itself; .popsection");

static void call_awkwardly(void)
{
	static long (*volatile const handlers[])(const char *) = { handle_by_jump, handle_plainly,
								   handle_after_loop,
								   handle_after_loop };
	static const char *const texts[] = { "abc", "d", "  ef", " ghi" };
	for (int i = 0; i < 4 * one; i++)
		USE(handlers[i](texts[i]));
	ends_with_unheeded(2 * one);
	USE(other_convention(50, 8));
	printf("%d\n", (unsigned)reads_itself() == OWN_DATA);
}

static jmp_buf escape;

PROBED int may_jump_out(int number)
{
	if (number % 2)
		longjmp(escape, 1);
	return number * 10;
}

PROBED int inner(int depth)
{
	int fd = open("/nonexistent/from-inner", O_RDONLY);
	USE(fd);
	return depth;
}

PROBED int middle(int depth)
{
	int result = inner(depth + 1);
	USE(result);
	return result;
}

PROBED int outer(void)
{
	int result = middle(1);
	USE(result);
	return result;
}

static void call_with_values(void)
{
	struct flags flags = { 5, -7, 0xabcdef0123, true, NEGATIVE };
	struct node tail = { .name = "tail", .number = 9 };
	struct node head = { "head",
			     &tail,
			     { .number = 0x01020304 },
			     { -1, 2 },
			     flags,
			     { 'f', 'u', 'l', 'l' },
			     { { 1, 2, 3 }, { 4, 5, 6 } },
			     0.1F };
	USE(after_double(2.5, 41 * one));
	USE(after_structs((struct pair){ -1, 2 }, (struct mixed){ 0.5, 3 },
			  (struct large){ { 4, 5, 6, 7, 8 } }, 9));
	USE(many(65, -2, -3, -4, 250, 4000000000, -7, 8, -9, "tenth"));
	USE(spilled(1, 2, 3, 4, 5, (struct pair){ 6, 7 }, 8));
	USE(make_large(10).words[4]);
	USE(make_pair(7).second);
	USE(extremes(UINT64_MAX, INT64_MIN, true, GREEN, flags));
	USE(visit(&head));
	USE(last_node(&head));
	USE(add_up(2, 30L, 40L));
	USE(jumps_to_neighbour(4 * one));
	USE(jumps_to_library("1234"));
	reshaped(111 * one, 222 * one, 333);
	reshaped(444 * one, 555 * one, 333);
	USE(only_inlined(one));
}

// A page that has been mapped, and not yet touched.
static const char *untouched(const char *text)
{
	int fd = memfd_create("text", 0);
	USE(write(fd, text, strlen(text) + 1));
	return mmap(NULL, strlen(text) + 1, PROT_READ, MAP_PRIVATE, fd, 0);
}

static void call_with_texts(void)
{
	static char text[5001];
	take_text(NULL);
	take_text("");
	take_text("quote\" newline\n escape\033[0m invalid\xff \xc3\xa9");
	take_text(memset(text, 'a', 4096));
	take_text(memset(text, 'b', 5000));
	take_text(untouched("not resident"));
	USE(syscall(SYS_openat, AT_FDCWD, untouched("/nonexistent/not-resident"), O_RDONLY));
}

static void call_and_jump_out(void)
{
	static int number, total;
	for (number = 0; number < 6; number++)
		if (!setjmp(escape))
			total += may_jump_out(number);
	printf("%d\n", total);
}

static pthread_barrier_t start_together;

static void *recurse(void *n)
{
	pthread_barrier_wait(&start_together);
	USE(fibonacci((int)(intptr_t)n));
	return NULL;
}

static void *sleep_a_while(void *milliseconds)
{
	pthread_barrier_wait(&start_together);
	USE(nap((int)(intptr_t)milliseconds));
	return NULL;
}

static void in_threads(long count, void *(*run)(void *), long argument)
{
	pthread_t threads[count];
	pthread_barrier_init(&start_together, NULL, (unsigned)count);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, (void *)argument);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

// Number 20 is getpid among the 32-bit calls of x86, and writev among the 64-bit ones.
static void call_in_32_bits(void)
{
#ifdef __x86_64__
	long result = 20;
	__asm__ volatile("int $0x80" : "+a"(result) : : "memory", "r8", "r9", "r10", "r11");
	printf("%d\n", result == getpid());
#endif
	USE(syscall(SYS_writev, -77, NULL, 0));
}

// Makes a call, and then another in a child, for each line of its input.
static void serve(void)
{
	puts("ready");
	for (char line[64]; !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done")) {
		USE(after_double(0, 1));
		pid_t child = fork();
		if (!child)
			_exit(after_double(0, 2));
		waitpid(child, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "values";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1,
	     size = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	if (strcmp(mode, "values") == 0)
		call_with_values();
	else if (strcmp(mode, "texts") == 0)
		call_with_texts();
	else if (strcmp(mode, "awkward") == 0)
		call_awkwardly();
	else if (strcmp(mode, "longjmp") == 0)
		call_and_jump_out();
	else if (strcmp(mode, "recurse") == 0)
		in_threads(count, recurse, size);
	else if (strcmp(mode, "sleep") == 0)
		in_threads(count, sleep_a_while, size);
	else if (strcmp(mode, "stack") == 0)
		USE(outer());
	else if (strcmp(mode, "32") == 0)
		call_in_32_bits();
	else if (strcmp(mode, "serve") == 0)
		serve();
	for (int i = 2; strcmp(mode, "naps") == 0 && i < argc; i++)
		USE(nap((int)strtol(argv[i], NULL, 10)));
	for (long i = 0; strcmp(mode, "calls") == 0 && i < count; i++)
		USE(after_double(0, (int)i));
	for (long i = 0; strcmp(mode, "syscalls") == 0 && i < count; i++)
		USE(syscall(SYS_getpgid, i % 2 ? -1 : 0));
	return 0;
}
