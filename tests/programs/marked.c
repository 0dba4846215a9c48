// Has USDT probes. Without arguments, it passes each of them. With `serve`, it answers each line of
// its input with the value of a semaphore and the first byte of that probe's site; before that, the
// line "fork" makes a child that answers in its place.
#define _SDT_HAS_SEMAPHORES 1
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEMAPHORE(name) \
	volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))
#define SEPARATE __attribute__((noinline))

SEMAPHORE(sizes);
SEMAPHORE(places);
SEMAPHORE(wide);
SEMAPHORE(constants);
SEMAPHORE(floats);
SEMAPHORE(order__start);
SEMAPHORE(order__done);
SEMAPHORE(mixed);
SEMAPHORE(signs);
SEMAPHORE(untouched);
SEMAPHORE(bare);

int global = -7;
__int128 wide = (__int128)3 << 64;
long table[] = { 10, 11, 12, 13 };
struct {
	int first;
	short rest[4];
} record = { 1, { 2, 3, -4, 5 } };
__thread int own = 77;
__thread char after_own[3] = "ab";

SEPARATE void sizes(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f, int64_t g,
		    uint64_t h)
{
	STAP_PROBE8(shop, sizes, a, b, c, d, e, f, g, h);
}

SEPARATE void places(long index, const long *items)
{
	STAP_PROBE6(shop, places, global, table[index], items[index], items[1], record.rest[2],
		    own);
}

SEPARATE void floats(double wide, float narrow)
{
	STAP_PROBE2(shop, floats, wide, narrow);
}

static inline __attribute__((always_inline)) void order(const char *item, int count)
{
	if (shop_order__start_semaphore)
		STAP_PROBE2(shop, order__start, item, count);
	STAP_PROBE1(shop, order__done, count);
}

SEPARATE void breakfast(int count)
{
	order("tea", count);
	order("toast", 2);
}

SEPARATE void mixed(unsigned long large)
{
	STAP_PROBE1(shop, mixed, 0);
	STAP_PROBE2(shop, mixed, large, 5);
}

SEPARATE void signs(int negative, unsigned small, unsigned long large)
{
	STAP_PROBE3(shop, signs, sizeof(int), -1, (int)(small >> 31));
	STAP_PROBE3(shop, signs, negative, small, large);
}

SEPARATE void untouched(const int *number)
{
	STAP_PROBE1(shop, untouched, *number);
}

// Its first instruction is the probe's.
SEPARATE void bare(void)
{
	STAP_PROBE(shop, bare);
}

static int serve(void)
{
	char line[16];
	puts("ready");
	while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		if (strcmp(line, "fork\n") == 0 && fork())
			return wait(NULL) < 0;
		bare();
		printf("%d %d\n", shop_bare_semaphore, *(volatile uint8_t *)(uintptr_t)bare);
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argv[1])
		return serve();
	// The compiler cannot know that this is 1.
	int one = argc;
	long items[] = { 20, 20 + one, 22, 23 };
	sizes((int8_t)-one, (uint8_t)-one, (int16_t)-one, (uint16_t)-one, -one, (uint32_t)-one,
	      -one, (uint64_t)-one);
	places(one + 1, items);
#ifdef __OPTIMIZE__ // otherwise gcc tries to put it in one register
	STAP_PROBE1(shop, wide, wide);
#endif
	STAP_PROBE4(shop, constants, -5, 0, UINT64_MAX, (uint8_t)200);
	floats(2.5 * one, -0.25F * (float)one);
	breakfast(one);
	order("soup", one + 2);
	mixed((unsigned long)-one);
	signs(-one, (unsigned)-one, (unsigned long)-one);
	untouched(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	bare();
	return 0;
}
