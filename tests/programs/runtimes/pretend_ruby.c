// A program that has just enough to be taken for Ruby of the version MAJOR.MINOR.
#include <time.h>

const int ruby_api_version[] = { MAJOR, MINOR, 0 }, ruby_patchlevel = 0;
static volatile unsigned symbols;

unsigned rb_sym_immortal_count(void);
void rb_iseq_eval(void);
void rb_iseq_eval_main(void);

unsigned rb_sym_immortal_count(void)
{
	return symbols;
}

__attribute__((noinline)) static void run_bytecode(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (int i = 0; i < 100000; i++)
			symbols++;
}

void rb_iseq_eval(void)
{
	run_bytecode();
}

void rb_iseq_eval_main(void)
{
	symbols++;
	run_bytecode();
}

int main(void)
{
	rb_iseq_eval_main();
	return 0;
}
