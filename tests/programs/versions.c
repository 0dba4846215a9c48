// A library with two versions of one symbol and an IFUNC; with -DCALLER, a program that calls them.
#include <string.h>

#ifdef CALLER
int answer(int question), old_answer(int question), picked(int number);
__asm__(".symver old_answer, answer@FIRST");

int main(void)
{
	char from[777] = "", to[sizeof(from)];
	memcpy(to, from, sizeof(from));
	return old_answer(1) + answer(2) + picked(3) + to[0] != 10 + 200 + 4;
}
#else
__attribute__((symver("answer@FIRST"))) int first_answer(int question)
{
	return question * 10;
}

__attribute__((symver("answer@@SECOND"))) int second_answer(int question)
{
	return question * 100;
}

static int plain_implementation(int number)
{
	return number + 1;
}

static int (*pick(void))(int)
{
	return plain_implementation;
}

int picked(int number) __attribute__((ifunc("pick")));
#endif
