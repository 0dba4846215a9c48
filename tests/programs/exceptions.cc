// C++ for the tests of probes: names, classes by value, and exceptions through probed functions.
#include <cstdio>
#include <stdexcept>

#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa))
#endif

namespace shop
{

struct Item {
	int id;
};

// Small enough for a register, but its destructor has it passed by address.
struct Handle {
	long number;
	~Handle()
	{
		__asm__ volatile("" : : "r"(this) : "memory");
	}
};

struct Cart : Item {
	int total;

	PROBED int add(int price)
	{
		return total += price;
	}
	PROBED int add(const Item &item, long times)
	{
		return total += item.id * static_cast<int>(times);
	}
	PROBED int operator[](int index)
	{
		return total + index;
	}
};

PROBED Handle pass(Handle handle, int more)
{
	return Handle{ handle.number + more };
}

// Cannot be copied at all, so it is returned through an address too.
struct Pinned {
	long number;
	explicit Pinned(long given) : number(given)
	{
	}
	Pinned(const Pinned &) = delete;
};

template <typename Number> PROBED Pinned pin(Number first, Number second)
{
	return Pinned(first + second);
}

PROBED int check(int number)
{
	if (number % 2)
		throw std::runtime_error("odd");
	return number * 10;
}

PROBED int relay(int number)
{
	Handle cleaned_up{ number };
	return check(number) + 1;
}

PROBED int guard(int number)
{
	try {
		return relay(number);
	} catch (const std::exception &) {
		return -1;
	}
}

} // namespace shop

int main()
{
	shop::Cart cart{ { 3 }, 100 };
	int total = cart.add(5);
	total += cart.add(shop::Item{ 7 }, 2);
	total += cart[1] + static_cast<int>(shop::pin(11, 22).number - 33);
	total += static_cast<int>(shop::pass(shop::Handle{ 40 }, 2).number);
	for (int number = 0; number < 4; number++)
		total += shop::guard(number);
	std::printf("%d\n", total);
}
