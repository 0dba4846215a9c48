// emberline-agent, which `emberline agent` runs.
#include <inttypes.h>
#include <malloc.h>

#include "agent/agent.h"
#include "agent/kill_switch.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/verdict_text.h"
#include "session.h"

#define DEFAULT_FOLDER "/var/lib/emberline"
#define DEFAULT_KILL_SWITCH "/etc/emberline/disabled"
#define LABEL_LIMIT 16

struct daemon {
	struct scope scope;
	struct agent_options options;
	struct agent *agent;
	bool has_failed_to_write;
};

static struct ember_error *start(void *context, int *ret_fd)
{
	struct daemon *daemon = context;
	TRY(agent_create(&daemon->options, &daemon->agent));
	*ret_fd = agent_fd(daemon->agent);
	if (!daemon->scope.command)
		say("recording to %s", daemon->options.folder);
	return NULL;
}

static struct ember_error *run(void *context, char *const argv[], pid_t *ret)
{
	return agent_run(((struct daemon *)context)->agent, argv, ret);
}

static struct ember_error *poll_agent(void *context, bool *is_done)
{
	return agent_poll(((struct daemon *)context)->agent, is_done);
}

static struct ember_error *finish(void *context, struct session *session)
{
	(void)session;
	struct daemon *daemon = context;
	agent_finish(daemon->agent);
	struct agent_counts counts = agent_counts(daemon->agent);
	struct verdict verdict = verdict_judge(agent_counter, &counts);
	OWNED(free) char *text = verdict_summary(&verdict);
	daemon->has_failed_to_write = counts.unwritten_intervals;
	for (size_t i = 0; i < counts.delivery_count; i++) {
		const struct delivery_counts *each = &counts.deliveries[i];
		string_append(&text,
			      "; %s: %" PRIu64 " delivered, %" PRIu64 " dropped, %" PRIu64
			      " waiting",
			      each->backend, each->delivered, each->dropped, each->waiting);
	}
	say("%" PRIu64 " samples in %" PRIu64 " interval%s; %s",
	    agent_counter(&counts, "samples.total"), counts.intervals,
	    counts.intervals == 1 ? "" : "s", text);
	return NULL;
}

static void release(void *context)
{
	struct daemon *daemon = context;
	agent_destroy(daemon->agent);
	scope_deinit(&daemon->scope);
	array_each(label, daemon->options.labels)
		free((char *)label->name);
	array_free(&daemon->options.labels);
}

static const char *parse_label(const char *text, void *target)
{
	struct label_pair_array *labels = target;
	text += strspn(text, BLANKS);
	size_t length =
		strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
	const char *rest = text + length + strspn(text + length, BLANKS);
	const char *value = *rest == '=' ? rest + 1 + strspn(rest + 1, BLANKS) : "";
	if (!length || !*value || (*text >= '0' && *text <= '9') || strncmp(text, "__", 2) == 0)
		return "NAME=VALUE, with a value, and a name of letters, digits and _ that begins with neither a digit nor __";
	if (labels->count == LABEL_LIMIT)
		return "to be given at most 16 times";

	// The name and the value share one allocation.
	char *name = string_format("%.*s=%s", (int)length, text, value);
	for (char *end = name + strlen(name); strchr(BLANKS, end[-1]);)
		*--end = '\0';
	name[length] = '\0';
	array_push(labels, (struct label_pair){ name, name + length + 1 });
	return NULL;
}

static const char *parse_url(const char *text, void *target)
{
	return *(const char **)target ? "to be given once" : parse_string(text, target);
}

// A unit is required, since a bare number would mean seconds and so delete the history.
static const char *parse_age(const char *text, void *target)
{
	return text[strspn(text, "0123456789." BLANKS)] && !parse_duration(text, target)
		       ? NULL
		       : "a time with its unit, such as 12h or 7d";
}

static char **parse(const struct command *command, struct daemon *daemon, bool *failed_execs,
		    int argc, char **argv)
{
	struct agent_options *options = &daemon->options;
	struct ember_capture_options *capture = &daemon->scope.options;
	// clang-format off
	const struct option_spec specs[] = {
		{ 0, "dir", "DIR", parse_string, &options->folder, "where recordings are kept (" DEFAULT_FOLDER ")" },
		{ 0, "interval", "DURATION", parse_duration, &options->interval_ns, "how long each recording is (10s)" },
		{ 0, "max-size", "SIZE", parse_size, &options->size_limit, "the most that the folder may take on the disk (1G)" },
		{ 0, "max-age", "DURATION", parse_age, &options->age_limit_ns, "how long recordings are kept (7d)" },
		{ 0, "no-pack", NULL, NULL, &options->never_packs, "do not compress older recordings into packs" },
		{ 'F', "frequency", "HZ", parse_frequency, &capture->frequency, "samples a second on each CPU (19)" },
		{ 0, "pyroscope", "URL", parse_url, &options->urls[BACKEND_PYROSCOPE], "send profiles to Pyroscope" },
		{ 0, "parca", "URL", parse_url, &options->urls[BACKEND_PARCA], "send profiles to Parca" },
		{ 0, "otlp", "URL", parse_url, &options->urls[BACKEND_OTLP], "send profiles as OTLP over HTTP" },
		{ 0, "token-file", "FILE", parse_string, &options->token_file, "a file with the bearer token for the servers" },
		{ 0, "tenant", "ID", parse_string, &options->tenant, "the X-Scope-OrgID to send to the servers" },
		{ 0, "ca-file", "FILE", parse_string, &options->ca_file, "certificates to trust in place of the system's" },
		{ 0, "label", "NAME=VALUE", parse_label, &options->labels, "add or replace a label of every profile" },
		{ 0, "send-commands", NULL, NULL, &options->sends_commands, "label profiles with command lines, which may hold secrets" },
		{ 0, "pod-logs", "DIR", parse_string, &options->pod_logs, "where Kubernetes's pods/ and containers/ are, for labels (/var/log)" },
		{ 0, "listen", "ADDRESS", parse_string, &options->listen, "serve /metrics, /healthz and /debug/pprof/profile there, such as :9464" },
		{ 0, "memory", "SIZE", parse_size, &options->memory, "the budget for memory, kept by evicting unwind tables and symbols (64M)" },
		{ 0, "kill-switch", "FILE", parse_string, &options->kill_switch, "do not run if this exists (" DEFAULT_KILL_SWITCH ")" },
		{ 0, "off-cpu", NULL, NULL, &capture->off_cpu, "also keep and send where threads are blocked" },
		{ 0, "jit", NULL, NULL, &capture->jit, "have Node and Java write perf maps, for unknown versions" },
		{ 0, "no-args", NULL, NULL, &capture->no_arguments, "leave arguments out of the recordings" },
		{ 0, "failed-execs", NULL, NULL, failed_execs, "also watch every system call for execs that fail" },
		SCOPE_OPTIONS(daemon->scope),
		{ 0 },
	};
	// clang-format on
	return options_parse(command, specs, argc, argv);
}

int main(int argc, char **argv)
{
	static const struct command command = { "agent", true, AGENT_OPERANDS, AGENT_SUMMARY,
						NULL };
	struct daemon daemon = {
		.scope.options.frequency = 19,
		.options = { .interval_ns = 10 * SECOND,
			     .memory = 64 * MIB,
			     .kill_switch = DEFAULT_KILL_SWITCH,
			     .size_limit = 1024 * MIB,
			     .age_limit_ns = SECOND * 7 * 24 * 3600,
			     .pod_logs = "/var/log",
			     .say = say },
	};
	struct agent_options *options = &daemon.options;
	bool failed_execs = false, is_switched_off;
	scope_finish(&daemon.scope, &command, parse(&command, &daemon, &failed_execs, argc, argv));
	if (options->interval_ns < SECOND / 2 || options->interval_ns > 600 * SECOND)
		command_misused(&command, "--interval must be from 500ms to 10m");
	if (options->memory < 16 * MIB || options->memory > 8192 * MIB)
		command_misused(&command, "--memory must be from 16M to 8G");
	bool has_server = false;
	for (size_t i = 0; i < BACKEND_COUNT; i++)
		has_server |= options->urls[i] != NULL;
	if (!has_server && (options->token_file || options->tenant || options->ca_file))
		command_misused(
			&command,
			"--token-file, --tenant and --ca-file need --pyroscope, --parca or --otlp");
	options->capture = daemon.scope.options;
	options->capture.no_failed_execs = !failed_execs;
	options->folder_is_users = options->folder;
	options->folder = options->folder ?: DEFAULT_FOLDER;

	int status =
		command_status(&command, kill_switch_check(options->kill_switch, &is_switched_off));
	if (is_switched_off)
		say("not starting, since %s exists", options->kill_switch);
	if (status || is_switched_off) {
		release(&daemon);
		// Exit with success so that a service manager does not restart us. But fail if
		// there was a command, since it was not run.
		return status || daemon.scope.command ? EXIT_OWN_FAILURE : EXIT_SUCCESS;
	}
	// With an arena for each thread, malloc would keep every thread's peak of memory.
	mallopt(M_ARENA_MAX, 1);
	status =
		session_run(&command, &daemon.scope,
			    &(struct consumer){ &daemon, start, run, poll_agent, finish, release });
	// A command's own failure says more, and is not zero either.
	return !status && daemon.has_failed_to_write ? EXIT_OWN_FAILURE : status;
}
