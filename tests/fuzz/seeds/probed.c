// A little of everything that probes read from a file: kinds of type, ways to return, and notes.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEPARATE __attribute__((noinline))

volatile unsigned short shop_sale_semaphore __attribute__((section(".probes")));
static volatile int total;

typedef struct item {
	const char *name;
	enum {
		SMALL,
		LARGE = -2
	} size;
	unsigned count : 3;
	union {
		double weight;
		char code[2][3];
	};
	struct item *next;
} item;

struct pair {
	long first;
	float second;
};

item whole(item one, struct pair two, _Bool is_sold, __int128 wide);
struct pair choose(int kind, item *one, ...);
void forward(void (*to)(void *), item *one);
void elsewhere(void *pointer);
void fail(void) __attribute__((noreturn, cold));

static inline void sell(long price, const char *name)
{
	STAP_PROBE3(shop, sale, price, name, total);
}

static SEPARATE int hidden(const item *one, int unused __attribute__((unused)))
{
	total += one->count;
	return one->size;
}

SEPARATE item whole(item one, struct pair two, _Bool is_sold, __int128 wide)
{
	if (is_sold)
		sell(two.first + (long)wide, one.name);
	elsewhere(&one);
	total = hidden(&one, 1);
	return one;
}

SEPARATE struct pair choose(int kind, item *one, ...)
{
	switch (kind) {
	case 0:
		sell(-1, "none");
		break;
	case 1:
		fail();
	case 2:
		hidden(one, 2);
		break;
	case 3:
		return (struct pair){ 3, 0 };
	case 4:
		elsewhere(one->next);
	}
	return (struct pair){ kind, 1 };
}

static SEPARATE void jump(void (*to)(void *), item *one)
{
	while (total--)
		;
	to(one);
}

void forward(void (*to)(void *), item *one)
{
	jump(to, one);
	if (total)
		jump(to, one->next);
	else
		elsewhere(one);
}
