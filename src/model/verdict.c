#include "model/verdict.h"

#include "base/memory.h"
#include "model/counters.h"

// Losses from one whole are serious once together they reach this share of it.
#define SERIOUS_SHARE 0.01
// Every busy machine skips some ticks, and the count is an estimate, so it takes far more of them.
#define SERIOUS_SKIPPED_SHARE 0.1
#define SERIOUS_SKIPPED_COUNT 50

// What a share is taken of.
enum whole {
	OF_UNKNOWN,
	OF_SAMPLES,
	OF_TICKS,
	OF_EVENTS,
	OF_EXECS,
	OF_EXITS,
	OF_CALLS,
	OF_WAITS,
	OF_ACCESSES,
	OF_INTERVALS,
	OF_SECONDS,
	WHOLE_COUNT,
};

// Each is the sum of these counters.
static const char *const wholes[WHOLE_COUNT][4] = {
	[OF_SAMPLES] = { "samples.total", "samples.lost" },
	[OF_TICKS] = { "samples.total", "samples.lost", "samples.skipped" },
	[OF_EVENTS] = { "events.total", "events.lost" },
	[OF_EXECS] = { "events.exec" },
	[OF_EXITS] = { "events.exit" },
	[OF_CALLS] = { "calls.total", "calls.lost" },
	[OF_WAITS] = { "waits.total", "waits.lost" },
	[OF_ACCESSES] = { "file_accesses.total", "file_accesses.lost", "file_accesses.unreadable" },
	[OF_INTERVALS] = { "intervals.total" },
	[OF_SECONDS] = { "intervals.seconds" },
};

// How a counter is weighed.
enum weight {
	BY_SHARE, // a loss, which is serious unless its share is known to be small
	BY_STACKS, // a loss of files, which the stacks that they cut short stand for
	AS_TICKS, // a note, or if there are very many, a serious loss
	AS_SLIGHT,
	AS_SERIOUS,
	AS_DISTURBANCE,
	AS_NOTE,
};

struct rule {
	const char *counter;
	enum weight weight;
	enum whole whole;
	const char *one, *many, *cure;
};

#define NOUN(before, after) before after, before "s" after
#define MORE_RING "raise --ring-size"
#define NO_TABLE_CURE "record for longer; emberline report says if a file could not be read"
#define PREEMPTED_CURE "tasks were preempted in the BPF programs; use a less busy machine"
#define SEE_PROBLEM "emberline report says why, and doctor what would help"

// clang-format off
static const struct rule rules[] = {
	{ "samples.lost", BY_SHARE, OF_SAMPLES, NOUN("sample", ""), MORE_RING },
	{ "events.lost", BY_SHARE, OF_EVENTS, NOUN("event", ""), MORE_RING },
	{ "walks.ring_full", BY_SHARE, OF_SAMPLES, NOUN("stack", " cut short by a full ring"), MORE_RING },
	{ "walks.lost_mappings", BY_SHARE, OF_SAMPLES, NOUN("stack", " cut short by lost mappings"), MORE_RING },
	{ "walks.no_table", BY_SHARE, OF_SAMPLES, NOUN("stack", " cut short at a file that could not be read"), SEE_PROBLEM },
	{ "walks.short_copy", BY_SHARE, OF_SAMPLES, NOUN("stack", " too large to copy before the unwind tables were loaded"), "record for longer, or raise --table-memory" },
	{ "files.missed", BY_STACKS, OF_SAMPLES, NOUN("file", " that the job finished with too soon"), SEE_PROBLEM },
	{ "files.missed_names", AS_SERIOUS, OF_UNKNOWN, "file's names, as the job had finished with it or its debug file", "files' names, as the job had finished with them or their debug files", "run emberline symbolize" },
	{ "mappings.lost", BY_SHARE, OF_UNKNOWN, NOUN("record", " of mappings or files"), MORE_RING },
	{ "calls.lost.ring_full", BY_SHARE, OF_CALLS, NOUN("call", ""), MORE_RING },
	{ "calls.lost.too_many_open", BY_SHARE, OF_CALLS, NOUN("call", ", as too many were open at once"), "probe fewer functions, or without their returns" },
	{ "calls.lost.nested", BY_SHARE, OF_CALLS, NOUN("call", " that came while too many others were being read"), "probe fewer functions" },
	{ "calls.lost.missed", BY_SHARE, OF_CALLS, NOUN("call", " at most that the kernel did not run the probe for"), "probe a function that other probes do not interrupt, or use a less busy machine" },
	{ "calls.lost.unidentified", BY_SHARE, OF_CALLS, NOUN("call", " whose probe could not be told"), "use Linux 5.15 or later" },
	{ "calls.lost.too_many_keys", BY_SHARE, OF_CALLS, "call whose key did not fit", "calls whose keys did not fit", "raise --max-keys" },
	{ "call_stacks.lost", BY_SHARE, OF_CALLS, "stack of a call", "stacks of calls", MORE_RING },
	{ "call_stacks.cut_short", BY_SHARE, OF_CALLS, "end of a call's stack", "ends of calls' stacks", MORE_RING },
	{ "call_stacks.no_table", BY_SHARE, OF_CALLS, "end of a call's stack, for want of an unwind table", "ends of calls' stacks, for want of an unwind table", NO_TABLE_CURE },
	{ "probed_files.rewritten", BY_SHARE, OF_UNKNOWN, "file's probes, from when it was opened for writing", "files' probes, from when they were opened for writing", "trace again" },
	{ "file_accesses.lost", BY_SHARE, OF_ACCESSES, "file access", "file accesses", "raise --ring-size, or give --no-files" },
	{ "file_accesses.unreadable", BY_SHARE, OF_ACCESSES, "file access whose path could not be read", "file accesses whose paths could not be read", NULL },
	{ "system_calls.missed", AS_SLIGHT, OF_UNKNOWN, "system call at most, which may have been a file access or a failed exec", "system calls at most, which may have been file accesses or failed execs", PREEMPTED_CURE },
	{ "waits.lost", BY_SHARE, OF_WAITS, NOUN("wait", ""), MORE_RING },
	{ "waits.end_unseen", BY_SHARE, OF_WAITS, NOUN("wait", " whose end the kernel did not report"), "record again" },
	{ "wait_stacks.lost", BY_SHARE, OF_WAITS, "stack of a wait", "stacks of waits", MORE_RING },
	{ "wait_stacks.no_table", BY_SHARE, OF_WAITS, "end of a wait's stack, for want of an unwind table", "ends of waits' stacks, for want of an unwind table", NO_TABLE_CURE },
	{ "interpreted.lost", BY_SHARE, OF_SAMPLES, "stack's interpreted frames", "stacks' interpreted frames", MORE_RING },
	{ "interpreted.expired", AS_SLIGHT, OF_UNKNOWN, "long wait's or call's interpreted names", "long waits' or calls' interpreted names", "record for less time" },
	{ "usage_reports.lost", BY_SHARE, OF_EXITS, "final cost of a thread", "final costs of threads", MORE_RING },
	{ "arguments.cut", BY_SHARE, OF_EXECS, "end of an argument list", "ends of argument lists", MORE_RING },
	{ "branch_records.lost", BY_SHARE, OF_SAMPLES, NOUN("set", " of branch records"), MORE_RING },
	{ "kernel_stacks.failed", BY_SHARE, OF_SAMPLES, NOUN("kernel stack", ""), NULL },
	{ "kernel_stacks.cut", BY_SHARE, OF_SAMPLES, "root of a kernel stack", "roots of kernel stacks", "raise kernel.perf_event_max_stack, up to 127" },
	{ "samples.skipped", AS_TICKS, OF_TICKS, NOUN("tick", " that the kernel skipped"), "lower -F, sample with -e cycles, or use a less busy host" },
	{ "sampling.throttled", BY_SHARE, OF_UNKNOWN, "stretch in which the kernel throttled sampling", "stretches in which the kernel throttled sampling", "lower the rate, or raise kernel.perf_event_max_sample_rate" },
	{ "cpus.joined_late", AS_SLIGHT, OF_UNKNOWN, "moment of a CPU that came online", "moments of CPUs that came online", NULL },
	{ "intervals.unwritten", AS_SERIOUS, OF_INTERVALS, NOUN("interval", " that could not be written"), "make room on the disk, or choose another --dir" },
	{ "intervals.removed", AS_SERIOUS, OF_INTERVALS, NOUN("interval", " removed with the folder"), "choose a --dir that nothing cleans" },
	{ "intervals.undelivered", AS_SERIOUS, OF_UNKNOWN, "delivery of an interval to a server", "deliveries of intervals to servers", "see the agent's messages, or raise --max-size" },
	{ "intervals.unreadable", AS_SERIOUS, OF_UNKNOWN, "interval whose file cannot be read", "intervals whose files cannot be read", "choose another period with --since and --until" },
	{ "intervals.gap_seconds", BY_SHARE, OF_SECONDS, "second that no interval covers, which looks idle", "seconds that no interval covers, which look idle", "choose another period with --since and --until" },
	{ "flight.lost_before", AS_SERIOUS, OF_UNKNOWN, NOUN("millisecond", " at the start of the kept stretch, for lack of memory"), "raise --keep-size, or record less" },
	{ "flight.lost_after", AS_SERIOUS, OF_UNKNOWN, NOUN("millisecond", " of --after, for lack of memory"), "raise --keep-size, or record less" },
	{ "flight.lost_earlier", AS_SLIGHT, OF_UNKNOWN, "call or event before the kept stretch, which may have been a trigger", "calls or events before the kept stretch, which may have held a trigger", MORE_RING },
	{ "files.held_at_unmount", AS_DISTURBANCE, OF_UNKNOWN, "file system was flushed a moment later than the job expects, as emberline was reading a file on it when it was unmounted", "file systems were flushed a moment later than the job expects, as emberline was reading files on them when they were unmounted", "have the job run sync before a lazy unmount or the end of a mount namespace" },
	{ "usage_reports.missed", AS_NOTE, OF_EXITS, NOUN("exit", " whose last costs the kernel did not tell"), NULL },
	{ "file_accesses.32_bit", AS_NOTE, OF_UNKNOWN, NOUN("open", " by a 32-bit program, which file_accesses lacks"), NULL },
	{ "kernel_symbols.lost", AS_NOTE, OF_UNKNOWN, NOUN("notice", " of new BPF code that the kernel dropped"), NULL },
};
// clang-format on

_Static_assert(COUNT_OF(rules) <= SHORTFALL_LIMIT, "a verdict must have room for every rule");

// Counters come from files too, so sums are taken in a type that cannot overflow.
struct scales {
	counter_getter *counter;
	const void *context;
	double total[WHOLE_COUNT], lost[WHOLE_COUNT];
};

static double amount(const struct scales *scales, const char *name)
{
	return (double)scales->counter(scales->context, name);
}

// Some counters also count the stacks of calls and waits, and can then exceed their whole.
static double share_of(double part, double total)
{
	return total > 0 && part <= total ? part / total : SHARE_UNKNOWN;
}

static struct shortfall weigh(const struct scales *scales, const struct rule *rule, uint64_t count)
{
	double total = scales->total[rule->whole];
	bool is_much = scales->lost[rule->whole] >= SERIOUS_SHARE * total;
	struct shortfall shortfall = { .counter = rule->counter,
				       .kind = SHORTFALL_LOSS,
				       .count = count,
				       .what = count == 1 ? rule->one : rule->many,
				       .share = share_of((double)count, total),
				       .cure = rule->cure };
	switch (rule->weight) {
	case BY_SHARE:
		shortfall.is_serious = is_much;
		break;
	case BY_STACKS: {
		double stacks = amount(scales, "walks.no_table");
		shortfall.share = stacks > 0 ? share_of(stacks, total) : SHARE_UNKNOWN;
		shortfall.share_of = "stacks";
		// Those stacks are a loss already, and this only says why.
		shortfall.kind = stacks > 0 ? SHORTFALL_NOTE : SHORTFALL_LOSS;
		break;
	}
	case AS_TICKS: {
		// Many samples of another event must not hide gaps in the clock's.
		double skipped = amount(scales, "clock_ticks.skipped");
		double of_clock = share_of(skipped, skipped + amount(scales, "clock_ticks.taken"));
		if (of_clock > shortfall.share &&
		    amount(scales, "clock_ticks.taken") < total - (double)count) {
			shortfall.share = of_clock;
			shortfall.share_of = "the clock's ticks";
		}
		shortfall.is_serious =
			count >= SERIOUS_SKIPPED_COUNT && shortfall.share >= SERIOUS_SKIPPED_SHARE;
		shortfall.kind = shortfall.is_serious ? SHORTFALL_LOSS : SHORTFALL_NOTE;
		break;
	}
	case AS_SLIGHT:
		break;
	case AS_SERIOUS:
		shortfall.is_serious = true;
		break;
	case AS_DISTURBANCE:
		shortfall.kind = SHORTFALL_DISTURBANCE;
		shortfall.is_serious = true;
		break;
	case AS_NOTE:
		shortfall.kind = SHORTFALL_NOTE;
		break;
	}
	return shortfall;
}

// Events that the kernel did not run a program for are only bounded, and no ring would hold them.
static void reword_missed_events(const struct scales *scales, struct shortfall *shortfall)
{
	if (strcmp(shortfall->counter, "events.lost") != 0 ||
	    amount(scales, "events.lost.missed") < (double)shortfall->count)
		return;
	shortfall->what = shortfall->count == 1 ? "event at most" : "events at most";
	shortfall->cure = PREEMPTED_CURE;
}

struct verdict verdict_judge(counter_getter *counter, const void *context)
{
	struct scales scales = { .counter = counter, .context = context };
	for (enum whole whole = 0; whole < WHOLE_COUNT; whole++)
		for (const char *const *name = wholes[whole]; *name; name++)
			scales.total[whole] += amount(&scales, *name);
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
		if (rule->weight == BY_SHARE)
			scales.lost[rule->whole] += amount(&scales, rule->counter);

	struct verdict verdict = { .level = EMBER_VERDICT_WHOLE };
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		uint64_t count = counter(context, rule->counter);
		if (!count)
			continue;
		struct shortfall shortfall = weigh(&scales, rule, count);
		reword_missed_events(&scales, &shortfall);
		verdict.shortfalls[verdict.count++] = shortfall;
		if (shortfall.is_serious)
			verdict.level = EMBER_VERDICT_SERIOUS;
		else if (shortfall.kind == SHORTFALL_LOSS && verdict.level == EMBER_VERDICT_WHOLE)
			verdict.level = EMBER_VERDICT_SLIGHT;
	}
	return verdict;
}

struct named_count {
	const char *name;
	uint64_t value;
};

// Summing a capture's counters by name is slow, so the CPUs are added up once beforehand.
struct named_counts {
	ARRAY(struct named_count) all;
};

static void keep_count(void *context, const char *name, uint64_t value)
{
	struct named_counts *counts = context;
	if (value)
		array_push(&counts->all, (struct named_count){ name, value });
}

static uint64_t kept_count(const void *context, const char *name)
{
	const struct named_counts *counts = context;
	array_each(count, counts->all)
		if (strcmp(count->name, name) == 0)
			return count->value;
	return 0;
}

struct verdict verdict_of_capture(struct cpu_counters_array cpus)
{
	struct cpu_counters sum = { 0 };
	array_each(cpu, cpus)
		for (size_t i = 0; i < COUNTER_COUNT; i++)
			sum.value[i] += cpu->value[i];
	struct named_counts counts = { 0 };
	counters_visit(&sum, keep_count, &counts);
	struct verdict verdict = verdict_judge(kept_count, &counts);
	array_free(&counts.all);
	return verdict;
}

bool verdict_has(const struct verdict *verdict, enum shortfall_kind kind)
{
	each_shortfall(shortfall, verdict)
		if (shortfall->kind == kind)
			return true;
	return false;
}

const struct shortfall *verdict_find(const struct verdict *verdict, const char *counter)
{
	each_shortfall(shortfall, verdict)
		if (strcmp(shortfall->counter, counter) == 0)
			return shortfall;
	return NULL;
}
