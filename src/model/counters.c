#include "model/counters.h"

#include "base/memory.h"

static const char *const names[COUNTER_COUNT] = {
#define X(constant, name) [constant] = (name),
	KERNEL_COUNTERS(X) USER_COUNTERS(X)
#undef X
#define X(constant, name, advice) [COUNTER_FIRST_OUTCOME + (constant)] = ("walks." name),
		WALK_OUTCOMES(X)
#undef X
};

static uint64_t sum_with_prefix(const struct cpu_counters *counters, const char *prefix)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		if (strncmp(names[i], prefix, strlen(prefix)) == 0)
			sum += counters->value[i];
	return sum;
}

void counters_visit(const struct cpu_counters *counters, counter_visitor *visit, void *context)
{
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		visit(context, names[i], counters->value[i]);

	const uint64_t *walks = &counters->value[COUNTER_FIRST_OUTCOME];
	uint64_t samples = sum_with_prefix(counters, "walks.");
	visit(context, "samples.total", samples);
	visit(context, "samples.complete", walks[WALK_COMPLETE]);
	visit(context, "samples.kernel_only", walks[WALK_KERNEL_ONLY]);
	visit(context, "samples.incomplete",
	      samples - walks[WALK_COMPLETE] - walks[WALK_KERNEL_ONLY]);

	uint64_t events_lost = sum_with_prefix(counters, "events.lost.");
	visit(context, "events.total", sum_with_prefix(counters, "events.") - events_lost);
	visit(context, "events.lost", events_lost);
	visit(context, "calls.lost", sum_with_prefix(counters, "calls.lost."));
}

struct sum {
	const char *name;
	uint64_t value;
};

static void add_if_named(void *context, const char *name, uint64_t value)
{
	struct sum *sum = context;
	if (strcmp(name, sum->name) == 0)
		sum->value += value;
}

uint64_t counters_sum(struct cpu_counters_array cpus, const char *name)
{
	struct sum sum = { .name = name };
	array_each(cpu, cpus)
		counters_visit(cpu, add_if_named, &sum);
	return sum.value;
}

struct cpu_counters_array counters_take_since(struct cpu_counters_array now,
					      struct cpu_counters_array *before)
{
	struct cpu_counters_array since = { 0 };
	for (size_t cpu = 0; cpu < now.count; cpu++) {
		if (cpu == before->count)
			array_push(before, (struct cpu_counters){});
		array_push(&since, now.items[cpu]);
		for (size_t i = 0; i < COUNTER_COUNT; i++)
			since.items[cpu].value[i] -= before->items[cpu].value[i];
		before->items[cpu] = now.items[cpu];
	}
	return since;
}
