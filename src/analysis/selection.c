#include "analysis/selection.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/labels.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text_pool.h"
#include "model/redactor.h"

void selection_deinit(struct selection *selection)
{
	array_free(&selection->pids);
}

static bool names_processes(const struct selection *selection)
{
	return selection->process_id || selection->subtree_id || selection->pids.count ||
	       selection->program;
}

bool selection_cuts_time(const struct selection *selection)
{
	return selection->from_ns ||
	       (selection->to_ns &&
		(!selection->tree || selection->to_ns < selection->tree->duration_ns));
}

bool selection_is_everything(const struct selection *selection)
{
	return !names_processes(selection) && !selection_cuts_time(selection);
}

static bool has_pid(const struct selection *selection, uint32_t pid)
{
	array_each(wanted, selection->pids)
		if ((uint32_t)*wanted == pid)
			return true;
	return !selection->pids.count;
}

static struct ember_error *check(const struct selection *selection, const struct process_tree *tree)
{
	uint64_t id = selection->process_id > selection->subtree_id ? selection->process_id
								    : selection->subtree_id;
	if (id >= tree->nodes.count)
		return error_new(ENOENT,
				 "there is no process #%" PRIu64
				 "; report --tree shows the ids, and --pid takes a PID",
				 id);
	if (selection->from_ns >= tree->duration_ns)
		return error_new(ERANGE,
				 "--from is past the end of the recording, which lasts %.3f s",
				 (double)tree->duration_ns / SECOND);
	if (selection->to_ns && selection->to_ns <= selection->from_ns)
		return error_new(ERANGE, "--to must be later than --from");
	return NULL;
}

struct ember_error *selection_apply(struct selection *selection, struct process_tree *tree)
{
	TRY(check(selection, tree));
	selection->tree = tree;
	if (!selection->to_ns || selection->to_ns > tree->duration_ns)
		selection->to_ns = tree->duration_ns;

	bool has_any = false;
	OWNED(free) bool *in_subtree = memory_zeroed(tree->nodes.count, sizeof(bool));
	for (uint32_t id = 0; id < tree->nodes.count; id++) {
		struct process_node *node = &tree->nodes.items[id];
		in_subtree[id] = id == selection->subtree_id || in_subtree[node->parent];
		node->is_selected =
			id && in_subtree[id] && has_pid(selection, node->pid) &&
			(!selection->process_id || id == selection->process_id) &&
			(!selection->program || strcmp(node->name, selection->program) == 0) &&
			node->start_ns <= selection->to_ns && node->end_ns >= selection->from_ns;
		has_any |= node->is_selected;
	}
	if (!has_any && names_processes(selection))
		return error_new(ENOENT, "no process matches; report --tree lists them");
	return NULL;
}

bool selection_has_sample(const struct selection *selection, int64_t process_id,
			  const char *program, int64_t time_ns)
{
	const struct process_tree *tree = selection->tree;
	// Until its exec, a process runs its parent's program.
	if (selection->program && strcmp(program, selection->program) != 0)
		return false;
	if (selection_cuts_time(selection) &&
	    (time_ns < selection->from_ns || time_ns >= selection->to_ns))
		return false;
	return !names_processes(selection) || ((uint64_t)process_id < tree->nodes.count &&
					       tree->nodes.items[process_id].is_selected);
}

int64_t selection_span(const struct selection *selection, int64_t *ret_start_ns)
{
	int64_t start = selection->to_ns, end = selection->from_ns;
	array_each(process, selection->tree->nodes) {
		if (process->is_selected && process->start_ns < start)
			start = process->start_ns;
		if (process->is_selected && process->end_ns > end)
			end = process->end_ns;
	}
	*ret_start_ns = clamp(start, selection->from_ns, selection->to_ns);
	return clamp(end, *ret_start_ns, selection->to_ns) - *ret_start_ns;
}

static bool keep_sample(const void *context, int64_t process_id, const char *program,
			int64_t time_ns)
{
	return selection_has_sample(context, process_id, program, time_ns);
}

struct sample_filter selection_filter(const struct selection *selection)
{
	return (struct sample_filter){
		.metric = selection->metric,
		.thread = selection->thread,
		.from_ns = selection->from_ns,
		.to_ns = selection_cuts_time(selection) ? selection->to_ns : 0,
		.keep = keep_sample,
		.context = selection,
		.by_thread = selection->by_thread,
	};
}

static char *describe_process(const struct selection *selection, uint64_t id)
{
	// Once a label has left out the option, nothing shows that its value is a secret.
	OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
	struct process_tree tree = *selection->tree;
	tree.redactor = redactor;
	OWNED(free) char *label = process_label(&tree, (uint32_t)id);
	return string_format("#%" PRIu64 " %s", id, label);
}

static void append_moment(char **text, const char *word, int64_t unix_ns)
{
	char moment[64] = "";
	time_t seconds = unix_ns / SECOND;
	struct tm parts;
	if (localtime_r(&seconds, &parts))
		strftime(moment, sizeof(moment), "%F %T %Z", &parts);
	string_append(text, "%s %s %s", *text ? "" : "everything", word, moment);
}

char *selection_describe(const struct selection *selection)
{
	char *text = NULL;
	if (selection->thread)
		text = string_format("thread '%s'", selection->thread);
	if (selection->program)
		string_append(&text, "%s%s", text ? " in " : "", selection->program);
	array_each(pid, selection->pids)
		string_append(&text, "%s%d",
			      pid != selection->pids.items ? ","
			      : text			   ? " in PID "
							   : "PID ",
			      *pid);
	if (selection->process_id) {
		OWNED(free) char *process = describe_process(selection, selection->process_id);
		string_append(&text, "%s%s", text ? " in " : "", process);
	}
	if (selection->subtree_id) {
		OWNED(free) char *process = describe_process(selection, selection->subtree_id);
		string_append(&text, "%s%s and below", text ? " in " : "", process);
	}
	if (selection->period.since_ns)
		append_moment(&text, "since", selection->period.since_ns);
	if (selection->period.until_ns)
		append_moment(&text, "until", selection->period.until_ns);
	if (selection_cuts_time(selection))
		string_append(&text, "%s from %.3f s to %.3f s", text ? "" : "everything",
			      (double)selection->from_ns / SECOND,
			      (double)selection->to_ns / SECOND);
	return text;
}

static void narrow_title(const struct selection *selection, struct profile *profile)
{
	OWNED(free) char *description = selection_describe(selection);
	if (!description)
		return;
	// The title must not reveal a command that is not selected, since an export may be shared.
	bool hides_command = false;
	if (selection->tree)
		array_each(node, selection->tree->nodes)
			hides_command |= node->is_command && !node->is_selected;
	OWNED(free)
	char *title = string_format("%s, of: %s", description,
				    hides_command ? "a longer recording" : profile->title);
	profile->title = text_pool_add(&profile->texts, title);
}

struct ember_error *selection_load_profile(const struct selection *selection, struct reader *reader,
					   struct profile **ret)
{
	struct sample_filter filter = selection_filter(selection);
	if (selection_is_everything(selection))
		filter.keep = NULL;
	TRY(profile_load(reader, &filter, ret));
	struct profile *profile = *ret;
	narrow_title(selection, profile);
	if (selection_is_everything(selection))
		return NULL;
	profile->start_unix_ns =
		(int64_t)((uint64_t)profile->start_unix_ns + (uint64_t)selection->from_ns);
	profile->duration_ns = selection->to_ns - selection->from_ns;
	return NULL;
}
