#include <stdio.h>

#include "primes.h"

void NAME(void)
{
	printf("%s knows of %d primes\n", __func__, PRIME_COUNT);
}
