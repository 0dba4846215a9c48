// show_recording PATH [OPTION=VALUE | select]...: prints what a reader gives, as JSON Lines. Each
// "select" applies the options since the last one, and goes on even if that fails.
#include <string.h>

#include "show.h"

static void show_process(const struct ember_process *process)
{
	begin("process");
	NUMBER(process, id);
	NUMBER(process, parent_id);
	NUMBER(process, pid);
	TEXT(process, program);
	TEXT(process, label);
	TEXT(process, path);
	TEXT(process, directory);
	TEXTS(process, argv);
	NUMBER(process, start_ns);
	NUMBER(process, end_ns);
	NUMBER(process, cpu_ns);
	NUMBER(process, max_rss_bytes);
	TEXT(process, ending);
	NUMBER(process, exit_code);
	NUMBER(process, signal);
	NUMBER(process, is_command);
	end();
}

static bool show_total(void *context, const struct ember_stack_total *total)
{
	long *left = context;
	begin("stack");
	TEXT(total, program);
	NUMBER(total, count);
	NUMBER(total, weight);
	TEXT(total, event);
	TEXT(total, unit);
	show_stack(total->stack);
	end();
	return --*left;
}

// Goes past the last kind, as a program that was built with a later header would.
static void show_findings(struct ember_reader *reader)
{
	const struct ember_finding *finding;
	for (int kind = 0; kind < 100; kind++) {
		for (size_t i = 0; (finding = ember_reader_finding(reader, kind, i)); i++) {
			begin("finding");
			show_number("kind", kind);
			if (finding->process)
				NUMBER(finding->process, id);
			TEXT(finding, program);
			NUMBER(finding, count);
			NUMBER(finding, start_ns);
			NUMBER(finding, duration_ns);
			NUMBER(finding, cpu_ns);
			NUMBER(finding, max_rss_bytes);
			TEXT(finding, advice);
			end();
		}
	}
}

static void show_overview(struct ember_reader *reader)
{
	char *summary;
	begin("recording");
	show_number("level", ember_reader_verdict(reader, &summary));
	show_text("summary", summary);
	show_text("command", ember_reader_info(reader, "command"));
	show_text("duration_ns", ember_reader_info(reader, "duration_ns"));
	show_text("nonsense", ember_reader_info(reader, "nonsense"));
	show_number("samples", (int64_t)ember_reader_counter(reader, "samples.total"));
	end();
	free(summary);

	const struct ember_source *source;
	for (size_t i = 0; (source = ember_reader_source(reader, i)); i++) {
		begin("source");
		TEXT(source, name);
		TEXT(source, unit);
		NUMBER(source, frequency);
		end();
	}
}

static const char *text_of(char **words, const char *option)
{
	size_t length = strlen(option);
	for (; *words && strcmp(*words, "select") != 0; words++)
		if (strncmp(*words, option, length) == 0 && (*words)[length] == '=')
			return *words + length + 1;
	return NULL;
}

static int64_t number_of(char **words, const char *option)
{
	return strtoll(text_of(words, option) ?: "0", NULL, 10);
}

static void select_by(struct ember_reader *reader, char **words)
{
	pid_t pid = (pid_t)number_of(words, "pid");
	// The reader must keep its own copy.
	char *program = text_of(words, "program") ? strdup(text_of(words, "program")) : NULL;
	struct ember_selection selection = { .size = sizeof(selection),
					     .process_id = (uint64_t)number_of(words, "process"),
					     .subtree_id = (uint64_t)number_of(words, "subtree"),
					     .pids = &pid,
					     .pid_count = pid != 0,
					     .program = program,
					     .from_ns = number_of(words, "from"),
					     .to_ns = number_of(words, "to"),
					     .thread = text_of(words, "thread"),
					     .metric = text_of(words, "metric") };
	// These findings are of the earlier selection, and must not be given again.
	ember_reader_finding(reader, EMBER_FINDING_SLOWEST, 0);
	show_error(ember_reader_select(reader, &selection));
	free(program);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	char **words = argv + 2;
	struct ember_reader_options options = { .size = sizeof(options),
						.since_unix_ns = number_of(words, "since"),
						.until_unix_ns = number_of(words, "until") };
	long stack_limit = number_of(words, "stacks");
	struct ember_reader *reader;
	check(ember_reader_open(argv[1], &options, &reader));
	for (char **word = words; *word; word++) {
		if (strcmp(*word, "select") == 0) {
			select_by(reader, words);
			words = word + 1;
		}
	}

	show_overview(reader);
	for (const struct ember_process *each = NULL;
	     (each = ember_reader_next_process(reader, each));)
		show_process(each);
	show_findings(reader);
	show_error(ember_reader_each_stack(reader, show_total, &stack_limit));
	bool has_strays =
		ember_reader_process(reader, 0) || ember_reader_process(reader, UINT64_MAX);
	ember_reader_destroy(reader);
	return has_strays;
}
