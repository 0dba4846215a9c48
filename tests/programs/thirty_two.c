// A 32-bit program without a C library. It spins, fails to exec, and exits.
static long system_call(long number, long argument)
{
	long result = number;
#if defined(__i386__)
	__asm__ volatile("int $0x80" : "+a"(result) : "b"(argument), "c"(0), "d"(0) : "memory");
#elif defined(__arm__)
	__asm__ volatile("mov r7, %0; mov r0, %1; mov r1, #0; mov r2, #0; svc #0"
			 :
			 : "r"(number), "r"(argument)
			 : "r0", "r1", "r2", "r7", "memory");
#else
	(void)argument;
#endif
	return result;
}

void _start(void)
{
	enum {
		EXIT = 1,
		EXECVE = 11
	};
	for (volatile int i = 0; i < 100000000; i++)
		;
	system_call(EXECVE, (long)"/no/such");
	system_call(EXIT, 32);
}
