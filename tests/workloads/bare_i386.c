/* A 32-bit x86 program that needs no C library. It spends its time in one function and in its vdso. */
enum { SYSTEM_EXIT = 1, SYSTEM_GETPID = 20, AUXILIARY_SYSTEM_CALL = 32 };

[[gnu::noinline]] static void ran_in_32_bits(void)
{
	volatile int sum = 0;
	while (sum < 60000000)
		sum++;
}

[[gnu::used]] static void start(const unsigned long *stack)
{
	const unsigned long *entry = stack + stack[0] + 2; /* the environment */
	while (*entry++)
		;
	while (entry[0] != AUXILIARY_SYSTEM_CALL)
		entry += 2;
	for (int i = 0; i < 300000; i++) {
		long call = SYSTEM_GETPID;
		__asm__ volatile("call *%1" : "+a"(call) : "r"(entry[1]) : "memory");
	}
	ran_in_32_bits();
	__asm__ volatile("int $0x80" : : "a"(SYSTEM_EXIT), "b"(0));
}

__asm__(".globl _start\n_start: push %esp\ncall start");
