#include "capture/perf/event_spec.h"

#include <errno.h>

#include "base/memory.h"
#include "base/procfs.h"

// The kernel would lengthen a shorter period of a clock without a word.
#define SHORTEST_CLOCK_PERIOD_NS 10000
// The kernel takes a period of up to 63 bits.
#define RATE_DIGITS 18

static const struct named_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	// For events that come in bursts, where the kernel cannot adjust the period to hold a
	// frequency. Periods are prime, so as not to fall in step with a loop.
	uint64_t default_period;
} named_events[] = {
	{ DEFAULT_EVENT, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0 },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 47 },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 3 },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0 },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0 },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 0 },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 0 },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 0 },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 0 },
};

static struct ember_error *parse_name(const char *name, struct event_spec *spec)
{
	OWNED(free) char *known = NULL;
	for (const struct named_event *event = named_events;
	     event < named_events + COUNT_OF(named_events); event++) {
		string_append(&known, "%s, ", event->name);
		if (strcmp(name, event->name) == 0) {
			snprintf(spec->name, sizeof(spec->name), "%s", event->name);
			spec->attributes.type = event->type;
			spec->attributes.config = event->config;
			spec->attributes.sample_period = event->default_period;
			spec->comes_in_bursts = event->default_period;
			return NULL;
		}
	}

	if (strcmp(name, WAITS_SOURCE_NAME) == 0)
		return error_new(EINVAL, "waits are not an event; record them with --off-cpu");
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

// Samples a second, or events for each sample. Neither means the event's default.
struct rate {
	uint64_t frequency, period;
};

// Takes what is between the slashes of "page-faults/period=100/".
static struct ember_error *parse_rate(const char *term, struct rate *ret)
{
	const char *equals = strchrnul(term, '='), *digits = equals + !!*equals;
	size_t length = strspn(digits, "0123456789");
	uint64_t number = length <= RATE_DIGITS && !digits[length] ? strtoull(digits, NULL, 10) : 0;
	if (number && strncmp(term, "period=", strlen("period=")) == 0)
		*ret = (struct rate){ .period = number };
	else if (number && strncmp(term, "freq=", strlen("freq=")) == 0)
		*ret = (struct rate){ .frequency = number };
	else
		return error_new(EINVAL, "cannot read '/%s/'; write /period=N/ or /freq=N/", term);
	return NULL;
}

static struct ember_error *set_rate(struct rate rate, struct event_spec *spec)
{
	if (rate.period && rate.period < SHORTEST_CLOCK_PERIOD_NS && event_spec_is_clock(spec))
		return error_new(
			EINVAL,
			"the period of cpu-clock is in nanoseconds, and at least %d; to give another event its own, write EVENT/period=N/",
			SHORTEST_CLOCK_PERIOD_NS);
	spec->has_default_rate = !rate.period && !rate.frequency;
	uint64_t period = spec->has_default_rate ? spec->attributes.sample_period : rate.period;
	spec->attributes.freq = !period;
	uint64_t frequency = rate.frequency == EMBER_FREQUENCY_MAX
				     ? procfs_perf_limit("max_sample_rate", 0)
				     : rate.frequency;
	spec->attributes.sample_period = period ?: frequency ?: DEFAULT_FREQUENCY;
	return NULL;
}

static struct ember_error *parse_event(const char *typed, struct rate rate, bool is_alone,
				       struct event_spec *ret)
{
	OWNED(free) char *text = source_name_normalize(typed);
	char *rest = text;
	bool has_rate = text[strcspn(text, ":/")] == '/';
	*ret = (struct event_spec){ .attributes.disabled = true };
	TRY(parse_name(strsep(&rest, ":/"), ret));
	// Among several events, -F is meant for those that it suits.
	if (ret->comes_in_bursts && !is_alone)
		rate.frequency = 0;
	if (has_rate ? !strchr(rest, '/') : rest && strchr(rest, '/'))
		return error_new(
			EINVAL,
			"cannot read '%s'; give one rate, before any modifiers, as in %s/period=100/u",
			typed, ret->name);
	if (has_rate)
		TRY(parse_rate(strsep(&rest, "/"), &rate));
	TRY(parse_modifiers(rest ?: "", &ret->attributes));
	if (strcmp(ret->name, "context-switches") == 0 && ret->attributes.exclude_kernel)
		return error_new(EINVAL,
				 "context switches happen only in the kernel; leave out :u");
	// Pin the counter. If the kernel multiplexed it with another program's events, samples
	// would be dropped unnoticed.
	ret->attributes.pinned = ret->attributes.type != PERF_TYPE_SOFTWARE;
	return set_rate(rate, ret);
}

// Only a hardware event can save branch records.
static struct ember_error *set_branches(enum ember_branches branches, struct event_list *events)
{
	bool has_hardware_event = false;
	for (struct event_spec *spec = events->each; spec < events->each + events->count; spec++) {
		if (spec->attributes.type == PERF_TYPE_SOFTWARE)
			continue;
		has_hardware_event = true;
		spec->attributes.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		// The hardware keeps a call stack only for user mode.
		spec->attributes.branch_sample_type =
			branches == EMBER_BRANCHES_CALL_STACK
				? PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER |
					  PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES
				: PERF_SAMPLE_BRANCH_ANY;
	}
	if (!has_hardware_event)
		return error_new(EINVAL,
				 "branch records need a hardware event, not %s; use -e cycles",
				 events->each[0].name);
	return NULL;
}

// `--metric` could not tell two such events apart.
static struct ember_error *check_is_new(const struct event_list *events,
					const struct event_spec *spec)
{
	OWNED(free) char *name = event_spec_describe(spec);
	for (size_t i = 0; i < events->count; i++) {
		OWNED(free) char *earlier = event_spec_describe(&events->each[i]);
		if (source_names_count_the_same(name, earlier))
			return error_new(
				EINVAL,
				"%s is among the events twice, perhaps by another name; give it once",
				earlier);
	}
	return NULL;
}

struct ember_error *event_list_parse(const struct ember_capture_options *options,
				     struct event_list *ret)
{
	if (options->period && options->frequency)
		return error_new(EINVAL, "give a frequency (-F) or a period (-c), not both");
	OWNED(free)
	char *text = string_copy(options->event ?: options->branches ? "cycles" : DEFAULT_EVENT);
	*ret = (struct event_list){ 0 };
	for (char *event, *rest = text; (event = strsep(&rest, ",")); ret->count++) {
		if (ret->count == EVENT_LIMIT)
			return error_new(E2BIG, "at most %d events can be sampled at once",
					 EVENT_LIMIT);
		struct event_spec *spec = &ret->each[ret->count];
		TRY(parse_event(event, (struct rate){ options->frequency, options->period },
				!ret->count && !rest, spec));
		TRY(check_is_new(ret, spec));
	}
	return options->branches ? set_branches(options->branches, ret) : NULL;
}

struct ember_error *event_spec_parse(const struct ember_capture_options *options,
				     struct event_spec *ret)
{
	struct event_list events;
	TRY(event_list_parse(options, &events));
	*ret = events.each[0];
	return NULL;
}

char *event_spec_describe(const struct event_spec *spec)
{
	const struct perf_event_attr *attributes = &spec->attributes;
	const char *mode = attributes->exclude_kernel ? "u" : attributes->exclude_user ? "k" : "";
	return string_format("%s%s%s%.*s", spec->name, *mode || attributes->precise_ip ? ":" : "",
			     mode, (int)attributes->precise_ip, "ppp");
}

struct source event_spec_source(const struct event_spec *spec, uint32_t id)
{
	OWNED(free) char *name = event_spec_describe(spec);
	struct source source =
		source_make(id, event_spec_is_clock(spec) ? SOURCE_CLOCK : SOURCE_COUNTER, name);
	if (spec->attributes.freq)
		source.frequency = (int64_t)spec->attributes.sample_freq;
	else
		source.period = (int64_t)spec->attributes.sample_period;
	return source;
}

bool event_spec_is_clock(const struct event_spec *spec)
{
	return strcmp(spec->name, DEFAULT_EVENT) == 0;
}

struct perf_event_attr event_spec_for_cpu(const struct event_spec *spec, const char *devices,
					  size_t cpu)
{
	// On Arm the kernel finds a CPU's PMU by itself. On Intel it uses the big cores' PMU unless
	// told otherwise.
	static const char *const core_kinds[] = { "cpu_core", "cpu_atom", "cpu_lowpower" };
	struct perf_event_attr attributes = spec->attributes;
	for (size_t i = 0; i < COUNT_OF(core_kinds) && attributes.type != PERF_TYPE_SOFTWARE; i++) {
		OWNED(free) char *cpus = procfs_read("%s/%s/cpus", devices, core_kinds[i]);
		OWNED(free) char *type = procfs_read("%s/%s/type", devices, core_kinds[i]);
		if (!type || !cpu_list_has(cpus, cpu))
			continue;
		if (attributes.type == PERF_TYPE_RAW)
			attributes.type = (uint32_t)strtoul(type, NULL, 10);
		else
			attributes.config |= strtoull(type, NULL, 10) << PERF_PMU_TYPE_SHIFT;
	}
	return attributes;
}
