#include "capture/perf/event_spec.h"

#include <ctype.h>
#include <errno.h>

#include "base/memory.h"
#include "base/procfs.h"

// The kernel would lengthen a shorter period of a clock without a word.
#define SHORTEST_CLOCK_PERIOD_NS 10000

static const struct named_event {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
	// These come in bursts, which the kernel cannot steer a frequency through. Primes keep
	// clear of loops.
	uint64_t default_period;
} named_events[] = {
	// Only tasks in scope are sampled, so the one clock serves for the other.
	{ DEFAULT_EVENT, "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0 },
	{ "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 47 },
	{ "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 3 },
	{ "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0 },
	{ "instructions", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0 },
	{ "cache-references", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 0 },
	{ "cache-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 0 },
	{ "branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	  0 },
	{ "branch-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 0 },
};

static struct ember_error *parse_name(const char *name, struct event_spec *spec)
{
	OWNED(free) char *known = NULL;
	for (const struct named_event *event = named_events;
	     event < named_events + COUNT_OF(named_events); event++) {
		string_append(&known, "%s, ", event->name);
		if (*name && (strcmp(name, event->name) == 0 || strcmp(name, event->alias) == 0)) {
			snprintf(spec->name, sizeof(spec->name), "%s", event->name);
			spec->attributes.type = event->type;
			spec->attributes.config = event->config;
			spec->attributes.sample_period = event->default_period;
			return NULL;
		}
	}

	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdef") : 0;
	if (!digits || digits > 16 || name[1 + digits])
		return error_new(EINVAL,
				 "there is no event '%s'; choose one of %sor rNNN in hexadecimal",
				 name, known);
	snprintf(spec->name, sizeof(spec->name), "%.17s", name);
	spec->attributes.type = PERF_TYPE_RAW;
	spec->attributes.config = strtoull(name + 1, NULL, 16);
	return NULL;
}

static struct ember_error *parse_modifiers(const char *letters, struct perf_event_attr *attributes)
{
	unsigned precision = 0;
	for (const char *letter = letters; *letter; letter++)
		if (!strchr("ukp:", *letter) || (precision += *letter == 'p') > MAX_PRECISION)
			return error_new(EINVAL,
					 "cannot read the modifiers ':%s'; use u, k, and p to ppp",
					 letters);

	bool has_user = strchr(letters, 'u'), has_kernel = strchr(letters, 'k');
	attributes->exclude_user = has_kernel && !has_user;
	attributes->exclude_kernel = has_user && !has_kernel;
	attributes->exclude_hv = has_user || has_kernel;
	attributes->precise_ip = precision;
	// A precise sample reaches BPF late, when the stack has moved on. So the kernel lets a
	// program use the stack helpers only if the event saves both call chains itself.
	if (precision)
		attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
	return NULL;
}

static struct ember_error *set_rate(const struct ember_capture_options *options,
				    struct event_spec *spec)
{
	if (options->period && options->frequency)
		return error_new(EINVAL, "give a frequency (-F) or a period (-c), not both");
	if (options->period && options->period < SHORTEST_CLOCK_PERIOD_NS &&
	    event_spec_is_clock(spec))
		return error_new(EINVAL,
				 "the period of cpu-clock is in nanoseconds, and at least %d",
				 SHORTEST_CLOCK_PERIOD_NS);
	spec->has_default_rate = !options->period && !options->frequency;
	uint64_t period = spec->has_default_rate ? spec->attributes.sample_period : options->period;
	spec->attributes.freq = !period;
	uint64_t frequency = options->frequency == EMBER_FREQUENCY_MAX
				     ? procfs_perf_limit("max_sample_rate", 0)
				     : options->frequency;
	spec->attributes.sample_period = period ?: frequency ?: DEFAULT_FREQUENCY;
	return NULL;
}

static struct ember_error *set_branches(enum ember_branches branches, struct event_spec *spec)
{
	if (branches == EMBER_BRANCHES_NONE)
		return NULL;
	if (spec->attributes.type == PERF_TYPE_SOFTWARE)
		return error_new(EINVAL,
				 "branch records need a hardware event, not %s; use -e cycles",
				 spec->name);
	spec->attributes.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	// The hardware keeps a call stack only for user mode.
	spec->attributes.branch_sample_type =
		branches == EMBER_BRANCHES_CALL_STACK
			? PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER |
				  PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES
			: PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

struct ember_error *event_spec_parse(const struct ember_capture_options *options,
				     struct event_spec *ret)
{
	OWNED(free)
	char *text = string_copy(options->event ?: options->branches ? "cycles" : DEFAULT_EVENT);
	char *out = text;
	for (const char *in = text; *in; in++)
		if (!isspace((unsigned char)*in))
			*out++ = (char)(*in == '_' ? '-' : tolower((unsigned char)*in));
	*out = '\0';

	if (strchr(text, ','))
		return error_new(EINVAL, "a recording has one event; make one for each of %s",
				 text);

	char *modifiers = text;
	*ret = (struct event_spec){ .attributes.disabled = true };
	TRY(parse_name(strsep(&modifiers, ":"), ret));
	TRY(parse_modifiers(modifiers ?: "", &ret->attributes));
	if (strcmp(ret->name, "context-switches") == 0 && ret->attributes.exclude_kernel)
		return error_new(EINVAL,
				 "context switches happen only in the kernel; leave out :u");
	// Sharing a counter by turns with another program would drop samples without a trace.
	ret->attributes.pinned = ret->attributes.type != PERF_TYPE_SOFTWARE;
	TRY(set_rate(options, ret));
	return set_branches(options->branches, ret);
}

char *event_spec_describe(const struct event_spec *spec)
{
	const struct perf_event_attr *attributes = &spec->attributes;
	const char *mode = attributes->exclude_kernel ? "u" : attributes->exclude_user ? "k" : "";
	return string_format("%s%s%s%.*s", spec->name, *mode || attributes->precise_ip ? ":" : "",
			     mode, (int)attributes->precise_ip, "ppp");
}

bool event_spec_is_clock(const struct event_spec *spec)
{
	return strcmp(spec->name, DEFAULT_EVENT) == 0;
}

struct perf_event_attr event_spec_for_cpu(const struct event_spec *spec, const char *devices,
					  size_t cpu)
{
	// Arm's kernel finds the PMU of a CPU by itself. Intel's takes the big cores' unless told.
	static const char *const core_kinds[] = { "cpu_core", "cpu_atom", "cpu_lowpower" };
	struct perf_event_attr attributes = spec->attributes;
	for (size_t i = 0; i < COUNT_OF(core_kinds) && attributes.type != PERF_TYPE_SOFTWARE; i++) {
		OWNED_ARRAY char *cpus = procfs_read("%s/%s/cpus", devices, core_kinds[i]);
		OWNED_ARRAY char *type = procfs_read("%s/%s/type", devices, core_kinds[i]);
		if (!type || !cpu_list_has(cpus, cpu))
			continue;
		if (attributes.type == PERF_TYPE_RAW)
			attributes.type = (uint32_t)strtoul(type, NULL, 10);
		else
			attributes.config |= strtoull(type, NULL, 10) << PERF_PMU_TYPE_SHIFT;
	}
	return attributes;
}
