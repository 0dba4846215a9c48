// show_capture samples|text|sum|both SPEC COMMAND...: prints what a capture gives, as JSON Lines.
// With "samples", SPEC is ignored, and the variable EVENT may say what to sample. The
// variables KEYS and SUM ask for totals by key.
#include <emberline.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "show.h"

static void on_sample(void *context, const struct ember_sample *sample)
{
	(void)context;
	begin("sample");
	NUMBER(sample, cpu);
	NUMBER(sample, weight);
	TEXT(sample, event);
	TEXT(sample, unit);
	TEXT(sample->task, program);
	show_stack(sample->stack);
	end();
}

static void on_event(void *context, const struct ember_event *event)
{
	(void)context;
	begin("event");
	NUMBER(event, kind);
	NUMBER(event->task, process_id);
	TEXT(event->task, thread_name);
	TEXTS(event, environment);
	end();
}

static void on_call(void *context, const struct ember_call *call)
{
	(void)context;
	begin("call");
	NUMBER(call, probe_index);
	NUMBER(call, state);
	NUMBER(call, cpu);
	TEXT(call, values);
	TEXT(call, cut_keys);
	end();
}

static void on_total(void *context, const struct ember_total *total)
{
	begin(context);
	TEXT(total, probe);
	TEXT(total, key);
	NUMBER(total, count);
	NUMBER(total, sum);
	end();
}

static void show_probes(struct ember_capture *capture)
{
	const struct ember_probe *probe;
	for (size_t i = 0; (probe = ember_capture_probe(capture, i)); i++) {
		const struct ember_probe_totals *totals = ember_capture_probe_totals(capture, i);
		begin("probe");
		TEXT(probe, name);
		if (totals) {
			NUMBER(totals, calls);
			NUMBER(totals, returned);
			NUMBER(totals, errors);
		}
		end();
	}
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	bool samples = strcmp(argv[1], "samples") == 0, both = strcmp(argv[1], "both") == 0;
	bool sums = strcmp(argv[1], "sum") == 0;
	const char *keys = getenv("KEYS");
	struct ember_capture_options options = { .size = sizeof(options),
						 .environment = true,
						 .event = getenv("EVENT"),
						 .probes = (const char *const *)&argv[2],
						 .probe_count = !samples,
						 .keys = &keys,
						 .key_count = keys != NULL,
						 .sum = getenv("SUM") };
	struct ember_callbacks callbacks = { .size = sizeof(callbacks),
					     .sample = samples ? on_sample : NULL,
					     .event = on_event,
					     .call = sums ? NULL : on_call,
					     .more_events = true,
					     .values_as_text = true,
					     .sum_calls = sums || both };
	struct ember_capture *capture;
	pid_t child;
	check(ember_capture_create(&options, &callbacks, &capture));
	for (size_t i = 0; ember_capture_notice(capture, i); i++) {
		begin("notice");
		show_text("text", ember_capture_notice(capture, i));
		end();
	}
	check(ember_capture_run(capture, argv + 3, &child));
	while (!ember_capture_targets_exited(capture))
		check(ember_capture_poll(capture, 100));
	waitpid(child, NULL, 0);
	ember_capture_stop(capture);
	show_probes(capture);
	ember_capture_each_total(capture, on_total, "keyed");
	ember_capture_each_total(capture, on_total, "keyed again");
	ember_capture_restart_totals(capture);
	ember_capture_each_total(capture, on_total, "restarted");
	begin("total");
	show_number("calls", (int64_t)ember_capture_counter(capture, "calls.total"));
	end();
	ember_capture_destroy(capture);
	return 0;
}
