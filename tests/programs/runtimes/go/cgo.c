void callback(void);

__attribute__((noinline)) void c_burn(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}

__attribute__((noinline)) void c_calls_go(void)
{
	callback();
	__asm__ volatile("");
}
