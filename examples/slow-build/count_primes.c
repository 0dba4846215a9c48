// Writes a header, far more slowly than it needs to.
#include <stdbool.h>
#include <stdio.h>

#define LIMIT 100000

__attribute__((noinline)) static bool is_prime(int number)
{
	for (int divisor = 2; divisor < number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

int main(void)
{
	int count = 0;
	for (int number = 2; number < LIMIT; number++)
		count += is_prime(number);
	printf("#define PRIME_COUNT %d\n", count);
	return 0;
}
