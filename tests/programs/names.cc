// A templated member function into which two calls are inlined.
#include <stdlib.h>

#include "burn.h"

namespace shop
{
__attribute__((always_inline)) inline void polish(long milliseconds)
{
	SPIN(milliseconds); // the line of the loop
}

__attribute__((always_inline)) inline void finish(long milliseconds)
{
	polish(milliseconds); // the line of the inner call
}

template <typename Item> struct Bench {
	FRAME void work(Item milliseconds)
	{
		finish(milliseconds); // the line of the outer call
	}
};
} // namespace shop

extern "C" FRAME void customer(long milliseconds)
{
	shop::Bench<long>().work(milliseconds);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	customer(argc > 1 ? atol(argv[1]) : 0);
	return 0;
}
