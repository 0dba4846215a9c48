#include <errno.h>

#include "analysis/builds/provenance.h"
#include "analysis/labels.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "display.h"
#include "options.h"
#include "recording/folder_reader.h"

#define DEFAULT_ROWS 10
#define COMMAND_WIDTH 400
// Of the files between a cause and the answer, so many are named.
#define NAMED_LINKS 8

struct question {
	uint64_t rows;
	struct reader *reader;
	struct process_tree *tree;
	struct step_files *files;
	struct provenance answer;
};

static void question_deinit(struct question *question)
{
	provenance_deinit(&question->answer);
	step_files_destroy(question->files);
	process_tree_destroy(question->tree);
	reader_close(question->reader);
}

static const struct step *step_at(const struct question *question, uint32_t number)
{
	return &question->files->steps.all.items[number];
}

static const char *short_path(const struct question *question, uint32_t path)
{
	return path_from(question->files->directory, question->files->log.paths.items[path]);
}

static char *tagged_step(const struct question *question, uint32_t number)
{
	OWNED(free) char *label = step_label(question->tree, step_at(question, number));
	return string_format("#%u %s", step_at(question, number)->process, label);
}

static void print_cause(const struct question *question, const struct cause *cause)
{
	static const char *const phrases[] = {
		[CAUSE_CHANGED] = "changed at ",
		[CAUSE_MISSING] = "did not exist",
		[CAUSE_OTHER] =
			"was remade though nothing that it read was newer: its command changed, it is always made, or it needs a file that it does not read",
		[CAUSE_UNKNOWN] =
			"was made without a look at any old one, so the reason is not known",
	};
	char when[64] = "";
	struct tm parts;
	if (cause->kind == CAUSE_CHANGED &&
	    localtime_r(&(time_t){ cause->mtime_ns / SECOND }, &parts))
		strftime(when, sizeof(when), "%F %T", &parts);

	OWNED(free) char *chain = NULL;
	const uint32_t *leads_to = question->answer.leads_to;
	uint32_t path = leads_to[cause->path];
	for (int named = 0; path && named < NAMED_LINKS; named++, path = leads_to[path])
		string_append(&chain, "%s%s", chain ? ", then " : "; that remade ",
			      short_path(question, path));
	display_line("  %s %s%s%s%s", short_path(question, cause->path), phrases[cause->kind], when,
		     chain ?: "", path ? ", and so on" : "");
}

// Those that the build made come first, and the system's are only counted.
static void print_inputs(const struct question *question)
{
	const struct step_files *files = question->files;
	uint64_t own_count = 0, system_count = 0;
	display_heading("Made from");
	for (int wants_made = 1; wants_made >= 0; wants_made--) {
		array_each(input, question->answer.inputs) {
			if ((input->maker != 0) != wants_made)
				continue;
			if (!input->maker &&
			    path_is_of_system(files->directory,
					      files->log.paths.items[input->path])) {
				system_count++;
			} else if (own_count++ < question->rows) {
				OWNED(free)
				char *maker =
					input->maker ? tagged_step(question, input->maker) : NULL;
				display_row("  %s%s%s", short_path(question, input->path),
					    maker ? ", made by " : "", maker ?: "");
			}
		}
	}
	if (own_count > question->rows)
		display_line("  and %s more", display_count(own_count - question->rows).text);
	display_line("  %s%s file%s of the system and its tools", own_count ? "and " : "",
		     display_count(system_count).text, system_count == 1 ? "" : "s");
}

static void print_text(const struct question *question)
{
	const struct provenance *answer = &question->answer;
	const struct step *step = step_at(question, answer->maker);
	OWNED(free) char *maker = tagged_step(question, answer->maker);
	OWNED(free) char *command = process_shell_line(question->tree, step->process);
	OWNED(free) char *shortened = display_shortened(command, COMMAND_WIDTH);
	if (answer->symlink) {
		OWNED(free)
		char *linker = tagged_step(question,
					   question->files->history.paths[answer->symlink].maker);
		display_line("%s is a symbolic link to %s, made by %s",
			     short_path(question, answer->symlink),
			     short_path(question, answer->path), linker);
	}
	display_line(
		"%s was made by %s, which began at %s and took %s%s",
		short_path(question, answer->path), maker, display_duration(step->start_ns).text,
		display_duration(step->end_ns - step->start_ns).text,
		question->files->history.paths[answer->path].file ? "" : "; it was later removed");
	display_line("  %s", shortened);
	if (answer->earlier_makers.count) {
		OWNED(free) char *first = tagged_step(question, answer->earlier_makers.items[0]);
		display_line("It only edited the file, which %s had made.", first);
	}
	if (question->files->is_uncertain)
		display_line("Events were lost, so inputs and causes may be missing.");

	display_heading("Why");
	for (size_t i = 0; i < answer->causes.count && i < question->rows; i++)
		print_cause(question, &answer->causes.items[i]);
	if (answer->causes.count > question->rows)
		display_line("  and %s more",
			     display_count(answer->causes.count - question->rows).text);
	if (strcmp(question->tree->nodes.items[step_at(question, step->parent)->process].name,
		   "go") == 0)
		display_line(
			"  Go decides by contents, so a file that is only newer may be no cause.");
	print_inputs(question);
}

static json_t *path_json(const struct question *question, uint32_t path)
{
	return json_text(path ? question->files->log.paths.items[path] : NULL);
}

static json_t *step_json(const struct question *question, uint32_t number)
{
	const struct step *step = step_at(question, number);
	OWNED(free) char *label = step_label(question->tree, step);
	OWNED(free) char *command = process_command(question->tree, step->process);
	return json_pack("{sI so so sI sI}", "process_id", NUMBER(step->process), "label",
			 json_text(label), "command", json_text(command), "start_ns",
			 NUMBER(step->start_ns), "end_ns", NUMBER(step->end_ns));
}

static void print_json(const struct question *question)
{
	static const char *const kinds[] = {
#define X(constant, name) name,
		CAUSE_KINDS(X)
#undef X
	};
	const struct provenance *answer = &question->answer;
	json_t *causes = json_array(), *inputs = json_array();
	array_each(cause, answer->causes)
		json_array_append_new(
			causes,
			json_pack("{ss so so so}", "kind", kinds[cause->kind], "path",
				  path_json(question, cause->path), "mtime_unix_ns",
				  cause->kind == CAUSE_CHANGED ? json_integer(cause->mtime_ns)
							       : json_null(),
				  "remade", path_json(question, answer->leads_to[cause->path])));
	array_each(input, answer->inputs)
		json_array_append_new(
			inputs,
			json_pack("{so so}", "path", path_json(question, input->path), "maker_id",
				  input->maker
					  ? json_integer(step_at(question, input->maker)->process)
					  : json_null()));
	OWNED(json_decref)
	json_t *object =
		json_pack("{so so sb so so}", "path", path_json(question, answer->path), "step",
			  step_json(question, answer->maker), "is_uncertain",
			  question->files->is_uncertain, "causes", causes, "inputs", inputs);
	json_dumpf(object, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII);
	putchar('\n');
}

static struct ember_error *ask(struct question *question, const char *name, const char *recording)
{
	TRY(recording_open(recording, (struct period){ 0 }, &question->reader));
	TRY(process_tree_load(question->reader, &question->tree));
	TRY(step_files_load(question->reader, question->tree, &question->files));
	if (!question->files)
		return error_new(
			ENODATA,
			"%s lacks the files of a whole command; record one without --no-files or --no-args",
			recording);
	return provenance_find(question->reader, question->files, name, &question->answer);
}

int command_why(const struct command *command, int argc, char **argv)
{
	CLEANUP(question_deinit) struct question question = { .rows = DEFAULT_ROWS };
	bool as_json = false;
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &as_json, "print JSON, with every cause and input" },
		{ 'n', "rows", "N", parse_count, &question.rows,
		  "how many rows each list has (10)" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 1, 2);
	struct ember_error *error = ask(&question, operands[0], operands[1] ?: DEFAULT_RECORDING);
	if (!error)
		(as_json ? print_json : print_text)(&question);
	return command_status(command, error);
}
