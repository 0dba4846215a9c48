#include "unit.h"

#include "capture/loader/own_limits.h"

static bool is_locked_memory_raised;

// Stands for libbpf, whose raising of the limit needs a capability that a test may lack.
int getrlimit(__rlimit_resource_t resource, struct rlimit *ret)
{
	if (resource != RLIMIT_MEMLOCK || !is_locked_memory_raised)
		return prlimit(0, resource, NULL, ret);
	*ret = (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
	return 0;
}

static struct rlimit open_files(void)
{
	struct rlimit limit;
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	return limit;
}

TEST(commands_get_what_the_program_last_chose)
{
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, 900 }), 0);
	own_limits_raise();
	own_limits_raise();
	assert_int_equal(open_files().rlim_cur, 900);
	assert_int_equal(own_limits_of_program().open_files.rlim_cur, 100);

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 200, 900 }), 0);
	assert_int_equal(own_limits_of_program().open_files.rlim_cur, 200);

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 50, 50 }), 0);
	own_limits_raise();
	assert_int_equal(own_limits_of_program().open_files.rlim_cur, 50);
	assert_int_equal(own_limits_of_program().open_files.rlim_max, 50);
}

TEST(locked_memory_that_libbpf_raised_is_not_passed_on)
{
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4096, 8192 }), 0);
	own_limits_raise();
	is_locked_memory_raised = true;
	own_limits_raise();
	assert_int_equal(own_limits_of_program().locked_memory.rlim_cur, 4096);
	assert_int_equal(own_limits_of_program().locked_memory.rlim_max, 8192);
}

RUN_TESTS(CASE(commands_get_what_the_program_last_chose),
	  CASE(locked_memory_that_libbpf_raised_is_not_passed_on))
