#include "unit.h"

#include "base/clock.h"
#include "options.h"

static int64_t parsed(value_parser *parse, const char *text)
{
	int64_t value = 0;
	return parse(text, &value) ? -1 : value;
}

TEST(durations)
{
	assert_int_equal(parsed(parse_duration, "500ms"), 500 * MILLISECOND);
	assert_int_equal(parsed(parse_duration, " 1.5 S\r\n"), 1500 * MILLISECOND);
	assert_int_equal(parsed(parse_duration, "5m"), 300 * SECOND);
	assert_int_equal(parsed(parse_duration, "1h"), 3600 * SECOND);
	assert_int_equal(parsed(parse_duration, "10"), 10 * SECOND);
	assert_int_equal(parsed(parse_duration, "1h30m"), 5400 * SECOND);
	assert_int_equal(parsed(parse_duration, "1 day 2 hours 0.5s"), 93600500 * MILLISECOND);
	assert_int_equal(parsed(parse_time, "0"), 0);

	static const char *const wrong[] = { "",      "0",     "-1",	       "s",
					     "1,5s",  "1.2.3", "1s 2",	       "1e3",
					     "nan",   "0x10",  "99999999999h", "1h30",
					     "30m1h", "1m1m",  "1 5ms",	       "1h-5m" };
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_int_equal(parsed(parse_duration, wrong[i]), -1);
}

TEST(today_and_yesterday_begin_at_local_midnight)
{
	const int64_t hour = 3600 * SECOND, day = 24 * hour;
	// A zone in which it is now about noon, so that the day cannot turn during the test.
	int64_t now = clock_ns(CLOCK_REALTIME), hours_behind = now % day / hour - 12;
	OWNED(free) char *zone = string_format("ZONE%d", (int)hours_behind);
	setenv("TZ", zone, true);
	tzset();

	int64_t midnight = now - now % hour - 12 * hour;
	assert_int_equal(parsed(parse_moment, " Today\n"), midnight);
	assert_int_equal(parsed(parse_moment, "yesterday"), midnight - day);
	assert_int_equal(parsed(parse_moment, "yesterday 03:00"), midnight - day + 3 * hour);
	assert_int_equal(parsed(parse_moment, "todays"), -1);
}

TEST(sizes_and_counts)
{
	assert_int_equal(parsed(parse_size, "64K"), 65536);
	assert_int_equal(parsed(parse_size, "16 MiB"), 16 << 20);
	assert_int_equal(parsed(parse_size, "16x"), -1);
	assert_int_equal(parsed(parse_count, "099"), 99);
	assert_int_equal(parsed(parse_count, "9.5"), -1);
}

TEST(process_ids)
{
	OWNED_ARRAY ARRAY(pid_t) pids = { 0 };
	assert_null(parse_pids("12, 34\n56,", &pids));
	assert_int_equal(pids.count, 3);
	assert_memory_equal(pids.items, ((pid_t[]){ 12, 34, 56 }), 3 * sizeof(pid_t));

	static const char *const wrong[] = { "", ",", "0", "-1", "12x", "nginx", "99999999999" };
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_non_null(parse_pids(wrong[i], &pids));
}

RUN_TESTS(CASE(durations), CASE(today_and_yesterday_begin_at_local_midnight),
	  CASE(sizes_and_counts), CASE(process_ids))
